"""Streaming a corpus as chunks, each with its place."""

from collections.abc import Iterator
from typing import Any

from hf_ext.chunking.chunks import Chunker
from hf_ext.corpus.documents import OnRead, Source, read_located


def chunk_corpus(
    chunker: Chunker, source: Source, field: str | None = None, *, on_read: OnRead | None = None
) -> Iterator[dict[str, Any]]:
    """The lines that `hf-ext chunk` prints. A missing file is reported before any of them."""
    return (
        {"file": file, "row": row, "start": start, "end": end, "tokens": tokens, "text": text}
        for file, row, document in read_located(source, field, on_read=on_read)
        for text, start, end, tokens in chunker(document, f"{file}, row {row}" if file else f"row {row}")
    )
