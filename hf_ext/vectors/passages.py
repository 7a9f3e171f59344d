"""The text that `distill` learns from: a sample of a corpus's passages, and spans of them for the teacher."""

import heapq
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from hf_ext.chunking.chunks import Chunk, Chunker
from hf_ext.corpus.documents import batches
from hf_ext.tokenizer.base import Tokenizer
from hf_ext.vectors.sentence_model import Role

PASSAGE_TOKENS = 128
LEAST_PASSAGES = 100
_MOST_PASSAGES = 100_000
_ONE_ASIDE_IN, _LEAST_ASIDE, _MOST_ASIDE = 20, 20, 500
# The most tokens in a span. Short ones stand in for queries, and long ones for documents.
_SPANS: tuple[tuple[int, Role], ...] = ((32, "document"), (16, "query"), (96, "document"))
_PASSAGES_IN_A_ROUND = 48


class Sample(NamedTuple):
    training: list[str]
    aside: list[str]
    is_of_whole_corpus: bool


def sample_passages(tokenizer: Tokenizer, documents: Iterable[str], has_time: Callable[[], bool]) -> Sample:
    """Distinct passages, drawn and shuffled by their hashes, so the order of reading does not matter."""
    chunker, held, is_whole = Chunker(tokenizer, PASSAGE_TOKENS), set[str](), True
    for batch in batches(documents):
        if len(held) >= _MOST_PASSAGES and not has_time():
            is_whole = False
            break
        held.update(chunk.text.strip() for document in batch for chunk in chunker(document))
        if len(held) > 2 * _MOST_PASSAGES:
            held = set(_drawn(held))
    passages = _drawn(held - {""})
    if len(passages) < LEAST_PASSAGES:
        raise ValueError(
            f"too little text: the corpus has {len(passages)} different passages (paragraphs or rows, cut to "
            f"{PASSAGE_TOKENS} tokens), and distilling needs at least {LEAST_PASSAGES}"
        )
    aside = min(max(len(passages) // _ONE_ASIDE_IN, _LEAST_ASIDE), _MOST_ASIDE)
    return Sample(passages[aside:], passages[:aside], is_whole)


def span_rounds(tokenizer: Tokenizer, passages: list[str]) -> Iterator[tuple[list[Chunk], Role]]:
    """A few new spans at a time. Every passage is cut at one size before any is cut at a second."""
    chunkers = [(Chunker(tokenizer, size), role) for size, role in _SPANS]
    seen: set[tuple[str, Role]] = set()
    for sweep in range(len(chunkers)):
        waiting, turn = iter(passages), sweep
        while some := list(islice(waiting, _PASSAGES_IN_A_ROUND)):
            chunker, role = chunkers[turn % len(chunkers)]
            spans = {(span.text, role): span for passage in some for span in chunker(passage)}
            if new := [span for key, span in spans.items() if key not in seen]:
                yield new, role
            seen.update(spans)
            turn += 1


def _drawn(passages: set[str]) -> list[str]:
    return heapq.nsmallest(_MOST_PASSAGES, passages, key=lambda text: (zlib.crc32(text.encode()), text))
