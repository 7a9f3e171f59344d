"""Encoding a corpus to shards that numpy can memory-map, in bounded memory."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hf_ext.corpus.documents import batches
from hf_ext.shards.chats import EncodedChat
from hf_ext.shards.encoding import DocumentEncoder
from hf_ext.storage.staging import publish, staged

MANIFEST, FORMAT = "shards.json", 1
SHARD_TOKENS = 1 << 24
_BATCH_CHARACTERS = 1 << 22


class _Part(NamedTuple):
    ids: NDArray[Any]
    bounds: NDArray[np.int64]
    mask: NDArray[np.bool_] | None  # of chats


def write_shards(
    encoder: DocumentEncoder,
    documents: Iterable[str | EncodedChat],
    folder: Path,
    shard_tokens: int = SHARD_TOKENS,
) -> dict[str, Any]:
    """Fills an empty folder, and returns the manifest. Nothing appears there until all is written.

    Document i of a shard is `ids[bounds[i] : bounds[i + 1]]`. A shard ends with the document that takes it
    to `shard_tokens`. One that holds a chat also has a mask, which is set on replies and on all of a text.
    """
    dtype = np.dtype(np.uint16 if encoder.engine.id_limit <= 1 << 16 else np.uint32)
    shards: list[dict[str, Any]] = []
    with staged(folder) as stage:
        for arrays in _regroup(_encoded(encoder, documents), shard_tokens, dtype):
            names = {kind: f"{len(shards):05}.{kind}.npy" for kind in arrays}
            shards.append(names | {"documents": len(arrays["bounds"]) - 1, "tokens": len(arrays["ids"])})
            for kind, name in names.items():
                _save(stage / name, arrays.pop(kind))
        if not shards:
            raise ValueError("the corpus is empty")
        return publish_manifest(stage, dtype.name, shards)


def publish_manifest(stage: Path, dtype: str, shards: list[dict[str, Any]]) -> dict[str, Any]:
    """Moves what is in the stage into its folder, and last a manifest of these shards."""
    totals = {key: sum(shard[key] for shard in shards) for key in ("documents", "tokens")}
    manifest = {"version": FORMAT, "dtype": dtype, **totals, "shards": shards}
    (stage / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
    publish(stage, MANIFEST)
    return manifest


def _save(path: Path, array: NDArray[Any]) -> None:
    """`np.save` writes through C's buffers, and does not notice if the disk fills in the last of them."""
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
        file.write(array.data)


def _encoded(encoder: DocumentEncoder, documents: Iterable[str | EncodedChat]) -> Iterator[_Part]:
    for batch in batches(documents, _BATCH_CHARACTERS):
        for kind, group in groupby(batch, type):
            same: tuple[Any, ...] = tuple(group)
            if kind is EncodedChat:
                ids = np.fromiter(chain.from_iterable(chat.ids for chat in same), np.uint32)
                mask = np.fromiter(chain.from_iterable(chat.mask for chat in same), np.bool_)
                yield _Part(ids, np.cumsum([0, *map(len, same)], dtype=np.int64), mask)
            else:
                yield _Part(*encoder.encode(same), None)


def _regroup(parts: Iterable[_Part], size: int, dtype: np.dtype[Any]) -> Iterator[dict[str, NDArray[Any]]]:
    """The arrays of each shard."""
    pieces: list[_Part] = []
    held = 0
    for ids, bounds, mask in parts:
        while len(bounds) > 1:
            last = min(int(np.searchsorted(bounds, bounds[0] + size - held)), len(bounds) - 1)
            taken, ends = slice(bounds[0], bounds[last]), bounds[1 : last + 1] - bounds[0] + held
            pieces.append(_Part(ids[taken].astype(dtype), ends, None if mask is None else mask[taken]))
            held, bounds = int(ends[-1]), bounds[last:]
            if held >= size:
                yield _joined(pieces)
                pieces, held = [], 0
    if pieces:
        yield _joined(pieces)


def _joined(pieces: list[_Part]) -> dict[str, NDArray[Any]]:
    ids, ends, masks = zip(*pieces, strict=True)
    arrays = {"ids": np.concatenate(ids), "bounds": np.concatenate([[0], *ends])}
    if any(mask is not None for mask in masks):
        full = [np.ones(len(ids), np.bool_) if mask is None else mask for ids, _, mask in pieces]
        arrays["mask"] = np.concatenate(full)
    return arrays
