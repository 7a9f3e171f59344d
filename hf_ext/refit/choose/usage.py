"""One pass over a corpus: how often it uses each token and character, and some lines to set aside."""

from __future__ import annotations

import heapq
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hf_ext.corpus.documents import batches
from hf_ext.engine.engine import Engine
from hf_ext.engine.options import EncodeOptions

# For counting, so a byte that has no token is passed over.
BARE = EncodeOptions(add_special_tokens=False, missing_bytes="ignore")
_MOST_ASIDE = 500  # lines
_ONE_ASIDE_IN = 10
_LONGEST_LINE = 1000  # characters; of a longer line, the opening is set aside


@dataclass(frozen=True)
class Usage:
    """Uses by id. A line that stands alone may be tokenized otherwise than in its document."""

    in_documents: NDArray[np.int64]
    in_lines: NDArray[np.int64]
    characters: Counter[str]
    aside: dict[str, int]  # lines from all over the corpus, and how often each occurs

    def without_aside(self, engine: Engine) -> Usage:
        ids, bounds = engine.encode_flat(tuple(self.aside), BARE)
        repeats = np.repeat(np.array(list(self.aside.values())), np.diff(bounds))
        uses = np.bincount(ids, repeats, len(self.in_lines)).astype(np.int64)
        in_lines = (self.in_lines - uses).clip(0)
        # A token that only those lines use may have more uses in their documents.
        in_documents = np.where((uses > 0) & (in_lines == 0), 0, (self.in_documents - uses).clip(0))
        return replace(self, in_documents=in_documents, in_lines=in_lines, aside={})


def count_usage(engine: Engine, documents: Iterable[str]) -> Usage:
    size = engine.id_limit

    def uses(texts: Sequence[str]) -> NDArray[np.int64]:
        return np.bincount(engine.encode_flat(tuple(texts), BARE).ids, minlength=size)

    in_documents, in_lines = np.zeros((2, size), np.int64)
    characters: Counter[str] = Counter()
    sample: Counter[str] = Counter()
    for batch in batches(documents):
        lines = [line for document in batch for line in document.split("\n") if line]
        in_documents += (found := uses(batch))
        in_lines += found if tuple(lines) == batch else uses(lines)
        composed = unicodedata.normalize("NFC", "".join(batch))
        codes = np.bincount(np.frombuffer(composed.encode("utf-32-le"), np.uint32))
        characters.update({chr(code): int(codes[code]) for code in np.flatnonzero(codes)})
        sample.update(_opening(line) for line in lines if not line.isspace())
        if len(sample) > 2 * _MOST_ASIDE * _ONE_ASIDE_IN:
            sample = Counter(_drawn(sample, _MOST_ASIDE * _ONE_ASIDE_IN))
    if not sample:
        raise ValueError("the corpus is empty; give some text in each language that the model should keep")
    aside = _drawn(sample, min(_MOST_ASIDE, len(sample) // _ONE_ASIDE_IN))
    return Usage(in_documents, in_lines, characters, aside)


def _opening(line: str) -> str:
    return line if len(line) <= _LONGEST_LINE else line[:_LONGEST_LINE].strip().rsplit(" ", 1)[0]


def _drawn(lines: Counter[str], count: int) -> dict[str, int]:
    """By hash: the draw is the same in any order of reading, and takes every copy of a line or none."""
    drawn = heapq.nsmallest(count, lines, key=lambda line: zlib.crc32(line.encode()))
    return {line: lines[line] for line in drawn}
