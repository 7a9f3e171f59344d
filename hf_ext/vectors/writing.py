"""Streams vectors into a file that numpy can memory-map, with a line of JSON for each."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from hf_ext.core.pool.pooling import Vectors
from hf_ext.storage.staging import publish, staged

VECTORS_FILE, CHUNKS_FILE, MANIFEST = "vectors.npy", "chunks.jsonl", "vectors.json"
FORMAT = 1


class Batch(NamedTuple):
    vectors: Vectors
    lines: bytes  # one for each vector


def write_vectors(folder: Path, batches: Iterable[Batch], settings: dict[str, Any]) -> dict[str, Any]:
    """Returns the manifest. Nothing appears in the folder until all is written, and the vectors come last."""
    with staged(folder) as stage:
        count = width = 0
        with (stage / VECTORS_FILE).open("wb") as matrix, (stage / CHUNKS_FILE).open("wb") as chunks:
            for vectors, lines in batches:
                if not count:
                    _write_header(matrix, 0, width := vectors.shape[1])
                matrix.write(np.ascontiguousarray(vectors, "<f4").data)
                chunks.write(lines)
                count += len(vectors)
            if not count:
                raise ValueError("the corpus has no text")
            matrix.seek(0)
            _write_header(matrix, count, width)
        manifest = settings | {"version": FORMAT, "chunks": count, "dim": width}
        (stage / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
        publish(stage, VECTORS_FILE)
    return manifest


def _write_header(file: BinaryIO, count: int, width: int) -> None:
    """numpy pads a header so that the number of rows can grow in place."""
    np.lib.format.write_array_header_1_0(
        file, {"descr": "<f4", "fortran_order": False, "shape": (count, width)}
    )
