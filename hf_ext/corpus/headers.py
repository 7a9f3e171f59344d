"""Finding the header of a CSV file, and its delimiter, below whatever titles it has."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, takewhile
from typing import NamedTuple

_DELIMITERS = ",;\t|"
NO_DELIMITER = "\ud800"  # which no file decodes to
_ROWS_SEARCHED = 50
_NAME = re.compile(r"[\w-]{1,40}([ .][\w-]{1,40}){0,2}")


class Header(NamedTuple):
    """Or any other row that might be one."""

    cells: list[str]
    delimiter: str
    last_line: int

    @property
    def is_spaced(self) -> bool:
        return len(self.cells) > 1 and all(cell.startswith(" ") for cell in self.cells[1:])


def find_header(lines: list[str], name: str) -> Header | None:
    """The row that has a column of this name, in any case."""
    found = [row for delimiter in _DELIMITERS for row in _headers(_first_rows(lines, delimiter), name)]
    # A title may be the column's name alone.
    best = min(
        found, key=lambda row: (width_of(row.cells) == 1, row.last_line, -len(row.cells)), default=None
    )
    if best is None or len(best.cells) > 1:
        return best
    # One column shows no delimiter, and its cells may hold any of them unquoted.
    agreed = {row.delimiter for row in found if row.last_line == best.last_line}
    return best._replace(delimiter=NO_DELIMITER) if len(agreed) == len(_DELIMITERS) else None


def column_names(lines: list[str]) -> list[str]:
    """For a message: the first row of the shape that the greatest share of rows has."""
    best, share = [], -1.0
    for delimiter in _DELIMITERS:
        rows = [row.cells for row in _first_rows(lines, delimiter) if width_of(row.cells)]
        counts = Counter(width for width in map(width_of, rows) if width > 1)
        for cells in rows:
            if (its_share := counts[width_of(cells)] / len(rows)) > share:
                best, share = cells, its_share
    return [cell.strip()[:40] for cell in best]


def sole_column(lines: list[str]) -> str | None:
    """The header of a table of one column: a name on the first line, above rows that mostly have one cell."""
    for delimiter in _DELIMITERS:
        widths = [width for row in _first_rows(lines, delimiter) if (width := width_of(row.cells))]
        if 2 * max(Counter(width for width in widths if width > 1).values(), default=0) >= len(widths):
            return None
    name = next(line for line in lines if line.strip()).strip().strip('"')
    return name if _NAME.fullmatch(name) else None


def key_of(cell: str) -> str:
    return cell.strip().strip('"').casefold()


def width_of(cells: list[str]) -> int:
    """Up to the last cell that is filled."""
    width = len(cells)
    while width and (not cells[width - 1] or cells[width - 1].isspace()):
        width -= 1
    return width


def _first_rows(lines: list[str], delimiter: str) -> list[Header]:
    reader, rows = csv.reader(lines, delimiter=delimiter), []
    with suppress(csv.Error):
        for cells in islice(reader, _ROWS_SEARCHED):
            rows.append(Header(cells, delimiter, reader.line_num))
    return rows


def _headers(rows: list[Header], name: str) -> Iterator[Header]:
    """Those that name the column, and do not just hold that word as a value.

    Most rows below a header have its shape. Above it are only titles, or notes set apart by an empty row.
    """
    for at, row in enumerate(rows):
        if key_of(name) not in map(key_of, row.cells):
            continue
        width, above = width_of(row.cells), rows[:at]
        if width > 1 and any(width_of(next_row.cells) for next_row in rows[at + 1 : at + 2]):
            above = list(takewhile(lambda other: width_of(other.cells), reversed(above)))
        below = [other.cells for other in rows[at + 1 :] if width_of(other.cells)]
        alike = sum(len(cells) == len(row.cells) or width_of(cells) == width for cells in below)
        shaped = at == 0 or len(row.cells) == 1 or 2 * alike > len(below)
        if shaped and all(_is_title(other, row) for other in above):
            yield row


def _is_title(row: Header, header: Header) -> bool:
    filled = 1 + sum(map(bool, row.cells[1:]))  # pandas leaves a header's first cell empty
    if filled == 1 or filled < width_of(header.cells) or row.cells[0].startswith("#"):
        return True
    return row.is_spaced and not header.is_spaced  # prose, with a space after each comma
