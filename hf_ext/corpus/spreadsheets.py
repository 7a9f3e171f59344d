"""The rows of a CSV or TSV file, as spreadsheets save them. Every cell is text."""

import csv
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from hf_ext.corpus.files import File, lines_of, not_utf8
from hf_ext.corpus.prose import Unit, read_prose
from hf_ext.corpus.rows import CHAT_FIELDS, MESSAGES, TEXT, Row, no_such_field

LONGEST_CELL = 1 << 26  # characters; without a limit, an unclosed quote would take in the whole file
_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\ud800"  # which no file decodes to
_MOST_TITLE_ROWS = 30


class _Header(NamedTuple):
    cells: list[str]
    delimiter: str
    last_line: int


def read_spreadsheet(file: File, field: str | None, unit: Unit) -> Iterator[Row | list[str]]:
    """Rows. A file with no column of text is plain text, unless a `field` was asked for."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    blocks = file.blocks()
    start = next(blocks)
    blocks = chain([start], blocks)
    top = [line + "\n" for line in start.split("\n")]
    for name in [field] if field else [TEXT, MESSAGES]:
        if header := _find_header(top, name):
            lines = islice(lines_of(blocks), header.last_line, None)
            yield from _rows(lines, header, _columns(header, name, file.label), file.label)
            return
    if error := not_utf8(start, file.label, 1):
        raise error
    first_rows = (row.cells for delimiter in _DELIMITERS for row in islice(_first_rows(top, delimiter), 3))
    names = [cell.strip()[:40] for cell in max(first_rows, key=_width, default=[])]
    if field and names:
        raise no_such_field(file.label, field, names)
    if names:
        warnings.warn(
            f'{file.label}: no "{TEXT}" column, so it is read as plain text; to read one of the columns '
            f"{names!s:.400}, name it as the field",
            stacklevel=2,
        )
    yield from read_prose(blocks, file.label, unit)


def _first_rows(lines: list[str], delimiter: str) -> Iterator[_Header]:
    reader = csv.reader(lines, delimiter=delimiter)
    with suppress(csv.Error):
        for cells in islice(filter(_width, reader), _MOST_TITLE_ROWS):
            yield _Header(cells, delimiter, reader.line_num)


def _find_header(lines: list[str], name: str) -> _Header | None:
    """The widest row that names the column, under nothing but titles.

    A title is narrower than the header, or is one cell. Under anything else the word is a value.
    """
    found = []
    for delimiter in _DELIMITERS:
        widest = 0
        for row in _first_rows(lines, delimiter):
            if _key(name) in map(_key, row.cells) and (widest <= 1 or widest < _width(row.cells)):
                found.append(row)
            if not row.cells[0].startswith("#"):
                widest = max(widest, _width(row.cells))
    best = max(found, key=lambda row: (_width(row.cells), len(row.cells)), default=None)
    if best is None or len(best.cells) > 1:
        return best
    # One column shows no delimiter, and its cells may hold the others unquoted.
    agreed = {row.delimiter for row in found if row.last_line == best.last_line}
    return best._replace(delimiter=_NO_DELIMITER) if len(agreed) == len(_DELIMITERS) else None


def _columns(header: _Header, name: str, label: str) -> dict[str, int]:
    """Where the named column is, and then those that go with a chat."""
    exact = [at for at, cell in enumerate(header.cells) if cell == name]
    places = exact or [at for at, cell in enumerate(header.cells) if _key(cell) == _key(name)]
    if len(places) > 1:
        raise ValueError(f'{label}, line {header.last_line}: two columns are called "{name}"; rename one')
    return {name: places[0]} | {
        _key(cell): at for at, cell in enumerate(header.cells) if _key(cell) in CHAT_FIELDS
    }


def _rows(lines: Iterable[str], header: _Header, columns: dict[str, int], label: str) -> Iterator[Row]:
    width = _width(header.cells)
    # Some programs leave out empty cells at a row's end. But a lone cell is a note, or part of a torn row.
    least = max(next(iter(columns.values())) + 1, min(width, 2))
    for number, text, cells in _split(lines, header):
        where = f"{label}, line {number}"
        if error := not_utf8(text, label, number):
            yield where, error
        elif isinstance(cells, csv.Error):
            reason = f"{cells}; a cell that opens with a quote closes with one, and doubles those inside"
            yield where, ValueError(f"{where}: not valid CSV ({reason})")
        elif not (filled := _width(cells)) or (width > 1 and cells == header.cells):
            continue
        elif filled > len(header.cells) or len(cells) < least:
            reason = f"a cell that holds {header.delimiter!r} or a line break needs quotes"
            yield (
                where,
                ValueError(f"{where}: the header has {width} cells, and this row {len(cells)}; {reason}"),
            )
        else:
            yield where, {name: cells[at] for name, at in columns.items() if at < len(cells)}


def _split(lines: Iterable[str], header: _Header) -> Iterator[tuple[int, str, list[str] | csv.Error]]:
    """Each row's first line, text and cells. A stray quote spoils its line, not those it runs on into."""
    lines, number = iter(lines), header.last_line + 1
    taken: list[str] = []
    given_back: deque[str] = deque()

    def feed() -> Iterator[str]:
        while (line := given_back.popleft() if given_back else next(lines, None)) is not None:
            taken.append(line.removeprefix("\ufeff") if not taken else line)
            yield taken[-1] + "\n"

    spaced = len(header.cells) > 1 and all(cell.startswith(" ") for cell in header.cells[1:])
    while True:
        try:
            for cells in csv.reader(feed(), delimiter=header.delimiter, skipinitialspace=spaced, strict=True):
                yield number, "\n".join(taken), cells
                number += len(taken)
                taken.clear()
            return
        except csv.Error as error:
            # Most TSV files that no spreadsheet wrote know no quoting.
            yield number, taken[0], taken[0].split("\t") if header.delimiter == "\t" else error
            given_back.extendleft(reversed(taken[1:]))
            number += 1
            taken.clear()


def _key(cell: str) -> str:
    return cell.strip().strip('"').casefold()


def _width(cells: list[str]) -> int:
    """Up to the last cell that is filled."""
    width = len(cells)
    while width and (not cells[width - 1] or cells[width - 1].isspace()):
        width -= 1
    return width
