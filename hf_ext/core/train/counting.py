"""Counting the words of a corpus in the C core. Memory follows the distinct words, not the corpus."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from hf_ext.core import _core
from hf_ext.core.base.packed import Packed, pack, uint64s
from hf_ext.core.base.threads import map_in_threads, thread_count
from hf_ext.core.text.pretokenizer import Pretokenizer
from hf_ext.corpus.documents import batches


class WordCounts(NamedTuple):
    """Distinct words in UTF-8, in no fixed order, and how often each occurs, as uint64."""

    words: Packed
    counts: bytes

    @classmethod
    def of(cls, counts: Mapping[bytes, int]) -> "WordCounts":
        return cls(pack(list(counts)), uint64s(counts.values()))

    def as_dict(self) -> dict[bytes, int]:
        return dict(zip(self.words.unpack(), memoryview(self.counts).cast("Q"), strict=True))


def count_words(documents: Iterable[str], pretokenizer: Pretokenizer) -> WordCounts:
    """`count_words(["low lower"], Pretokenizer(Pattern.GPT2))`. Added tokens are left out."""
    threads = thread_count()
    counters = [_core.new_counter() for _ in range(threads)]

    def count(texts: tuple[str, ...]) -> None:
        counter = counters.pop()
        _core.count(counter, pretokenizer.core, texts)
        counters.append(counter)

    map_in_threads(count, batches(documents), threads)
    while len(counters) > 1:
        _core.add_counts(counters[0], counters.pop())
    words, bounds, counts = _core.counted(counters[0])
    return WordCounts(Packed(words, bounds), counts)
