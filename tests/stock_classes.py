"""Every tokenizer class of transformers that builds without a download, and comparing one with ours.

Usage: python -m tests.stock_classes, for the counts and each class's outcome
"""

import inspect
import json
from collections import Counter
from functools import cache
from importlib import import_module
from pathlib import Path

import tokenizers
import transformers
from tokenizers import models, pre_tokenizers, trainers

import hf_ext
from hf_ext.refit.texts import english
from hf_ext.storage.stock_classes import own_logic
from tests.awkward import awkward_texts

TEXTS = [
    "Hello  World, it 's 2026 !",
    " Ação naïve ﬁ İ\tend ",
    "שלום 你好 🦒",
    "",
    "row  7",
    "don't do that .",
]


def every_class():
    """By name. A module that needs a missing package has none."""
    found = {}
    for path in sorted(Path(transformers.__file__).parent.glob("models/*/tokenization_*.py")):
        try:
            module = import_module(f"transformers.models.{path.parent.name}.{path.stem}")
        except (ImportError, NameError):
            continue
        for cls in vars(module).values():
            if inspect.isclass(cls) and issubclass(cls, transformers.PreTrainedTokenizerBase):
                found |= {cls.__name__: cls} if cls.__module__ == module.__name__ else {}
    return found | {"TokenizersBackend": transformers.TokenizersBackend}


@cache
def _learned(kind, byte_level, suffix):
    tokenizer = tokenizers.Tokenizer(getattr(models, kind)())
    if byte_level:
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel()
    else:
        spaced = kind == "WordPiece" or suffix
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer() if spaced else pre_tokenizers.Metaspace()
    trainer = getattr(trainers, {"BPE": "Bpe"}.get(kind, kind) + "Trainer")
    options = {"end_of_word_suffix": suffix} if suffix else {}
    corpus = [*english(), *TEXTS[:2]]
    tokenizer.train_from_iterator(corpus, trainer(vocab_size=400, show_progress=False, **options))
    return json.loads(tokenizer.to_str())["model"]


def build(cls):
    """With its own special tokens, and a small learned vocabulary of its kind. Raises if it needs files."""
    if cls is transformers.TokenizersBackend:
        return cls(tokenizer_object=build(transformers.BertTokenizer).backend_tokenizer, pad_token="[PAD]")
    if not issubclass(cls, transformers.TokenizersBackend):
        return cls()
    try:
        empty = json.loads(cls().backend_tokenizer.to_str())
    except ValueError:  # Pegasus's default vocabulary lacks its own unknown token
        empty = json.loads(
            cls(vocab=[("<pad>", 0.0), ("</s>", 0.0), ("<unk>", 0.0)]).backend_tokenizer.to_str()
        )
    model, byte_level = empty["model"], "ByteLevel" in json.dumps(empty["pre_tokenizer"])
    learned = _learned(model["type"], byte_level, model.get("end_of_word_suffix"))
    if model["type"] == "Unigram":
        return cls(vocab=list((dict(model["vocab"]) | dict(learned["vocab"])).items()))
    fallback = [f"<0x{byte:02X}>" for byte in range(256)] if model.get("byte_fallback") else []
    special = [token["content"] for token in empty["added_tokens"]]
    tokens = [*sorted(model["vocab"], key=model["vocab"].get), *special, *fallback, *learned["vocab"]]
    vocab = {token: id_ for id_, token in enumerate(dict.fromkeys(tokens))}
    if "merges" in learned and "merges" in inspect.signature(cls.__init__).parameters:
        return cls(vocab=vocab, merges=list(map(tuple, learned["merges"])))
    return cls(vocab=vocab)


def behaviour(tokenizer, texts=None):
    """All that a caller sees of a tokenizer."""
    special = sorted(tokenizer.all_special_tokens)[:6]
    texts = texts or [*TEXTS, *awkward_texts(3, 40), *(f"a{token} {token} b" for token in special)]
    extras = {"return_offsets_mapping": True, "return_special_tokens_mask": True}
    cut = {"truncation": True, "max_length": 16, "padding": tokenizer.pad_token is not None}
    rows = tokenizer(texts, verbose=False)["input_ids"]
    return {
        "texts": dict(tokenizer(texts, verbose=False, **extras)),
        "pairs": dict(tokenizer(texts, texts[::-1], **cut, **extras)),
        "tokens": [tokenizer.tokenize(text) for text in texts[:8]],
        "decoded": [tokenizer.batch_decode(rows, skip_special_tokens=skip) for skip in (False, True)],
        "vocabulary": (len(tokenizer), tokenizer.vocab_size, tokenizer.added_tokens_decoder),
        "roles": (tokenizer.special_tokens_map, tokenizer.all_special_ids),
        "settings": [tokenizer.padding_side, tokenizer.model_max_length, tokenizer.chat_template],
    }


def outcome(cls):
    """ "taken over", having compared the two; or else why it is not."""
    try:
        stock = build(cls)
    except Exception:
        if logic := own_logic(cls):
            return f"needs files or a package; it {logic}"
        raise
    try:
        ours = hf_ext.from_stock(stock)
    except ValueError as reason:
        return f"left stock; {reason}"
    ours.missing_bytes = "ignore"
    assert behaviour(ours) == behaviour(stock), cls.__name__
    return "taken over"


if __name__ == "__main__":
    outcomes = {name: outcome(cls) for name, cls in every_class().items()}
    for name, said in outcomes.items():
        print(f"{name}: {said}")
    print(transformers.__version__, dict(Counter(said.split(";")[0] for said in outcomes.values())))
