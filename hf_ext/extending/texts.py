"""Cuts a corpus into chunks, sets some aside for the report, and turns the others into one stream of ids."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files

import torch
from transformers import PreTrainedTokenizerBase

CHUNK_BYTES = 1024
_SET_ASIDE_CHUNKS = 10
_STREAM_CHUNKS = 32_000


def chunked(documents: Iterable[str]) -> list[str]:
    """Pack whole lines into chunks of up to 1,024 bytes. A longer line is cut, at a space if it has one."""
    chunks: list[str] = []
    open_chunk = b""
    for document in documents:
        for line in document.removesuffix("\n").encode().split(b"\n") if document else ():
            for part in _short_parts(line + b"\n"):
                if len(open_chunk) + len(part) > CHUNK_BYTES:
                    chunks.append(open_chunk.decode())
                    open_chunk = b""
                open_chunk += part
    return [*chunks, open_chunk.decode()] if open_chunk else chunks


def set_aside(chunks: Sequence[str]) -> tuple[list[str], list[str]]:
    """Split into chunks to learn from, and a few from all over the corpus that only the report sees."""
    if len(chunks) < 2:
        size = sum(len(chunk.encode()) for chunk in chunks)
        raise ValueError(
            f"the corpus is too small: it has {size} bytes, and extending needs megabytes of text"
        )
    count = min(_SET_ASIDE_CHUNKS, len(chunks) // 20 + 1)
    aside = {(2 * index + 1) * len(chunks) // (2 * count) for index in range(count)}
    learned = [chunk for index, chunk in enumerate(chunks) if index not in aside]
    return learned, [chunks[index] for index in sorted(aside)]


def token_stream(tokenizer: PreTrainedTokenizerBase, chunks: Sequence[str]) -> torch.Tensor:
    """The ids of the chunks, end to end. Of a very large corpus, 32 MB from all over it."""
    sampled = chunks[:: (len(chunks) - 1) // _STREAM_CHUNKS + 1]
    batches = (encode(tokenizer, sampled[at : at + 1000]) for at in range(0, len(sampled), 1000))
    return torch.cat([torch.tensor([token for ids in batch for token in ids]).long() for batch in batches])


def encode(tokenizer: PreTrainedTokenizerBase, texts: Sequence[str]) -> list[list[int]]:
    ids: list[list[int]] = tokenizer(list(texts), add_special_tokens=False, verbose=False)["input_ids"]
    return ids


def english() -> list[str]:
    """A few paragraphs of English for the report. Nothing is learned from them."""
    return chunked([files("hf_ext.extending").joinpath("english.txt").read_text(encoding="utf-8")])


def _short_parts(line: bytes) -> Iterator[bytes]:
    start = 0
    while len(line) - start > CHUNK_BYTES:
        end = line.rfind(b" ", start + 1, start + CHUNK_BYTES + 1)
        if end < 0:
            end = start + CHUNK_BYTES
            while line[end] & 0xC0 == 0x80:  # inside a character
                end -= 1
        yield line[start:end]
        start = end
    yield line[start:]
