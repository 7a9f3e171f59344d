"""Cuts a corpus into chunks, sets some aside for the report, and turns the others into one stream of ids."""

from __future__ import annotations

import weakref
from array import array
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from itertools import cycle
from tempfile import SpooledTemporaryFile
from typing import Any, TypeVar

import torch
from transformers import PreTrainedTokenizerBase

from hf_ext.corpus.rows import Chat, contents
from hf_ext.embedding.growth import old_pieces

T = TypeVar("T")

CHUNK_BYTES = 1024
_PASSAGE_BYTES = 256
_SET_ASIDE_CHUNKS = 10
_SCORED_CHUNKS = 16
STREAM_CHUNKS = 32_000
_NOTED = 10_000
_BYTES_IN_MEMORY = 1 << 24
_REQUESTS = (
    'Repeat this exactly: "{}"',
    'What is this about? Be brief. "{}"',
    'Which names are in this text? "{}"',
    'Ask one question about this: "{}"',
)


class Chunks(Sequence[str]):
    """Texts in a temporary file: extending goes over its corpus several times, and that may be a pipe."""

    def __init__(self, texts: Iterable[bytes]) -> None:
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._bounds = array("q", [0])
        for text in texts:
            self._bounds.append(self._bounds[-1] + self._file.write(text))

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, index: Any) -> Any:
        at = range(len(self))[index]
        if isinstance(at, range):
            return [self[one] for one in at]
        self._file.seek(self._bounds[at])
        return self._file.read(self._bounds[at + 1] - self._bounds[at]).decode()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)


def chunked(documents: Iterable[str]) -> Chunks:
    """Pack whole lines into chunks of up to 1,024 bytes. A longer line is cut, at a space if it has one."""
    return Chunks(_packed(documents))


def _packed(documents: Iterable[str]) -> Iterator[bytes]:
    open_chunk = b""
    for document in documents:
        for line in document.removesuffix("\n").encode().split(b"\n") if document else ():
            for part in _short_parts(line + b"\n"):
                if len(open_chunk) + len(part) > CHUNK_BYTES:
                    yield open_chunk
                    open_chunk = b""
                open_chunk += part
    if open_chunk:
        yield open_chunk


def set_aside(chunks: Sequence[str]) -> tuple[Chunks, list[str]]:
    """Split into chunks to learn from, and a few from all over the corpus that only the report sees."""
    if len(chunks) < 2:
        size = sum(len(chunk.encode()) for chunk in chunks)
        raise ValueError(
            f"the corpus is too small: it has {size} bytes, and extending needs megabytes of text"
        )
    count = min(_SET_ASIDE_CHUNKS, len(chunks) // 20 + 1)
    aside = {(2 * index + 1) * len(chunks) // (2 * count) for index in range(count)}
    learned = Chunks(chunk.encode() for index, chunk in enumerate(chunks) if index not in aside)
    return learned, [chunks[index] for index in sorted(aside)]


def for_scoring(documents: Iterable[str]) -> list[str]:
    """A few chunks from all over a text."""
    chunks = chunked(documents)
    if not any(chunk.strip() for chunk in chunks):
        raise ValueError("the text to score (eval) is empty")
    return spread(chunks, _SCORED_CHUNKS)


def spread(items: Sequence[T], count: int) -> list[T]:
    """At most `count` of them, from all over."""
    return list(items[:: max(len(items) - 1, 0) // count + 1])


def whole(chat: Chat) -> list[Chat]:
    """For `read_corpus`, which names the row of a chat whose contents are refused."""
    contents(chat)
    return [chat]


def noting(items: Iterable[str | Chat], noted: list[str | Chat]) -> Iterator[str]:
    """The texts of documents and chats, for a reader that comes once. The first of them are also `noted`."""
    for item in items:
        if len(noted) < _NOTED:
            noted.append(item)
        yield from said(item)


def said(item: str | Chat) -> list[str]:
    """A document itself, or what each message of a chat says."""
    return [item] if isinstance(item, str) else contents(item)


def token_stream(tokenizer: PreTrainedTokenizerBase, chunks: Sequence[str]) -> torch.Tensor:
    """The ids of the chunks, end to end. Of a very large corpus, 32 MB from all over it."""
    sampled = spread(chunks, STREAM_CHUNKS)
    batches = (encode(tokenizer, sampled[at : at + 1000]) for at in range(0, len(sampled), 1000))
    return torch.cat([torch.tensor([token for ids in batch for token in ids]).long() for batch in batches])


def spellings(tokenizer: PreTrainedTokenizerBase, first_new_id: int) -> list[list[int]]:
    """The old pieces of each new token. A new byte has none, so it stands for itself."""
    return [ids or [token] for token, ids in enumerate(old_pieces(tokenizer, first_new_id), first_new_id)]


def encode(
    tokenizer: PreTrainedTokenizerBase, texts: Sequence[str], wrapped: bool = False
) -> list[list[int]]:
    """For counting and measuring, so a byte that has no token is passed over."""
    return tokenizer(list(texts), add_special_tokens=wrapped, verbose=False, missing_bytes="ignore")[
        "input_ids"
    ]


def english() -> list[str]:
    """A few paragraphs of English for the report. Nothing is learned from them."""
    return list(chunked([files("hf_ext.refit").joinpath("english.txt").read_text(encoding="utf-8")]))


def asking_about(quotes: Iterable[str]) -> list[list[dict[str, str]]]:
    """A short chat for each, for a model to answer."""
    return [[{"role": "user", "content": ask.format(quote)}] for ask, quote in zip(cycle(_REQUESTS), quotes)]


def passages(chunks: Iterable[str]) -> list[str]:
    """Lines, in parts about as long as a sentence, which is what an encoder is mostly given."""
    lines = (line.encode() for chunk in chunks for line in chunk.splitlines())
    return [
        text
        for line in lines
        for part in _short_parts(line, _PASSAGE_BYTES)
        if (text := part.decode().strip())
    ]


def _short_parts(line: bytes, size: int = CHUNK_BYTES) -> Iterator[bytes]:
    start = 0
    while len(line) - start > size:
        end = line.rfind(b" ", start + 1, start + size + 1)
        if end < 0:
            end = start + size
            while line[end] & 0xC0 == 0x80:  # inside a character
                end -= 1
        yield line[start:end]
        start = end
    yield line[start:]
