"""The rows of JSON Lines, or of one JSON array, which has to be read whole."""

import json
import warnings
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from hf_ext.corpus.files import File, lines_of, not_utf8
from hf_ext.corpus.rows import MESSAGES, TEXT, Row


def read_json(file: File) -> Iterator[Row]:
    # Files that were joined with `cat` each bring their BOM.
    lines = enumerate((line.removeprefix("\ufeff") for line in lines_of(file.blocks())), 1)
    filled = ((number, line) for number, line in lines if line and not line.isspace())
    start = list(islice(filled, 1))
    if start and start[0][1].lstrip().startswith("["):
        number, line = start[0]
        array = _parsed(line, file.label, number)
        if isinstance(array, ValueError):
            array = _parsed("\n".join([line, *(text for _, text in lines)]), file.label, number)
        if isinstance(array, ValueError):
            raise array
        start += islice(filled, 1)
        if len(start) == 1:
            yield from ((f"{file.label}, item {number}", record) for number, record in enumerate(array, 1))
            return
    for number, line in chain(start, filled):
        yield f"{file.label}, line {number}", _parsed(line, file.label, number)


def warn_if_json(file: File) -> Iterator[str]:
    """The blocks of a file that is to be read as plain text, such as a pipe, whose name tells nothing."""
    blocks = file.blocks()
    start = next(blocks)
    record = _parsed(start.partition("\n")[0], file.label, 1) if start.startswith("{") else None
    if isinstance(record, dict) and (name := next((key for key in (TEXT, MESSAGES) if key in record), None)):
        warnings.warn(
            f'{file.label} is read as plain text, but looks like JSON Lines; name "{name}" as the field',
            stacklevel=2,
        )
    yield start
    yield from blocks


def _parsed(text: str, label: str, first_line: int) -> Any:
    """The value, or the error."""
    try:
        return not_utf8(text, label, first_line) or json.loads(text)
    except (ValueError, RecursionError) as error:
        return ValueError(
            f"{label}, line {first_line + getattr(error, 'lineno', 1) - 1}: not valid JSON "
            f"({getattr(error, 'msg', error)}); expected one object a line, or one array of objects"
        )
