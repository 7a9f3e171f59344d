"""Encoding texts that already start with the token which the post-processor would put before them."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from tokenizers import Encoding

from hf_ext.engine.engine import Engine, FlatIds
from hf_ext.engine.options import Columns, EncodeOptions
from hf_ext.spec.wrapping import Wrapping

_WITHOUT: WeakKeyDictionary[Engine, Engine] = WeakKeyDictionary()


def rows_starting_with(token: str, rows: Sequence[Any], options: EncodeOptions) -> list[int]:
    if options.pairs:
        rows = [row[0] if isinstance(row, list | tuple) else row for row in rows]
    return [at for at, row in enumerate(rows) if type(row) is str and row.startswith(token)]


def without_opening(engine: Engine) -> Engine:
    """The engine that puts one token fewer before a text. The second text of a pair keeps its own."""
    if engine not in _WITHOUT:
        wrapping = Wrapping.of(engine.spec)
        for text in wrapping.texts[:2]:
            del text.before[:1]
        _WITHOUT[engine] = engine.with_stages(wrapping.written_to(engine.spec))
    return _WITHOUT[engine]


def encode(
    engine: Engine, rows: Sequence[Any], opened: list[int], options: EncodeOptions
) -> tuple[Columns, list[Encoding]]:
    """Like `Engine.encode`, for a batch in which only the `opened` rows have the token."""
    engine.check(rows, options)
    engines, unpadded = dict.fromkeys(opened, without_opening(engine)), options._replace(padding=None)
    encodings = [engines.get(at, engine).encodings((row,), unpadded)[0] for at, row in enumerate(rows)]
    if padding := options.padding:
        width = padding.width(max(map(len, encodings)))
        fills = {name: getattr(padding, name) for name in ("direction", "pad_id", "pad_type_id", "pad_token")}
        for encoding in encodings:
            encoding.pad(width, **fills)
    return engine.as_columns(encodings, options)


def flat_without(flat: FlatIds, opened: list[int]) -> FlatIds:
    """Without the first id of each of the `opened` rows."""
    if not opened:
        return flat
    removed_before = np.searchsorted(opened, np.arange(len(flat.bounds)))
    return FlatIds(np.delete(flat.ids, flat.bounds[opened]), flat.bounds - removed_before)
