"""The rows of JSON Lines, or of one JSON array, which has to be read whole."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from hf_ext.corpus.files import lines_of, not_utf8
from hf_ext.corpus.rows import TEXT, Row, sole_field, with_text_from

_ARRAY_OF_OBJECTS = re.compile(r'\s*\[\s*\{\s*"')
_KEY = re.compile(r'"([^"\\]{1,40})"\s*:')


def read_json(blocks: Iterable[str], label: str, field: str | None) -> Iterator[Row]:
    """Without a `field`, the first row shows if rows are bare strings, or have just one field."""
    rows = _rows(blocks, label)
    if (first := next(rows, None)) is None:
        return
    record, rows = first[1], chain([first], rows)
    if not field and isinstance(record, str):
        rows = ((where, {TEXT: row} if isinstance(row, str) else row) for where, row in rows)
    name = None if field else sole_field(record)
    yield from with_text_from(name, rows) if name else rows


def _rows(blocks: Iterable[str], label: str) -> Iterator[Row]:
    # Files that were joined with `cat` each bring their BOM.
    lines = enumerate((line.removeprefix("\ufeff") for line in lines_of(blocks)), 1)
    filled = ((number, line) for number, line in lines if line and not line.isspace())
    start = list(islice(filled, 1))
    if start and start[0][1].lstrip().startswith("["):
        number, line = start[0]
        array = _parsed(line, label, number)
        if isinstance(array, ValueError):
            array = _parsed("\n".join([line, *(text for _, text in lines)]), label, number)
        if isinstance(array, ValueError):
            raise array
        start += islice(filled, 1)
        if len(start) == 1:
            yield from ((f"{label}, item {number}", record) for number, record in enumerate(array, 1))
            return
    for number, line in chain(start, filled):
        yield f"{label}, line {number}", _parsed(line, label, number)


def json_fields(start: str) -> list[str]:
    """The fields, if a text that starts like this is JSON Lines, or an array of objects."""
    if _ARRAY_OF_OBJECTS.match(start):
        return list(dict.fromkeys(_KEY.findall(start[:4000])))
    if not start.lstrip().startswith("{"):
        return []
    *whole, last = start.lstrip().split("\n", 8)
    lines = [line.removeprefix("\ufeff") for line in whole or [last] if line.strip()]
    records = [record for line in lines if isinstance(record := _parsed(line, "", 1), dict)]
    if (
        not whole and not records and len(last) > 1 << 16 and _KEY.match(last, 1)
    ):  # a line longer than `start`
        return list(dict.fromkeys(_KEY.findall(last[:4000])))
    return list(records[0]) if 2 * len(records) > len(lines) else []


def _parsed(text: str, label: str, first_line: int) -> Any:
    """The value, or the error."""
    try:
        return not_utf8(text, label, first_line) or json.loads(text)
    except (ValueError, RecursionError) as error:
        return ValueError(
            f"{label}, line {first_line + getattr(error, 'lineno', 1) - 1}: not valid JSON "
            f"({getattr(error, 'msg', error)}); expected one object a line, or one array of objects"
        )
