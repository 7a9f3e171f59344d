"""Building the `tokenizers` library's objects from JSON, with its errors as ValueError."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tokenizers import Tokenizer, models


@contextmanager
def as_value_error(context: str = "", detail: Callable[[], str] = str) -> Iterator[None]:
    """The library raises bare `Exception`s, and its panics are not even that."""
    try:
        yield
    except BaseException as error:
        if type(error) is not Exception and type(error).__name__ != "PanicException":
            raise
        raise ValueError(context + str(error).split(" at line ")[0] + detail()) from None


def build(spec: dict[str, Any], exact_scores: bool = False) -> Tokenizer:
    """The library's tokenizer, without the padding and truncation that a file may carry."""
    with as_value_error():
        tokenizer = Tokenizer.from_str(json.dumps(spec | {"padding": None, "truncation": None}))
    if exact_scores:
        set_scores(tokenizer, spec["model"])
    return tokenizer


def set_scores(tokenizer: Tokenizer, model: dict[str, Any]) -> None:
    """Hands a Unigram model over as numbers. From JSON, the library misses some scores by their last bit."""
    vocab = list(map(tuple, model["vocab"]))
    tokenizer.model = models.Unigram(vocab, model.get("unk_id"), model.get("byte_fallback", False))


def build_part(**fields: Any) -> Tokenizer:
    """Some fields of a file around an empty vocabulary: quick, and checked by the library."""
    with as_value_error(
        f"{', '.join(fields)}: ", lambda: f", in {json.dumps([*fields.values()])[1:-1]:.300}"
    ):
        return Tokenizer.from_str(json.dumps({"model": {"type": "BPE", "vocab": {}, "merges": []}} | fields))
