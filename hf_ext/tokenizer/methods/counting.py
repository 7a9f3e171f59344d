"""Counting a text's tokens, and cutting it to a number of them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, overload

import regex

from hf_ext.core.chunk.cutter import Meter
from hf_ext.corpus.documents import check_text
from hf_ext.engine.engine import Engine
from hf_ext.tokenizer.arguments import check_side, whole_number
from hf_ext.tokenizer.methods.encoding import EncodingMethods

_GRAPHEME = regex.compile(r"\X")


def meter_of(engine: Engine, split_special_tokens: bool) -> Meter | None:
    native = engine.native
    return Meter(native.model.encoder, native.pretokenizer, split_special_tokens) if native else None


class CountingMethods(EncodingMethods):
    @overload
    def count_tokens(self, text: str, add_special_tokens: bool = False) -> int: ...  # type: ignore[overload-overlap]
    @overload
    def count_tokens(self, text: Iterable[str], add_special_tokens: bool = False) -> list[int]: ...
    def count_tokens(self, text: Any, add_special_tokens: bool = False) -> Any:
        """`tokenizer.count_tokens("Hello world")` is 2, and a list of texts gives a list. No ids are kept."""
        if isinstance(text, str):
            return self._counts((text,), add_special_tokens)[0]
        if isinstance(text, bytes | Mapping) or not isinstance(text, Iterable) or hasattr(text, "columns"):
            raise TypeError(f"text is a str or a list of them, got {type(text).__name__}")
        return self._counts(tuple(text), add_special_tokens)

    def _counts(self, texts: tuple[str, ...], add_special_tokens: bool) -> list[int]:
        engine = self._engine
        meter = meter_of(engine, self.split_special_tokens)
        try:
            counts: list[Any] = meter.count_tokens(texts) if meter else [None] * len(texts)
        except (TypeError, UnicodeError):
            for row, text in enumerate(texts):
                check_text(text, f"row {row}")
            raise
        if add_special_tokens:
            special, bos = engine.special_token_count(pair=False), engine.opening_token
            counts = [
                None if count is None or (bos and text.startswith(bos)) else count + special
                for count, text in zip(counts, texts, strict=True)
            ]
        if None in counts:
            # The other rows are left empty, so that an error names the right one.
            left = [text if count is None else "" for count, text in zip(counts, texts, strict=True)]
            bounds = self.encode_flat(left, add_special_tokens).bounds.tolist()
            counts = [bounds[row + 1] - bounds[row] if n is None else n for row, n in enumerate(counts)]
        return counts

    def truncate(self, text: str, max_tokens: int, add_special_tokens: bool = False) -> str:
        """`tokenizer.truncate("Hello world", 1)` is "Hello": as much of the text as has at most `max_tokens`.

        It keeps the start, or the end if `truncation_side` is "left", and splits no grapheme.
        """
        special = self.num_special_tokens_to_add() if add_special_tokens else 0
        room = whole_number(max_tokens, "max_tokens") - special
        if room < 0:
            raise ValueError(f"max_tokens is {max_tokens}, but the special tokens take {special}")
        # One token more than fits shows where the first that does not fit lies.
        offsets = self(
            check_text(text, "text"),
            add_special_tokens=False,
            truncation=True,
            max_length=room + 1,
            return_offsets_mapping=True,
        )["offset_mapping"]
        if len(offsets) <= room:
            return text
        shorter = _starts if check_side(self.truncation_side) == "right" else _ends
        # Alone, a part may have more tokens than it had inside the text.
        return next((part for part in shorter(text, offsets) if self.count_tokens(part) <= room), "")


def _starts(text: str, offsets: list[tuple[int, int]]) -> Iterator[str]:
    """The text up to the last of the tokens, and then a grapheme shorter each time."""
    end = min(offsets[-1][0], offsets[-2][1]) if len(offsets) > 1 else 0
    while end > 0:
        line = text.rfind("\n", 0, end) + 1  # a grapheme is sure to start there
        places = [grapheme.start() for grapheme in _GRAPHEME.finditer(text, line, end + 1)]
        yield from (text[:at] for at in reversed(places))
        end = line - 1


def _ends(text: str, offsets: list[tuple[int, int]]) -> Iterator[str]:
    """The text from after the first of the tokens, and then a grapheme shorter each time."""
    start = max(offsets[0][1], offsets[1][0]) if len(offsets) > 1 else len(text)
    found = _GRAPHEME.finditer(text, text.rfind("\n", 0, start) + 1)
    return (text[grapheme.start() :] for grapheme in found if grapheme.start() >= start)
