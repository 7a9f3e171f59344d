"""One set of options, worked out for the core: it runs inputs, and shapes the rows as lists or matrices."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from hf_ext.core import _core
from hf_ext.core.encode.encoder import COLUMNS, Encoder, RowOptions, Rows
from hf_ext.core.text.pretokenizer import Pretokenizer
from hf_ext.engine.options import INPUT_NUMBERS, Columns, EncodeOptions, Padding

# The library's columns, unpadded, for the inputs of these numbers.
AskLibrary: TypeAlias = Callable[[Sequence[Any], list[int], EncodeOptions], Columns]

_SEQUENCES = {tuple, list}
_OFFSETS = COLUMNS.index("offset_mapping")
_INT64 = np.dtype(np.int64)


class Plan:
    """It never changes, so threads and calls can share it."""

    def __init__(
        self, encoder: Encoder, pretokenizer: Pretokenizer, row_options: RowOptions, options: EncodeOptions
    ) -> None:
        self._encoder, self._pretokenizer = encoder, pretokenizer
        self._row_options, self._options = row_options, options
        self._places = [(name, COLUMNS.index(name)) for name in options.names if name in COLUMNS]
        self._bits = sum(1 << place for _, place in self._places)
        self._padding = padding = options.padding or Padding(0, "")
        # By place, what pads a list and what pads a matrix.
        self._fills = (padding.pad_id, (0, 0), 0, padding.pad_type_id, 1, None, None)
        self._number_fills = (padding.pad_id, 0, 0, padding.pad_type_id, 1, 0, 0)
        self._with_lengths = "length" in options.columns
        self._as_matrices = options.matrices and {"sequence_ids", "word_ids"}.isdisjoint(options.columns)

    def encode(self, inputs: tuple[Any, ...], ask: AskLibrary) -> tuple[Columns, bool] | None:
        """The columns, and whether a byte may have been dropped. None leaves the call to the library."""
        options, texts = self._options, inputs
        if options.pairs:
            if not _SEQUENCES.issuperset(map(type, inputs)) or set(map(len, inputs)) - {2}:
                return None
            texts = tuple(chain.from_iterable(inputs))
        if options.split_into_words:
            if not _SEQUENCES.issuperset(map(type, texts)):
                return None
            texts = tuple(map(tuple, texts))
        encode = self._encoder.encode
        if self._as_matrices:
            rows = encode(self._pretokenizer, texts, self._row_options, self._bits, True)
            if not rows.refused and (matrices := self._matrices(rows)):
                return matrices, rows.dropped_bytes
        rows = encode(self._pretokenizer, texts, self._row_options, self._bits)
        columns = {name: rows.columns[place] for name, place in self._places}
        numbers = rows.inputs() if options.overflow else None
        longest = rows.longest
        if rows.refused:
            refused = sorted(set(rows.refused))
            numbers = numbers or list(range(len(inputs)))
            _replace_rows(columns, numbers, refused, ask(inputs, refused, options))
            # The library pads to the longest first window.
            column = columns[self._places[0][0]]
            longest = max(len(column[bisect_left(numbers, at)]) for at in range(len(inputs)))
        if options.padding:
            self._pad(columns, options.padding.width(longest))
        if self._with_lengths:
            columns["length"] = list(map(len, columns["input_ids"]))
        if options.overflow:
            columns[INPUT_NUMBERS] = numbers
        return columns, rows.dropped_bytes or bool(rows.refused)

    def short_encoder(self) -> Callable[[Any], Columns | None] | None:
        """The quickest way from one text to unpadded lists, or from a tuple of texts to padded matrices.

        None if the options ask for anything else. The function returns None where `encode` is needed.
        """
        options, padding = self._options, self._options.padding
        if options.pairs or options.overflow or options.split_into_words or self._with_lengths:
            return None
        if bool(padding) != self._as_matrices:
            return None
        shape = None
        if padding:
            width = -1 if padding.length is None else padding.length
            shape = width, padding.pad_to_multiple_of or 1, padding.direction == "left"
        fills = {name: self._number_fills[place] for name, place in self._places}
        return self._encoder.short_encoder(self._pretokenizer, self._row_options, fills, shape)

    def _pad(self, columns: Columns, width: int) -> None:
        left = self._padding.direction == "left"
        for name, place in self._places:
            fill = [self._fills[place]]
            for row in columns[name]:
                if (length := len(row)) < width:
                    at = 0 if left else length
                    row[at:at] = fill * (width - length)

    def _matrices(self, rows: Rows) -> Columns | None:
        """None if the rows would differ in length."""
        values, shapes, _, _, shortest, longest, windows = rows
        count, width = len(shapes) // 8, self._padding.width(longest)
        if longest > width or not (self._options.padding or shortest == longest):
            return None
        left = self._padding.direction == "left"
        columns: Columns = {}
        for name, place in self._places:
            if place == _OFFSETS:
                matrix, source = np.empty((count, width, 2), _INT64), values[place]
            else:
                matrix, source = np.empty((count, width), _INT64), values[0]
            fill = self._number_fills[place]
            _core.fill_matrix(matrix, place, source, shapes, windows, self._row_options, width, fill, left)
            columns[name] = matrix
        if self._with_lengths:
            columns["length"] = [width] * count
        if self._options.overflow:
            columns[INPUT_NUMBERS] = rows.inputs()
        return columns


def _replace_rows(columns: Columns, numbers: list[int], refused: list[int], answers: Columns) -> None:
    """Puts the library's rows in place of those of the refused inputs. `numbers` has each row's input."""
    answered = answers.get(INPUT_NUMBERS, range(len(refused)))
    for at, number in reversed(list(enumerate(refused))):
        ours = slice(bisect_left(numbers, number), bisect_right(numbers, number))
        theirs = slice(bisect_left(answered, at), bisect_right(answered, at))
        for name, column in columns.items():
            column[ours] = answers[name][theirs]
        numbers[ours] = [number] * (theirs.stop - theirs.start)
