"""Encoding a corpus to shards that numpy can memory-map, in bounded memory."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hf_ext.corpus.documents import batches
from hf_ext.engine.engine import FlatIds
from hf_ext.shards.encoding import DocumentEncoder
from hf_ext.storage.staging import publish, staged

MANIFEST = "shards.json"
SHARD_TOKENS = 1 << 24
_BATCH_CHARACTERS = 1 << 22


def write_shards(
    encoder: DocumentEncoder, documents: Iterable[str], folder: Path, shard_tokens: int = SHARD_TOKENS
) -> dict[str, Any]:
    """Fills an empty folder, and returns the manifest. Nothing appears there until all is written.

    Document i of a shard is `ids[bounds[i] : bounds[i + 1]]`. A shard ends with the document that takes it
    to `shard_tokens`.
    """
    dtype = np.dtype(np.uint16 if encoder.engine.id_limit <= 1 << 16 else np.uint32)
    parts = (encoder.encode(batch, warn=True) for batch in batches(documents, _BATCH_CHARACTERS))
    shards: list[dict[str, Any]] = []
    with staged(folder) as stage:
        for ids, bounds in _regroup(parts, shard_tokens, dtype):
            names = {kind: f"{len(shards):05}.{kind}.npy" for kind in ("ids", "bounds")}
            shards.append(names | {"documents": len(bounds) - 1, "tokens": len(ids)})
            _save(stage / names["ids"], ids)
            _save(stage / names["bounds"], bounds)
        if not shards:
            raise ValueError("the corpus is empty")
        return publish_manifest(stage, dtype.name, shards)


def publish_manifest(stage: Path, dtype: str, shards: list[dict[str, Any]]) -> dict[str, Any]:
    """Moves what is in the stage into its folder, and last a manifest of these shards."""
    totals = {key: sum(shard[key] for shard in shards) for key in ("documents", "tokens")}
    manifest = {"version": 1, "dtype": dtype, **totals, "shards": shards}
    (stage / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
    publish(stage, MANIFEST)
    return manifest


def _save(path: Path, array: NDArray[Any]) -> None:
    """`np.save` writes through C's buffers, and does not notice if the disk fills in the last of them."""
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
        file.write(array.data)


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
