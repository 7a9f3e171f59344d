"""A datatrove step that spreads `hf-ext embed` over machines."""

import json
import os
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from datatrove.data import Document

from hf_ext.shards.datatrove import PartWriter, finished_parts
from hf_ext.storage.downloading import find
from hf_ext.vectors.writing import CHUNKS_FILE, MANIFEST, VECTORS_FILE, Batch, write_vectors

_ROWS_AT_ONCE = 4096


class EmbedChunks(PartWriter):
    """`EmbedChunks("vectors", "fast")`, then `merge_vectors("vectors")`. Options are those of `hf-ext embed`.

    A chunk's place is its document's `id`, and the file that the reader names.
    """

    name = "Embed chunks"

    def __init__(
        self,
        output_folder: str | os.PathLike[str],
        model: str | os.PathLike[str],
        *,
        max_tokens: int | None = None,
        overlap: int = 0,
        prefix: str | None = None,
        revision: str | None = None,
    ) -> None:
        super().__init__(output_folder)
        self.model, self.revision = os.fspath(model), revision
        self.max_tokens, self.overlap, self.prefix = max_tokens, overlap, prefix

    def _write(self, documents: Iterator[Document], folder: Path) -> None:
        from hf_ext.vectors.embedder import Embedder  # only the tasks need torch

        place = find(self.model, revision=self.revision)
        embedder = Embedder(place, self.max_tokens, self.overlap, self.prefix)
        chunks = (
            {"file": document.metadata.get("file_path"), "id": document.id}
            | {"start": start, "end": end, "tokens": tokens, "text": text}
            for document in documents
            for text, start, end, tokens in embedder.chunker(document.text, f"document {document.id}")
        )
        # With more tasks than files, some get no document, and their parts stay empty.
        if (first := next(chunks, None)) is not None:
            write_vectors(folder, embedder.embed(chain([first], chunks)), embedder.settings)


def merge_vectors(folder: str | os.PathLike[str]) -> dict[str, Any]:
    """Copies the tasks' parts into the three files that `hf-ext embed` writes, and returns the manifest."""
    parts = [part for part in finished_parts(Path(folder)) if (part / VECTORS_FILE).exists()]
    if not parts:
        raise ValueError(f"{folder}: no task embedded any text")
    first, *others = (json.loads((part / MANIFEST).read_bytes()) | {"chunks": 0} for part in parts)
    if differing := sorted({key for other in others for key in first if other[key] != first[key]}):
        raise ValueError(
            f"{folder}: its parts differ in {', '.join(differing)}; give each run a folder of its own"
        )
    return write_vectors(Path(folder), chain.from_iterable(map(_batches, parts)), first)


def _batches(part: Path) -> Iterable[Batch]:
    vectors = np.load(part / VECTORS_FILE, mmap_mode="r")
    with (part / CHUNKS_FILE).open("rb") as lines:
        for first in range(0, len(vectors), _ROWS_AT_ONCE):
            yield Batch(vectors[first : first + _ROWS_AT_ONCE], b"".join(islice(lines, _ROWS_AT_ONCE)))
