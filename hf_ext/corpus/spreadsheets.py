"""The rows of a CSV or TSV file, as spreadsheets save them. Every cell is text."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from hf_ext.corpus.chats import CHAT_COLUMNS, CHAT_FIELDS
from hf_ext.corpus.files import File, lines_of, not_utf8
from hf_ext.corpus.headers import (
    NO_DELIMITER,
    Header,
    column_names,
    find_header,
    key_of,
    sole_column,
    width_of,
)
from hf_ext.corpus.rows import TEXT, Row, no_such_field, with_text_from

LONGEST_CELL = 1 << 26  # characters; without a limit, an unclosed quote would take in the whole file
_MOST_READINGS = 16  # of a line, on average, so that stray quotes cost linear time


def read_spreadsheet(file: File, field: str | None) -> Iterator[Row]:
    """Without a `field`, the column is "text", "messages", or the only one."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
    blocks = file.blocks()
    start = next(blocks)
    top = [line + "\n" for line in start.split("\n")]
    for name in [field] if field else filter(None, [TEXT, *CHAT_COLUMNS, sole_column(top)]):
        if header := find_header(top, name):
            lines = islice(lines_of(chain([start], blocks)), header.last_line, None)
            rows = _rows(lines, header, _columns(header, name, file.label), file)
            yield from rows if name in (field, TEXT, *CHAT_COLUMNS) else with_text_from(name, rows)
            return
    if error := not_utf8(start, file.label, 1):
        raise error
    names = column_names(top)
    if len(names) > 1 or sole_column(top):
        raise no_such_field(file.label, field or TEXT, names)
    if start.strip():
        raise ValueError(
            f'{file.label}: it has no header; add a first line "{field or TEXT}", or name it .txt'
        )


def _columns(header: Header, name: str, label: str) -> dict[str, int]:
    """Where the named column is, and then those that go with a chat."""
    exact = [at for at, cell in enumerate(header.cells) if cell == name]
    places = exact or [at for at, cell in enumerate(header.cells) if key_of(cell) == key_of(name)]
    if len(places) > 1:
        raise ValueError(f'{label}, line {header.last_line}: two columns are called "{name}"; rename one')
    return {name: places[0]} | {
        key_of(cell): at for at, cell in enumerate(header.cells) if key_of(cell) in CHAT_FIELDS
    }


def _rows(lines: Iterable[str], header: Header, columns: dict[str, int], file: File) -> Iterator[Row]:
    width, label = width_of(header.cells), file.label
    # Some programs leave out empty cells at a row's end. But a lone cell is a note, or part of a torn row.
    name, place = next(iter(columns.items()))
    least = max(place + 1, min(width, 2))
    for number, text, cells in _split(lines, header, file):
        where = f"{label}, line {number}"
        if error := not_utf8(text, label, number):
            yield where, error
        elif isinstance(cells, csv.Error):
            fault = str(cells).replace(f"'{NO_DELIMITER}'", "the end of the line")
            reason = f"{fault}; a cell that opens with a quote closes with one, and doubles those inside"
            yield where, ValueError(f"{where}: not valid CSV ({reason})")
        elif not (filled := width_of(cells)) or (width > 1 and _repeats(header, cells)):
            continue
        elif filled > len(header.cells) or len(cells) < least:
            reason = f"a cell that holds {header.delimiter!r} or a line break needs quotes"
            yield (
                where,
                ValueError(f"{where}: the header has {width} cells, and this row {len(cells)}; {reason}"),
            )
        elif not cells[place]:  # how a null is written
            yield where, ValueError(f'{where}: its "{name}" cell is empty')
        else:
            yield where, {key: cells[at] for key, at in columns.items() if at < len(cells)}


def _repeats(header: Header, cells: list[str]) -> bool:
    """Files that were joined with `cat` each bring their header, and perhaps a BOM."""
    return cells[1:] == header.cells[1:] and cells[0].lstrip("\ufeff").strip('"') == header.cells[0]


def _split(
    lines: Iterable[str], header: Header, file: File
) -> Iterator[tuple[int, str, list[str] | csv.Error]]:
    """Each row's first line, text and cells. A stray quote spoils its line, not those it runs on into."""
    lines, number = iter(lines), header.last_line + 1
    taken: list[str] = []
    given_back: deque[str] = deque()
    read_again = 0
    # Most TSV files that no spreadsheet wrote know no quoting. With one column, only the name shows a TSV.
    may_be_unquoted = header.delimiter == "\t" or (header.delimiter == NO_DELIMITER and file.ending == ".tsv")

    def is_tsv_row(line: str) -> bool:
        return header.delimiter == "\t" and line.count("\t") == len(header.cells) - 1 and line[:1] != "\t"

    def feed() -> Iterator[str]:
        while (line := given_back.popleft() if given_back else next(lines, None)) is not None:
            taken.append(line)
            # Where an open quote runs from one whole row into the next, it was text.
            if len(taken) > 1 and is_tsv_row(line) and is_tsv_row(taken[0]) and not any(taken[1:-1]):
                raise csv.Error
            yield line + "\n"

    spaced = header.is_spaced
    while True:
        try:
            for cells in csv.reader(feed(), delimiter=header.delimiter, skipinitialspace=spaced, strict=True):
                yield number, "\n".join(taken), cells
                number += len(taken)
                taken.clear()
            return
        except csv.Error as error:
            yield number, taken[0], taken[0].split(header.delimiter) if may_be_unquoted else error
            read_again += len(taken) - 1
            if read_again > _MOST_READINGS * (number + len(taken)):
                raise ValueError(
                    f"{file.label}, line {number}: many rows open a quote and never close it"
                ) from None
            given_back.extendleft(reversed(taken[1:]))
            number += 1
            taken.clear()
