"""Building the `tokenizers` library's objects from JSON, with its errors as ValueError."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tokenizers import Tokenizer


@contextmanager
def as_value_error(context: str = "", detail: Callable[[], str] = str) -> Iterator[None]:
    """The library raises bare `Exception`s, and its panics are not even that."""
    try:
        yield
    except BaseException as error:
        if type(error) is not Exception and type(error).__name__ != "PanicException":
            raise
        raise ValueError(context + str(error).split(" at line ")[0] + detail()) from None


def build(spec: dict[str, Any]) -> Tokenizer:
    """The library's tokenizer, without the padding and truncation that a file may carry."""
    with as_value_error():
        return Tokenizer.from_str(json.dumps(spec | {"padding": None, "truncation": None}))


def build_part(**fields: Any) -> Tokenizer:
    """Some fields of a file around an empty vocabulary: quick, and checked by the library."""
    with as_value_error(
        f"{', '.join(fields)}: ", lambda: f", in {json.dumps([*fields.values()])[1:-1]:.300}"
    ):
        return Tokenizer.from_str(json.dumps({"model": {"type": "BPE", "vocab": {}, "merges": []}} | fields))
