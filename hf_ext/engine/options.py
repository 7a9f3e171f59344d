"""What one call to encode asks for. These are arguments, not state, so calls cannot disturb each other."""

from typing import Any, NamedTuple, TypeAlias

# Output by name, such as "input_ids": a list of rows, or a numpy matrix.
Columns: TypeAlias = dict[str, Any]
# With overflow windows, the column that has the number of each row's input.
INPUT_NUMBERS = "overflow_to_sample_mapping"


class Truncation(NamedTuple):
    max_length: int
    stride: int = 0
    strategy: str = "longest_first"
    direction: str = "right"


class Padding(NamedTuple):
    pad_id: int
    pad_token: str
    length: int | None = None  # None pads to the longest row
    pad_to_multiple_of: int | None = None
    direction: str = "right"
    pad_type_id: int = 0

    def width(self, longest: int) -> int:
        width = longest if self.length is None else self.length
        return width + -width % (self.pad_to_multiple_of or 1)


class EncodeOptions(NamedTuple):
    columns: tuple[str, ...] = ()  # besides "input_ids"
    add_special_tokens: bool = True
    split_special_tokens: bool = False
    truncation: Truncation | None = None
    padding: Padding | None = None
    overflow: bool = False  # what truncation cuts off becomes more rows
    pairs: bool = False  # some inputs are (first, second)
    split_into_words: bool = False
    matrices: bool = False  # rows of equal length may come as a matrix
    missing_bytes: str = "raise"
    with_ids: bool = True  # False makes only the `columns`

    @property
    def names(self) -> tuple[str, ...]:
        return ("input_ids", *self.columns) if self.with_ids else self.columns
