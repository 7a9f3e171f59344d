"""Streaming a corpus as chunks, each with its place."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import Any

from hf_ext.chunking.chunks import Chunker
from hf_ext.corpus.documents import Located, OnRead, Source, read_located

WINDOW = 1 << 23  # characters of a text file that are chunked at once
_UNSETTLED = 3  # a window's last chunks, which the text after it could change
# Controls that a terminal obeys, line breaks that some readers split at, and the bytes of a bad file name.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_encode = json.JSONEncoder(ensure_ascii=False).encode


def chunk_corpus(
    chunker: Chunker, source: Source, field: str | None = None, *, on_read: OnRead | None = None
) -> Iterator[dict[str, Any]]:
    """The lines that `hf-ext chunk` prints. A missing file is reported at once."""
    return _records(chunker, read_located(source, field, on_read=on_read))


def json_line(record: dict[str, Any]) -> str:
    """With its line end. Letters of every script stay readable."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", _encode(record)) + "\n"


def _records(chunker: Chunker, blocks: Iterable[Located]) -> Iterator[dict[str, Any]]:
    held: list[str] = []
    shift = added = 0  # where `held` starts in its document, and its characters since the last window
    for (file, row, _, block), following in pairwise(chain(blocks, [Located(None, 0, True, "")])):
        held.append(block)
        added += len(block)
        if not following.is_first and added < max(WINDOW, len(held[0])):
            continue
        window = "".join(held)
        where = (f"{file}, " if file else "") + f"row {row}" + (f", past character {shift}" if shift else "")
        chunks = chunker(window, where)
        settled = len(chunks) if following.is_first else max(len(chunks) - _UNSETTLED, 0)
        for text, start, end, tokens in chunks[:settled]:
            start, end = shift + start, shift + end
            yield {"file": file, "row": row, "start": start, "end": end, "tokens": tokens, "text": text}
        done = chunks[settled].start if settled < len(chunks) else len(window)
        held, shift, added = ([], 0, 0) if following.is_first else ([window[done:]], shift + done, 0)
