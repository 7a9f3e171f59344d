"""Tiny random models of many families, and a small three-script tokenizer of each kind."""

import json
import random
from functools import cache
from math import log

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

import hf_ext
from hf_ext.tokenizer.kinds import KINDS

LETTERS = {
    "Latin": "abcdefghiklmnoprstu",
    "Hebrew": "אבגדהוזחטיכלמנסעפצקרשת",
    "Cyrillic": "абвгдежзиклмнопрсту",
}
TOKENIZER_KINDS = ("byte-level", "byte fallback", "WordPiece", "Unigram")
ROLES = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}

_BERT = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 24}
_T5 = {"d_model": 16, "d_kv": 8, "d_ff": 24, "num_layers": 1, "num_heads": 2, "decoder_start_token_id": 1}
_BART = {"d_model": 16} | {
    f"{side}_{key}": value
    for side in ("encoder", "decoder")
    for key, value in (("layers", 1), ("attention_heads", 2), ("ffn_dim", 24))
}
# By class: the settings of its config, and the kind of tokenizer that it comes with.
FAMILIES = {
    "BertModel": (_BERT, "Unigram"),
    "BertForMaskedLM": (_BERT, "WordPiece"),
    "BertForPreTraining": (_BERT, "WordPiece"),
    "BertForSequenceClassification": (_BERT, "WordPiece"),
    "DistilBertForMaskedLM": ({"dim": 16, "n_layers": 1, "n_heads": 2, "hidden_dim": 24}, "WordPiece"),
    "XLMRobertaForMaskedLM": (_BERT, "Unigram"),
    "T5ForConditionalGeneration": (_T5, "Unigram"),
    "T5EncoderModel": (_T5, "Unigram"),
    "BartForConditionalGeneration": (_BART, "byte-level"),
    "LlamaForCausalLM": (_BERT, "byte fallback"),
    "PhiForCausalLM": (_BERT, "byte-level"),
    "GPT2LMHeadModel": (_BERT | {"n_positions": 16}, "byte-level"),
    "Gemma2ForCausalLM": (_BERT | {"head_dim": 8, "num_key_value_heads": 1}, "byte fallback"),
}


def lines_in(script, count=120, seed=0):
    """Of 150 invented words, the first of which are the commonest."""
    rng = random.Random(script)
    words = ["".join(rng.choices(LETTERS[script], k=rng.randint(2, 7))) for _ in range(150)]
    rng.seed(seed)
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    return [" ".join(rng.choices(words, weights, k=6)) + "." for _ in range(count)]


@cache
def _tokenizer_json(kind):
    options = {"vocab_size": 900, "special_tokens": list(ROLES.values()), "show_progress": False}
    if kind == "byte-level":
        backend = Tokenizer(models.BPE())
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        backend.decoder = decoders.ByteLevel()
        trainer = trainers.BpeTrainer(initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), **options)
    elif kind == "WordPiece":
        backend = Tokenizer(models.WordPiece(unk_token="<unk>"))
        backend.pre_tokenizer, backend.decoder = pre_tokenizers.BertPreTokenizer(), decoders.WordPiece()
        # The trainer numbers these in hash order and breaks ties by number, unless it is given them first.
        inner = [f"##{letter}" for letter in "".join(LETTERS.values())]
        trainer = trainers.WordPieceTrainer(**options | {"special_tokens": [*ROLES.values(), *inner]})
    else:
        backend = Tokenizer(models.Unigram() if kind == "Unigram" else models.BPE(unk_token="<unk>"))
        backend.pre_tokenizer, backend.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
        unigram = trainers.UnigramTrainer(unk_token="<unk>", **options)
        trainer = unigram if kind == "Unigram" else trainers.BpeTrainer(**options)
    lines = [line for script in LETTERS for line in lines_in(script, 600, 9)]
    backend.train_from_iterator(lines, trainer)
    spec = json.loads(backend.to_str())
    if kind == "WordPiece":
        backend = Tokenizer.from_str(json.dumps(spec | {"added_tokens": spec["added_tokens"][: len(ROLES)]}))
    elif kind == "Unigram":
        # The trainer's scores and order vary from run to run, so pieces are scored by their counts.
        text, vocab = "▁".join(lines).replace(" ", "▁"), spec["model"]["vocab"]
        scored = [[piece, log(text.count(piece) / len(text))] for piece, _ in vocab[len(ROLES) :]]
        vocab[len(ROLES) :] = sorted(scored, key=lambda entry: (-entry[1], entry[0]))
        backend = Tokenizer.from_str(json.dumps(spec))
    elif kind == "byte fallback":
        tokens = [*spec["model"]["vocab"], *(f"<0x{byte:02X}>" for byte in range(256))]
        spec["model"] |= {"vocab": {token: at for at, token in enumerate(tokens)}, "byte_fallback": True}
        backend = Tokenizer.from_str(json.dumps(spec | {"pre_tokenizer": None}))
        backend.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
        steps = decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1)
        backend.decoder = decoders.Sequence(list(steps))
    # The token that closes a text has the highest id, so any trim moves it.
    backend.add_special_tokens(["<end>"])
    first, last = ("<s>", 0), ("<end>", backend.token_to_id("<end>"))
    backend.post_processor = {
        "byte-level": processors.RobertaProcessing(last, first, add_prefix_space=False),
        "WordPiece": processors.BertProcessing(last, first),
    }.get(kind) or processors.TemplateProcessing("<s> $A <end>", "<s> $A <end> $B:1 <end>:1", [first, last])
    return backend.to_str()


def library_tokenizer(kind):
    return Tokenizer.from_str(_tokenizer_json(kind))


def our_tokenizer(kind):
    name = {"byte-level": "byte-bpe", "byte fallback": "bpe"}.get(kind, kind.lower())
    return KINDS[name](tokenizer_object=library_tokenizer(kind), **ROLES)


def tiny(family, **settings):
    """A model and its tokenizer. Biases are random too, since zeros would hide a wrong order."""
    shape, kind = FAMILIES[family]
    cls, tokenizer = getattr(transformers, family), our_tokenizer(kind)
    ids = {
        "vocab_size": len(tokenizer),
        "bos_token_id": 0,
        "pad_token_id": 1,
        "eos_token_id": len(tokenizer) - 1,
    }
    torch.manual_seed(0)
    model = cls(cls.config_class(**shape | ids | settings)).eval()
    for name, value in model.state_dict().items():
        if name.endswith("bias"):
            value.normal_()
    return model, tokenizer


def saved(folder, family, **settings):
    for part in tiny(family, **settings):
        part.save_pretrained(folder)
    return folder


def reloaded(folder, family, **options):
    return getattr(transformers, family).from_pretrained(folder, **options), hf_ext.load_tokenizer(folder)


@torch.no_grad()
def outputs(model, ids):
    """The logits, or the last states of a model without a head."""
    row = torch.tensor([ids])
    has_decoder = model.config.is_encoder_decoder and model.can_generate()
    return model(input_ids=row, **({"decoder_input_ids": row} if has_decoder else {}))[0][0]


def snapshot(model):
    """All that a change of vocabulary touches, to compare with `==`."""
    generation = getattr(model, "generation_config", None)
    weights = {name: value.tolist() for name, value in model.state_dict().items()}
    return weights, repr(model), model.config.to_dict(), generation and generation.to_dict()
