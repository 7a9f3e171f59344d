"""Encoding a corpus to shards that numpy can memory-map, in bounded memory."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hf_ext.corpus import batches
from hf_ext.engine.engine import Engine, FlatIds
from hf_ext.engine.options import EncodeOptions

MANIFEST = "shards.json"
SHARD_TOKENS = 1 << 24
_BATCH_CHARACTERS = 1 << 22


def write_shards(
    engine: Engine,
    documents: Iterable[str],
    folder: Path,
    options: EncodeOptions,
    shard_tokens: int = SHARD_TOKENS,
    end_id: int | None = None,
) -> dict[str, Any]:
    """Fills an empty folder, and returns the manifest, which is written last. A failure empties it again.

    Document i of a shard is `ids[bounds[i] : bounds[i + 1]]`, followed there by `end_id` if one is given.
    A shard ends with the document that takes it to `shard_tokens`.
    """
    largest_id = max([*engine.vocabulary.tokens, *(token["id"] for token in engine.added.values())])
    dtype = np.dtype(np.uint16 if largest_id < 1 << 16 else np.uint32)
    parts = (engine.encode_flat(batch, options) for batch in batches(documents, _BATCH_CHARACTERS))
    shards: list[dict[str, Any]] = []
    try:
        for ids, bounds in _regroup((_ended(part, end_id) for part in parts), shard_tokens, dtype):
            names = {kind: f"{len(shards):05}.{kind}.npy" for kind in ("ids", "bounds")}
            shards.append(names | {"documents": len(bounds) - 1, "tokens": len(ids)})
            np.save(folder / names["ids"], ids)
            np.save(folder / names["bounds"], bounds)
        if not shards:
            raise ValueError("the corpus is empty")
    except BaseException:
        for name in (shard[kind] for shard in shards for kind in ("ids", "bounds")):
            (folder / name).unlink(missing_ok=True)
        raise
    totals = {key: sum(shard[key] for shard in shards) for key in ("documents", "tokens")}
    manifest = {"version": 1, "dtype": dtype.name, **totals, "shards": shards}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
    return manifest


def _ended(part: FlatIds, end_id: int | None) -> FlatIds:
    if end_id is None:
        return part
    return FlatIds(np.insert(part.ids, part.bounds[1:], end_id), part.bounds + np.arange(len(part.bounds)))


def _regroup(parts: Iterable[FlatIds], size: int, dtype: np.dtype[Any]) -> Iterator[tuple[Any, Any]]:
    held_ids: list[Any] = []
    held_ends: list[Any] = []
    held = 0
    for ids, bounds in parts:
        while len(bounds) > 1:
            last = min(int(np.searchsorted(bounds, bounds[0] + size - held)), len(bounds) - 1)
            held_ids.append(ids[bounds[0] : bounds[last]].astype(dtype))
            held_ends.append(bounds[1 : last + 1] - bounds[0] + held)
            held += len(held_ids[-1])
            bounds = bounds[last:]
            if held >= size:
                yield np.concatenate(held_ids), np.concatenate([[0], *held_ends])
                held_ids, held_ends, held = [], [], 0
    if held_ids:
        yield np.concatenate(held_ids), np.concatenate([[0], *held_ends])
