"""Running a tokenizer.json on the `tokenizers` library, safely from many threads and across a fork."""

import os
import threading
from collections.abc import Sequence
from typing import Any
from weakref import WeakSet

from tokenizers import Encoding, Tokenizer
from tokenizers.processors import TemplateProcessing

from hf_ext.adapters.tokenizers import as_value_error, build
from hf_ext.engine.options import Columns, EncodeOptions
from hf_ext.spec.stages import Spec

_ATTRIBUTES = {
    "input_ids": "ids",
    "token_type_ids": "type_ids",
    "attention_mask": "attention_mask",
    "special_tokens_mask": "special_tokens_mask",
    "offset_mapping": "offsets",
    "sequence_ids": "sequence_ids",
    "word_ids": "word_ids",
}


def columns_of(encodings: Sequence[Encoding], names: tuple[str, ...]) -> Columns:
    return {
        name: [len(row) if name == "length" else getattr(row, _ATTRIBUTES[name]) for row in encodings]
        for name in ("input_ids", *names)
    }


class Library:
    """The library keeps padding and truncation as state, so each call sets them under a lock."""

    def __init__(self, spec: Spec, exact_scores: bool) -> None:
        self._spec, self._exact_scores = spec, exact_scores
        self._tokenizer: Tokenizer | None = None
        self._lock = threading.Lock()
        _LIBRARIES.add(self)

    def load(self) -> Tokenizer:
        if self._tokenizer is None:
            tokenizer = build(self._spec, self._exact_scores)
            if tokenizer.post_processor is None:
                # As in stock. It changes no id, but without one, later windows lose their sequence ids.
                tokenizer.post_processor = TemplateProcessing(single="$A", pair="$A $B:1")
            self._tokenizer = tokenizer
        return self._tokenizer

    def encode(
        self, inputs: Sequence[Any], options: EncodeOptions, numbers: Sequence[int] = ()
    ) -> list[Encoding]:
        """An error names its row: by these `numbers`, if the inputs are only some of a call's."""
        with self._lock:
            tokenizer = self._configured(options)

            def run(rows: Sequence[Any], context: str) -> list[Encoding]:
                with as_value_error(context):
                    return tokenizer.encode_batch(rows, options.split_into_words, options.add_special_tokens)

            try:
                return run(inputs, "")
            except ValueError:
                for row, item in zip(numbers or range(len(inputs)), inputs, strict=True):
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
