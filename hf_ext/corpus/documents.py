"""Files, folders, stdin, iterables or a Dataset, streamed as documents."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

from hf_ext.corpus.files import OPENERS, STDIN, files_in, first_surrogate, label_of, read_blocks

Source: TypeAlias = str | os.PathLike[str] | Iterable[Any]
Unit: TypeAlias = Literal["paragraph", "line", "file"]

LONGEST_PARAGRAPH = 1 << 20  # characters; a longer one is cut, so that any file streams
_BATCH = 1 << 18
_JSON_LINES = (".jsonl", ".ndjson", ".json")
_FILE_ENDINGS = (".txt", *_JSON_LINES, *OPENERS)
# A line of only spaces is blank too. Its line end is left to the next match, which may be in the next block.
_SEPARATORS = {"paragraph": re.compile(r"\n[ \t]*(?=\n)"), "line": re.compile(r"\n(?:[ \t]*(?=\n))?")}


def read_documents(
    source: Source,
    field: str | None = None,
    *,
    unit: Unit = "paragraph",
    on_read: Callable[[int, int | None], None] | None = None,
) -> Iterator[str]:
    """`read_documents(["a.txt", "b.jsonl.gz"])`, `read_documents(dataset)`, `read_documents(texts)`.

    A text file is cut into `unit`s; a JSON line or a Dataset row gives its `field`, by default "text".
    `on_read` gets the bytes read so far and their total, if known. Missing files are reported at once.
    """
    if unit not in get_args(Unit):
        raise ValueError(f"unit is {unit!r}, not one of {', '.join(get_args(Unit))}")
    if isinstance(source, str | os.PathLike):
        source = [Path(source)]
    if isinstance(source, Mapping | bytes) or not isinstance(source, Iterable):
        hint = ', such as dataset["train"]' if isinstance(source, Mapping) else ""
        raise TypeError(f"a corpus is file names, texts or one Dataset{hint}; got {type(source).__name__}")
    if isinstance(source, list | tuple) and _names_files(source):
        return _read_files([file for name in source for file in files_in(Path(name))], field, unit, on_read)
    return _read_items(source, field, unit)


def batches(documents: Iterable[str], size: int = _BATCH) -> Iterator[tuple[str, ...]]:
    """Documents in groups of about `size` characters."""
    batch: list[str] = []
    held = 0
    for document in documents:
        batch.append(document)
        held += len(document) + 1
        if held >= size:
            yield tuple(batch)
            batch, held = [], 0
    if batch:
        yield tuple(batch)


def check_text(text: object, where: str) -> str:
    """Returns `text`, if it is a str that UTF-8 can hold."""
    if not isinstance(text, str):
        raise TypeError(f"{where}: expected a str, got {type(text).__name__}")
    if (at := first_surrogate(text)) is not None:
        raise ValueError(
            f"{where}: character {at} is a lone surrogate (U+{ord(text[at]):04X}), which is not text; "
            "it usually comes from bytes decoded with the wrong encoding"
        )
    return text


def _could_name_a_file(item: object) -> bool:
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    if item == STDIN or os.path.exists(item):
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


def _read_items(items: Iterable[Any], field: str | None, unit: Unit) -> Iterator[str]:
    for number, item in enumerate(items):
        if isinstance(item, os.PathLike):
            yield from read_documents(item, field, unit=unit)
        elif isinstance(item, list | tuple):
            yield from (check_text(text, f"batch {number}") for text in item)
        else:
            where = f"document {number}"
            yield _field_of(item, field, where) if isinstance(item, Mapping) else check_text(item, where)


def _field_of(record: object, field: str | None, where: str) -> str:
    name = field or "text"
    if not isinstance(record, Mapping):
        raise ValueError(f'{where}: expected an object with a "{name}" field, got {type(record).__name__}')
    if name not in record:
        raise ValueError(f'{where}: no "{name}" field; name one of {list(record)} as the field')
    return check_text(record[name], f'{where}, field "{name}"')


def _read_files(
    files: list[Path], field: str | None, unit: Unit, on_read: Callable[[int, int | None], None] | None
) -> Iterator[str]:
    total = sum(file.stat().st_size for file in files) if all(map(Path.is_file, files)) else None
    done = 0

    def blocks(file: Path) -> Iterator[str]:
        nonlocal done
        for block, size in read_blocks(file):
            done += size
            if on_read:
                on_read(done, total)
            yield block

    for file in files:
        suffix = (file.with_suffix("") if file.suffix.lower() in OPENERS else file).suffix.lower()
        if suffix in _JSON_LINES or (field and suffix != ".txt"):
            yield from _records(blocks(file), field, label_of(file))
        elif unit == "file":
            yield "".join(blocks(file))
        else:
            yield from _cut(blocks(file), _SEPARATORS[unit])


def _cut(blocks: Iterable[str], separator: re.Pattern[str]) -> Iterator[str]:
    rest = "\n"
    for block in blocks:
        *whole, rest = separator.split(rest + block)
        if len(rest) > LONGEST_PARAGRAPH:
            at = next((at for at in (rest.rfind("\n"), rest.rfind(" ")) if at > 0), len(rest))
            whole.append(rest[:at])
            rest = rest[at:]
        yield from filter(None, (text.strip("\n") for text in whole))
    if rest := rest.strip("\n"):
        yield rest


def _lines(blocks: Iterable[str]) -> Iterator[str]:
    pieces: list[str] = []
    for block in blocks:
        *ends, start = block.split("\n")
        for end in ends:
            yield "".join([*pieces, end])
            pieces = []
        pieces.append(start)
    yield "".join(pieces)


def _records(blocks: Iterable[str], field: str | None, label: str) -> Iterator[str]:
    """JSON Lines, or one JSON array, which has to be read whole."""
    lines = enumerate(_lines(blocks), 1)
    for count, (number, line) in enumerate((n, text) for n, text in lines if text and not text.isspace()):
        if count == 0 and line.lstrip().startswith("["):
            array = _parse("\n".join([line, *(text for _, text in lines)]), label, number)
            yield from (_field_of(record, field, f"{label}, item {n}") for n, record in enumerate(array, 1))
        else:
            yield _field_of(_parse(line, label, number), field, f"{label}, line {number}")


def _parse(text: str, label: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{label}, line {first_line + getattr(error, 'lineno', 1) - 1}: not valid JSON "
            f"({getattr(error, 'msg', error)}); expected one object a line, or one array of objects"
        ) from None
