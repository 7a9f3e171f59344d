"""The rows of Parquet and Arrow files, a batch at a time. Of Parquet, only the needed columns are read."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from typing import IO, Any

from hf_ext.corpus.chats import CHAT_COLUMNS, CHAT_FIELDS, chat_column
from hf_ext.corpus.files import PARQUET, File
from hf_ext.corpus.rows import TEXT, Row, no_such_field, with_text_from

_BATCH_BYTES, _BATCH_ROWS = 1 << 20, 2048
_BUFFER = 1 << 22  # without one, a column of a row group is read whole, and a file may be one group
_ARROW_FILE = b"ARROW1"  # the format of `datasets` is a stream, which has no such start


def check_pyarrow(file: File) -> None:
    if not find_spec("pyarrow"):
        raise OSError(f'{file.label}: Parquet and Arrow files need pyarrow; pip install "hf-ext[parquet]"')


def read_arrow(file: File, field: str | None) -> Iterator[Row | list[str]]:
    """Rows, or the texts of a whole batch where all are sound."""
    with file.opened() as (stream, report):
        schema, read = (_open_parquet if file.ending in PARQUET else _open_arrow)(stream)
        paths = dict(_leaves(schema))
        name = field or (TEXT not in paths and chat_column(dict.fromkeys(schema.names))) or TEXT
        if sole := not field and name not in paths and len(paths) == 1 and _is_text(*paths.values()):
            (name,) = paths
        wanted = [path for path in paths if path == name or name.startswith(f"{path}.")]
        if wanted:
            beside = CHAT_FIELDS if field else (*CHAT_COLUMNS, *CHAT_FIELDS)
            if not field or not _is_text(paths[wanted[0]]):
                wanted += [column for column in beside if column in schema.names and column != name]
            number = 1
            for batch in read(wanted):
                report()
                rows = _rows(batch, name if field or sole else TEXT, file.label, number)
                yield from with_text_from(name, rows) if sole else rows
                number += batch.num_rows
    if not wanted:
        raise no_such_field(file.label, name, list(paths))


def _open_parquet(stream: IO[bytes]) -> tuple[Any, Any]:
    from pyarrow import parquet

    reader = parquet.ParquetFile(stream, buffer_size=_BUFFER, pre_buffer=False)

    def read(columns: list[str]) -> Iterator[Any]:
        for index in range(reader.num_row_groups):
            group = reader.metadata.row_group(index)
            rows = _rows_at_once(group.num_rows, group.total_byte_size)
            yield from reader.iter_batches(rows, [index], columns, use_threads=False)

    return reader.schema_arrow, read


def _open_arrow(stream: IO[bytes]) -> tuple[Any, Any]:
    from pyarrow import ipc

    is_file = stream.read(len(_ARROW_FILE)) == _ARROW_FILE
    stream.seek(0)
    reader = ipc.open_file(stream) if is_file else ipc.open_stream(stream)

    def read(columns: list[str]) -> Iterator[Any]:
        tops = [
            top for top in reader.schema.names if any(f"{name}.".startswith(f"{top}.") for name in columns)
        ]
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
            batch = batch.select(tops)
            rows = _rows_at_once(batch.num_rows, batch.nbytes)
            yield from (batch.slice(start, rows) for start in range(0, batch.num_rows, rows))

    return reader.schema, read


def _rows_at_once(rows: int, size: int) -> int:
    return min(_BATCH_ROWS, rows * _BATCH_BYTES // (size + 1) + 1)


def _rows(batch: Any, name: str, label: str, first: int) -> Iterator[Row | list[str]]:
    import pyarrow

    flat = _flattened(pyarrow.Table.from_batches([batch]))
    if name in flat.column_names and _is_text((column := flat.column(name)).type) and not column.null_count:
        with suppress(UnicodeDecodeError):
            yield column.to_pylist()
            return
    yield from ((f"{label}, row {number}", record) for number, record in _records(batch, label, first))


def _records(batch: Any, label: str, first: int) -> Iterable[tuple[int, Any]]:
    """Numbered. A batch that cannot be converted is taken row by row, to find those at fault."""
    import pyarrow

    try:
        records = batch.to_pylist(maps_as_pydicts="lossy")
        if "arrow.json" in str(row_type := pyarrow.struct(list(batch.schema))):
            records = [_with_json_parsed(record, row_type) for record in records]
    except ValueError as error:
        if batch.num_rows == 1:
            return [(first, ValueError(f"{label}, row {first}: cannot be read ({error})"))]
        return [
            row for at in range(batch.num_rows) for row in _records(batch.slice(at, 1), label, first + at)
        ]
    return enumerate(records, first)


def _leaves(fields: Any) -> Iterator[tuple[str, Any]]:
    """The names and types of the columns of `_flattened`."""
    for field in fields:
        inner = field.flatten()
        yield from [(field.name, field.type)] if inner == [field] else _leaves(inner)


def _flattened(table: Any) -> Any:
    """With a column such as "page.text" for each field of a struct."""
    while (flat := table.flatten()).column_names != table.column_names:
        table = flat
    return table


def _is_text(kind: Any) -> bool:
    return str(kind) in ("string", "large_string", "string_view")


def _with_json_parsed(value: Any, kind: Any) -> Any:
    """`datasets` stores values of mixed types, such as messages with and without tool calls, as JSON."""
    if isinstance(value, str) and getattr(kind, "extension_name", None) == "arrow.json":
        return json.loads(value)
    if isinstance(value, list):
        return [_with_json_parsed(item, kind.value_type) for item in value]
    if isinstance(value, dict) and hasattr(kind, "fields"):
        return {field.name: _with_json_parsed(value[field.name], field.type) for field in kind.fields}
    return value
