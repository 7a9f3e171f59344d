"""Files, folders, Hub datasets, stdin, iterables or a Dataset, streamed as documents."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple, TypeAlias, TypeVar, get_args

from hf_ext.corpus.arrow import check_pyarrow, read_arrow
from hf_ext.corpus.files import ARROW, JSON, OPENERS, PARQUET, ROWS, SPREADSHEETS, File, first_surrogate
from hf_ext.corpus.finding import STDIN, find_files
from hf_ext.corpus.json_lines import json_fields, read_json
from hf_ext.corpus.prose import LONGEST_PARAGRAPH, Continuation, Unit, read_prose
from hf_ext.corpus.rows import MESSAGES, TEXT, Chat, Row, check_text, contents, document_of, sole_field
from hf_ext.corpus.spreadsheets import read_spreadsheet

__all__ = [
    "LONGEST_PARAGRAPH",
    "Source",
    "Unit",
    "batches",
    "check_text",
    "read_corpus",
    "read_documents",
    "read_located",
    "skip_bad_rows",
]

Source: TypeAlias = str | os.PathLike[str] | Iterable[Any]
OnRead: TypeAlias = Callable[[int, int | None], None]
_Part: TypeAlias = tuple[str | None, Iterator[Row | list[str]]]  # a file's name, and its rows
T = TypeVar("T")

_BATCH = 1 << 18
_FILE_ENDINGS = (".txt", *ROWS, *OPENERS)


@dataclass(frozen=True)
class _Skipping:
    source: Source

    def __iter__(self) -> Iterator[str]:
        return read_documents(self)


def skip_bad_rows(corpus: Source) -> Iterable[str]:
    """The corpus without its null and broken rows, which a warning counts. Pass it in the corpus's place.

    >>> ByteBPETokenizer.train(skip_bad_rows("crawl.jsonl.zst"), 32000, field="page.text")  # doctest: +SKIP
    """
    return corpus if isinstance(corpus, _Skipping) else _Skipping(corpus)


def read_documents(
    source: Source, field: str | None = None, *, unit: Unit = "paragraph", on_read: OnRead | None = None
) -> Iterator[str]:
    """`read_documents(["a.txt", "b.parquet"])`, `read_documents(dataset)`, `read_documents(texts)`.

    A text file is cut into `unit`s. A row gives its `field`, by default "text"; a chat gives what each of its
    messages says. `on_read` gets the bytes read so far and their total, if known. Missing files are reported
    at once.
    """
    return read_corpus(source, contents, field, unit=unit, on_read=on_read)


def read_corpus(
    source: Source,
    of_chat: Callable[[Chat], list[T]],
    field: str | None = None,
    *,
    unit: Unit = "paragraph",
    on_read: OnRead | None = None,
    fault_of: Callable[[str], str] | None = None,
) -> Iterator[str | T]:
    """`read_documents`, with what `of_chat` makes of each chat.

    A chat that it refuses is a bad row. So is a text for which `fault_of` gives a reason.
    """
    if unit not in get_args(Unit):
        raise ValueError(f"unit is {unit!r}, not one of {', '.join(get_args(Unit))}")
    rows = (row for _, part in _parts(source, field, unit, on_read) for row in part)
    checked = _with_faults(rows, field, fault_of) if fault_of else rows
    return (
        one for some in _documents(checked, field, of_chat, isinstance(source, _Skipping)) for one in some
    )


class Located(NamedTuple):
    file: str | None
    row: int  # in its file, from 0; rows that were skipped count too
    is_first: bool  # False for the later blocks of a text file
    text: str


def read_located(
    source: Source, field: str | None = None, *, on_read: OnRead | None = None
) -> Iterator[Located]:
    """Each document with its place. A text file is one, which comes in blocks, so that any size streams.

    A chat is one too: its messages, with a blank line between them.
    """
    parts = _parts(source, field, None, on_read)
    place: tuple[str | None, int, bool] = None, 0, True

    def single_rows() -> Iterator[Row | list[str]]:
        nonlocal place
        for label, rows in parts:
            number = -1
            for row in rows:
                is_first = not isinstance(row, Continuation)
                for single in [[text] for text in row] if isinstance(row, list) else [row]:
                    number += is_first
                    place = label, number, is_first
                    yield single

    def joined(chat: Chat) -> list[str]:
        return ["\n\n".join(contents(chat))]

    # `_documents` reads no row ahead, so `place` is that of the row which it has just given.
    documents = _documents(single_rows(), field, joined, isinstance(source, _Skipping))
    return (Located(*place, text) for (text,) in documents)


def _parts(source: Source, field: str | None, unit: Unit | None, on_read: OnRead | None) -> Iterable[_Part]:
    source = source.source if isinstance(source, _Skipping) else source
    if isinstance(source, str | os.PathLike):
        return _read_files([source], field, unit, on_read)
    if isinstance(source, Mapping | bytes) or not isinstance(source, Iterable) or hasattr(source, "columns"):
        hint = ', such as dataset["train"]' if isinstance(source, Mapping) else ""
        hint = ', or one column, such as table["text"]' if hasattr(source, "columns") else hint
        raise TypeError(f"a corpus is file names, texts or one Dataset{hint}; got {type(source).__name__}")
    if isinstance(source, list | tuple) and _names_files(source):
        return _read_files(source, field, unit, on_read)
    return [(None, _read_items(source, field, unit))]


def batches(documents: Iterable[T], size: int = _BATCH) -> Iterator[tuple[T, ...]]:
    """Documents in groups of about `size` characters."""
    batch: list[Any] = []
    held = 0
    for document in documents:
        batch.append(document)
        held += len(batch[-1]) + 1
        if held >= size:
            yield tuple(batch)
            batch, held = [], 0
    if batch:
        yield tuple(batch)


def _with_faults(
    rows: Iterable[Row | list[str]], field: str | None, fault_of: Callable[[str], str]
) -> Iterator[Row | list[str]]:
    for row in rows:
        if isinstance(row, tuple):
            try:
                document = document_of(row[1], field, row[0])
            except (TypeError, ValueError):
                document = ""  # the next step reports it
            fault = fault_of(document) if isinstance(document, str) else ""
            yield (row[0], ValueError(f"{row[0]}: {fault}")) if fault else row
        elif not any(map(fault_of, row)):
            yield row
        else:
            for text in row:
                where = f"the document that starts with {text[:40]!r}"
                yield (where, ValueError(f"{where}: {fault}")) if (fault := fault_of(text)) else [text]


def _documents(
    rows: Iterable[Row | list[str]], field: str | None, of_chat: Callable[[Chat], list[T]], skip: bool
) -> Iterator[list[Any]]:
    """The documents of each good row. Readers give single rows, or lists of texts that they have checked."""
    first: Exception | None = None
    skipped = kept = 0
    for row in rows:
        try:
            documents = row if isinstance(row, list) else _documents_of(*row, field, of_chat)
        except (TypeError, ValueError) as error:
            if not skip:
                # Skipping is no remedy for a wrong encoding, which spoils every row that has an accent.
                if not isinstance(error, UnicodeError):
                    error.args = (f"{error} (--skip-bad-rows, or hf_ext.skip_bad_rows, skips such rows)",)
                raise
            first, skipped = first or error, skipped + 1
        else:
            kept += len(documents)
            yield documents
    if skipped and not kept:
        raise ValueError(f"every row is bad ({skipped:,} in all). The first: {first}")
    if skipped:
        warnings.warn(f"skipped {skipped:,} bad row{'s' * (skipped > 1)}. The first: {first}", stacklevel=2)


def _documents_of(
    where: str, record: Any, field: str | None, of_chat: Callable[[Chat], list[T]]
) -> list[Any]:
    document = document_of(record, field, where)
    if isinstance(document, str):
        return [document]
    try:
        return of_chat(document)
    except (TypeError, ValueError) as error:
        raise (TypeError if isinstance(error, TypeError) else ValueError)(f"{where}: {error}") from None


def _could_name_a_file(item: object) -> bool:
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    if item == STDIN or os.path.lexists(item) or item.startswith("hf://"):
        return True
    return item.lower().endswith(_FILE_ENDINGS) and "\n" not in item and (os.sep in item or " " not in item)


def _names_files(items: list[Any] | tuple[Any, ...]) -> bool:
    other = next((at for at, item in enumerate(items) if not _could_name_a_file(item)), None)
    if other is None:
        return True
    first = items[0]
    if isinstance(first, os.PathLike) or (isinstance(first, str) and os.path.isfile(first)):
        raise FileNotFoundError(
            f"{first} is a file, but {str(items[other])[:80]!r} is not; "
            "if all of them are texts, pass iter(texts)"
        )
    return False


def _read_items(items: Iterable[Any], field: str | None, unit: Unit | None) -> Iterator[Row | list[str]]:
    sole = None
    for number, item in enumerate(items):
        sole = sole_field(item) if number == 0 and not field else sole
        if isinstance(item, str) and first_surrogate(item) is None:
            yield [item]
        elif isinstance(item, os.PathLike):
            yield from (row for _, part in _read_files([item], field, unit, None) for row in part)
        elif isinstance(item, Mapping):
            yield f"document {number}", {TEXT: item[sole]} if sole in item else item
        elif not isinstance(item, list | tuple):
            yield _bare(item, f"document {number}")
        elif item and isinstance(item[0], Mapping):
            yield f"document {number}", {field or MESSAGES: list(item)}
        else:
            yield from (_bare(text, f"batch {number}") for text in item)


def _bare(text: Any, where: str) -> Row | list[str]:
    try:
        return [check_text(text, where)]
    except (TypeError, ValueError) as error:
        return where, error


def _read_files(
    names: Iterable[str | os.PathLike[str]], field: str | None, unit: Unit | None, on_read: OnRead | None
) -> Iterator[_Part]:
    files = [file for name in names for file in find_files(name)]
    for file in files:
        file.check_ending()
        if file.ending in (*PARQUET, *ARROW):
            check_pyarrow(file)
    return ((file.label, _read_file(file, field, unit)) for file in _reporting(files, on_read))


def _reporting(files: list[File], on_read: OnRead | None) -> Iterator[File]:
    if on_read is None:
        yield from files
        return
    total = None if any(file.size is None for file in files) else sum(file.size or 0 for file in files)
    done = 0
    for file in files:
        yield replace(file, on_read=lambda position: on_read(done + position, total))  # noqa: B023
        done += file.size or 0
        on_read(done, total)


def _read_file(file: File, field: str | None, unit: Unit | None) -> Iterator[Row | list[str]]:
    if file.ending in (*PARQUET, *ARROW):
        return read_arrow(file, field)
    if file.ending in SPREADSHEETS:
        return read_spreadsheet(file, field)
    if file.ending in JSON or (field and file.ending != ".txt"):
        return read_json(file.blocks(), file.label, field)
    return _read_text(file, field, unit)


def _read_text(file: File, field: str | None, unit: Unit | None) -> Iterator[Row | list[str]]:
    """JSON Lines also comes through pipes, and as .txt. Read as prose, all its fields would be text."""
    blocks = file.blocks()
    start = next(blocks)
    blocks = chain([start], blocks)
    if not (fields := json_fields(start)):
        if field:
            warnings.warn(f'the field "{field}" is not used for a .txt file of plain text', stacklevel=2)
        yield from read_prose(blocks, file.label, unit)
    elif field:
        yield from read_json(blocks, file.label, field)
    else:
        raise ValueError(f"{file.label} holds rows of JSON; name one of {fields!s:.400} as the field")
