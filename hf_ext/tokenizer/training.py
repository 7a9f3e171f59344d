"""A tokenizer with a new vocabulary: from a kind's recipe, or in another tokenizer's pipeline."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from tokenizers import AddedToken

from hf_ext.adapters.tokenizers import as_value_error, build
from hf_ext.chat.templates import TEMPLATE_NAMES, NamedTemplate, named_template
from hf_ext.corpus.documents import Source, check_text
from hf_ext.engine.engine import Engine
from hf_ext.spec import recipes
from hf_ext.spec.added import added_token
from hf_ext.spec.repairs import without_repairs
from hf_ext.spec.stages import steps, with_steps
from hf_ext.spec.wrapping import with_wrapping_renumbered
from hf_ext.tokenizer.arguments import as_added
from hf_ext.tokenizer.loading import SETTINGS
from hf_ext.training import merging
from hf_ext.training.feeding import feeding
from hf_ext.training.from_scratch import Request

# A byte-fallback pipeline may cut no words, and a trainer would then learn tokens that span them.
_WORDS = {
    "type": "Split",
    "pattern": {"Regex": r"▁?[^▁\s]+|▁+(?![^▁\s])|\s"},
    "behavior": "Isolated",
    "invert": False,
}


def train(
    cls: Any,
    source: Source | Mapping[str, int],
    vocab_size: int | None,
    field: str | None,
    special_tokens: Iterable[str],
    show_progress: bool,
    kwargs: dict[str, Any],
) -> Any:
    """The work of `Tokenizer.train`."""
    if isinstance(special_tokens, str):
        raise TypeError("special_tokens is a list of str; for one, pass [token]")
    for key in kwargs.keys() - {*cls._own_options, *SETTINGS}:
        if not key.endswith("_token"):
            raise TypeError(f"{cls.__name__}.train has no option {key!r}")
    name = kwargs.get("chat_template")
    template = named_template(name) if name in TEMPLATE_NAMES else NamedTemplate("", (), (), None)
    roles = {"pad_token": "<pad>", "bos_token": "<bos>", "eos_token": template.stop_token or "<eos>"}
    roles = {key: kwargs.pop(key, None) or token for key, token in roles.items()}
    unk_token = kwargs.pop("unk_token", None) or cls._default_unk_token
    extra = (*special_tokens, *template.special_tokens)
    with feeding(source, field, show_progress) as (corpus, on_token):
        request = Request(
            vocab_size,
            **roles,
            unk_token=unk_token,
            extra_tokens=extra,
            tags=template.tags,
            on_token=on_token,
            min_frequency=kwargs.pop("min_frequency", None),
        )
        engine = cls._train(corpus, request, kwargs)
    kwargs.setdefault("model_input_names", ["input_ids", "attention_mask"])
    kwargs["chat_template"] = template.source or name
    if template.response_template:
        kwargs.setdefault("response_template", template.response_template)
    return cls(
        tokenizer_object=engine, unk_token=unk_token, extra_special_tokens=list(extra), **roles, **kwargs
    )


def retrained(
    old: Engine,
    batches: Iterable[str | Sequence[str]],
    vocab_size: int,
    length: int | None,
    new_special: list[str | AddedToken],
    renamed: dict[str, str],
    options: dict[str, Any],
) -> Engine:
    """transformers knows what to keep of a pipeline. Where our trainer can, it then learns the merges."""
    from transformers import TokenizersBackend

    Request(vocab_size).size()  # refuses a bad size
    texts, spec = _texts(batches), without_repairs(old.spec)[0]
    spelling = old.spelling
    is_ours = (
        old.vocabulary.kind == "BPE"
        and (spelling.byte_level or spelling.marks_word_ends)
        and not (spelling.prefix or spelling.suffix or old.vocabulary.model.get("dropout"))
        and options.keys() <= {"show_progress", "min_frequency"}
    )
    if old.vocabulary.kind in ("BPE", "WordPiece"):
        options = {"min_frequency": merging.MIN_FREQUENCY} | options
    byte_tokens = spelling.byte_tokens if spelling.byte_fallback and not spelling.byte_level else []
    if vocab_size <= len(byte_tokens):
        raise ValueError(f"vocab_size is {vocab_size}, but the byte tokens alone need {len(byte_tokens)}")
    # transformers would leave the old ids in a post-processor of several steps, so it is given none.
    for_training = spec | {"post_processor": None}
    if byte_tokens:
        for_training = with_steps(for_training, "pre_tokenizer", [*steps(spec, "pre_tokenizer"), _WORDS])
    stock = TokenizersBackend(tokenizer_object=build(for_training))
    more = [AddedToken(**as_added(token, True)) for token in new_special]
    with as_value_error(f"cannot train a vocabulary of {vocab_size} tokens: "):
        stock = stock.train_new_from_iterator(
            () if is_ours else texts,
            vocab_size - len(byte_tokens),
            length,
            more,
            renamed,
            **{"show_progress": False} | options,
        )
    trained = json.loads(stock.backend_tokenizer.to_str())
    if byte_tokens:
        trained |= {
            "pre_tokenizer": spec.get("pre_tokenizer"),
            "model": _with_bytes(trained["model"], byte_tokens),
        }
    engine = Engine(trained | {"added_tokens": [], "post_processor": None})
    engine = engine.with_tokens(
        [added_token(**token) for token in trained["added_tokens"]], refuse_clashes=False
    )
    if is_ours:
        with feeding(texts, None, bool(options.get("show_progress"))) as (corpus, on_token):
            words = merging.count_corpus(engine, corpus)
            room = max(vocab_size - len(engine), len(merging.missing_symbols(engine, words)))
            engine = merging.add_merges(engine, words, room, None, on_token, options["min_frequency"])

    def id_of(token: str) -> int:
        if (id_ := engine.token_to_id(token)) is None:
            raise ValueError(f"{token!r} goes around texts but is not special; list it in new_special_tokens")
        return id_

    wrapped = engine.spec | {"post_processor": spec.get("post_processor")}
    return engine.with_stages(with_wrapping_renumbered(wrapped, renamed, id_of))


def _with_bytes(model: dict[str, Any], byte_tokens: list[str]) -> dict[str, Any]:
    """The library's trainers know nothing of byte fallback."""
    vocab = model["vocab"]
    if isinstance(vocab, list):
        vocab = [*vocab, *([token, 0.0] for token in byte_tokens)]
    else:
        vocab = recipes.number([*sorted(vocab, key=vocab.get), *byte_tokens])
    return model | {"vocab": vocab, "byte_fallback": True}


def _texts(batches: Iterable[str | Sequence[str]]) -> Iterator[str]:
    if isinstance(batches, str):
        raise TypeError("text_iterator gives texts, or batches of them; for one text, pass [text]")
    texts = (text for batch in batches for text in (batch if _is_batch(batch) else [batch]))
    return (check_text(text, f"document {number}") for number, text in enumerate(texts))


def _is_batch(item: object) -> bool:
    return hasattr(item, "__len__") and not isinstance(item, str | bytes | Mapping)
