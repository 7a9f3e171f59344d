"""Running a tokenizer.json on the `tokenizers` library, safely from many threads and across a fork."""

import json
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from weakref import WeakSet

from tokenizers import Encoding, Tokenizer

from hf_ext.engine.options import Columns, EncodeOptions, Spec

STAGES = ("normalizer", "pre_tokenizer", "post_processor", "decoder")
_ATTRIBUTES = {
    "input_ids": "ids",
    "token_type_ids": "type_ids",
    "attention_mask": "attention_mask",
    "special_tokens_mask": "special_tokens_mask",
    "offset_mapping": "offsets",
}


@contextmanager
def as_value_error(context: str = "", detail: Callable[[], str] = str) -> Iterator[None]:
    """The library raises bare `Exception`s, and its panics are not even that."""
    try:
        yield
    except BaseException as error:
        if type(error) is not Exception and type(error).__name__ != "PanicException":
            raise
        raise ValueError(context + str(error).split(" at line ")[0] + detail()) from None


def build(spec: Spec) -> Tokenizer:
    """The library's tokenizer, without the padding and truncation that a file may carry."""
    with as_value_error():
        return Tokenizer.from_str(json.dumps(spec | {"padding": None, "truncation": None}))


def build_part(**fields: Any) -> Tokenizer:
    """Some fields of a file around an empty vocabulary: quick, and checked by the library."""
    with as_value_error(
        f"{', '.join(fields)}: ", lambda: f", in {json.dumps([*fields.values()])[1:-1]:.300}"
    ):
        return Tokenizer.from_str(json.dumps({"model": {"type": "BPE", "vocab": {}, "merges": []}} | fields))


def columns_of(encodings: Sequence[Encoding], names: tuple[str, ...]) -> Columns:
    return {
        name: [len(row) if name == "length" else getattr(row, _ATTRIBUTES[name]) for row in encodings]
        for name in ("input_ids", *names)
    }


class Library:
    """The library keeps padding and truncation as state, so each call sets them under a lock."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._tokenizer: Tokenizer | None = None
        self._lock = threading.Lock()
        _LIBRARIES.add(self)

    def load(self) -> Tokenizer:
        if self._tokenizer is None:
            self._tokenizer = build(self._spec)
        return self._tokenizer

    def encode(self, inputs: Sequence[Any], options: EncodeOptions) -> list[Encoding]:
        with self._lock:
            tokenizer = self._configured(options)

            def run(rows: Sequence[Any], context: str) -> list[Encoding]:
                with as_value_error(context):
                    return tokenizer.encode_batch(rows, options.split_into_words, options.add_special_tokens)

            try:
                return run(inputs, "")
            except ValueError:
                for row, item in enumerate(inputs):
                    run([item], f"row {row}: ")
                raise

    def decode(self, ids: list[int], skip_special_tokens: bool) -> str:
        with self._lock, as_value_error():
            return self.load().decode(ids, skip_special_tokens)

    def _configured(self, options: EncodeOptions) -> Tokenizer:
        tokenizer = self.load()
        tokenizer.encode_special_tokens = options.split_special_tokens
        tokenizer.no_truncation()
        tokenizer.no_padding()
        if truncation := options.truncation:
            with as_value_error():
                tokenizer.enable_truncation(
                    **truncation._asdict() | ({} if options.overflow else {"stride": 0})
                )
        if options.padding:
            tokenizer.enable_padding(**options.padding._asdict())
        return tokenizer

    def _recover_from_fork(self) -> None:
        """The thread that held the lock, and the library's own, does not exist in the child."""
        if self._lock.locked():
            self._lock, self._tokenizer = threading.Lock(), None


_LIBRARIES: WeakSet[Library] = WeakSet()


def _after_fork() -> None:
    for library in _LIBRARIES:
        library._recover_from_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
