"""The Chunks tab: a pasted document as `hf_ext.chunk` splits it."""

from dataclasses import dataclass
from typing import NamedTuple

from hf_ext.reports.stats.work import limit_of
from hf_ext.reports.subject import Subject

LONGEST_DOCUMENT = 100_000  # characters
_DRAWN = 200  # chunks


class Card(NamedTuple):
    """A chunk, whose text is `repeated + new`."""

    repeated: str  # the overlap with the chunk before
    new: str
    start: int
    end: int
    tokens: int


@dataclass(frozen=True)
class Chunked:
    cards: list[Card]  # of the first chunks
    counts: list[int]  # of the tokens of each chunk
    max_tokens: int
    model_limit: int | None


def chunked(subject: Subject, document: str, max_tokens: int, overlap: int) -> Chunked:
    from hf_ext.chunking.chunks import chunk  # imports transformers

    if len(document) > LONGEST_DOCUMENT:
        raise ValueError(
            f"the document has {len(document):,} characters, and the limit here is {LONGEST_DOCUMENT:,}; "
            "for whole files, use hf-ext chunk"
        )
    chunks = chunk(subject.tokenizer(), document, max_tokens, overlap=overlap)
    cards, covered = [], 0
    for text, start, end, tokens in chunks[:_DRAWN]:
        shared = max(covered - start, 0)
        cards.append(Card(text[:shared], text[shared:], start, end, tokens))
        covered = end
    return Chunked(cards, [each.tokens for each in chunks], max_tokens, limit_of(subject))
