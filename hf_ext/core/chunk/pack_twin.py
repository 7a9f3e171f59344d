"""The readable twin of pack.c: from a text's cuts to its chunks.

The text is tokenized once, which gives an estimate of the tokens between any two places. The estimate chooses
a cut, and the chunk is then tokenized afresh, since a cut can change the tokens beside it. If that is over
the limit, an earlier cut is chosen.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import NamedTuple, TypeAlias

from hf_ext.core.chunk import cuts_twin as cuts
from hf_ext.core.chunk.cuts_twin import Cut, Strength
from hf_ext.core.chunk.cutter import Ruler, Sizes

_SLACK = 3  # tokens by which any estimate may be too high
_LONG_WORD = 12  # tokens within which a first word's end is looked for
Tier: TypeAlias = Callable[[str, int], Iterator[Cut]]


class Span(NamedTuple):
    start: int
    end: int
    tokens: int


def cut(text: str, ruler: Ruler, sizes: Sizes) -> list[tuple[str, int, int, int]]:
    """As `cutter.cut`, but that tokenizes 32 kB at a time, so a longer text may get other estimates."""
    text = cuts.without_last_blanks(text)
    spans = _Packer(text, ruler, sizes).spans() if text else []
    return [(text[start:end], start, end, tokens + sizes.special_count) for start, end, tokens in spans]


class _Packer:
    def __init__(self, text: str, ruler: Ruler, sizes: Sizes) -> None:
        self.text, self.ruler, self.sizes = text, ruler, sizes
        self.first = cuts.skip_blanks(text, 0)
        self.starts = [self.first + start for start in ruler.token_starts(text[self.first :])]
        self.strong = list(cuts.strong_cuts(text, self.first))

    def spans(self) -> list[Span]:
        spans: list[Span] = []
        start, last = self.first, Cut(self.first, self.first, cuts.END)
        while True:
            span, last = self.next_chunk(start, last)
            # Two neighbours that fit into one chunk become one.
            if spans and self.estimate(spans[-1].start, span.end) <= self.sizes.room + _LONG_WORD:
                both = self.counted(spans[-1].start, span.end)
                if both.tokens <= self.sizes.limit:
                    span, spans = both, spans[:-1]
            spans.append(span)
            if span.tokens > self.sizes.limit or span.end == len(self.text):
                return spans
            start = self.next_start(span, last)

    def next_chunk(self, start: int, last: Cut) -> tuple[Span, Cut]:
        """The chunk from `start` on, which goes past the cut `last`."""
        ceiling, room, tried_grapheme = len(self.text), self.sizes.room, False
        while True:
            cut = self.choose(start, last, ceiling)
            weakest = Strength.IDEOGRAPH if last.strength >= Strength.WORD else Strength.GRAPHEME
            if start < last.next and (not cut or cut.strength < weakest):
                start, ceiling = last.next, len(self.text)  # the overlap would split a word
                continue
            if not cut and not tried_grapheme:
                tried_grapheme, to = True, max(self.reach(start, 2 * room + _SLACK), start + 1)
                cut = next(iter(self.between(cuts.grapheme_cuts, start, to)), None)
            if not cut:
                end = max(min(ceiling, self.reach(start, room)), start + 1)
                cut = Cut(end, end, Strength.CHARACTER)
            span = self.counted(start, cut.end)
            if span.tokens <= self.sizes.limit or cut.end == start + 1:
                return span, cut
            fitting = self.estimate(start, cut.end) - (span.tokens - self.sizes.limit)
            lower = self.reach(start, fitting) if fitting > 0 else (start + cut.end) // 2
            ceiling = min(ceiling, lower, cut.end - 1)

    def choose(self, start: int, last: Cut, ceiling: int) -> Cut | None:
        """The last of the strongest cuts that fit.

        One that would leave the chunk under half full (a quarter, before a heading) is passed over, if what
        follows it has to be split anyway.
        """
        room, best = self.sizes.room, None
        likely = self.reach(start, room)  # a cut past it seldom fits, and is tried only if it is stronger
        left = max(room - self.estimate(start, last.end), 0)
        tries = (self.strong_cuts, self.slack_at(start)), (cuts.word_cuts, 0), (cuts.word_cuts, _SLACK)
        for tier, slack in (*tries, (cuts.grapheme_cuts, 0)):
            found = self.between(tier, (best or last).next, min(ceiling, self.reach(start, room + slack)))
            while found:
                strongest = max(cut.strength for cut in found)
                equals = [cut for cut in found if cut.strength == strongest]
                best = [cut for cut in equals if cut.end <= likely or cut is equals[0]][-1]
                share = 1 / 4 if best.strength >= Strength.HEADING else 1 / 2
                is_full = self.estimate(last.next, best.end) >= share * left
                if best.end == len(self.text) or is_full or self.next_unit_fits(tier, best):
                    return best
                found = found[found.index(best) + 1 :]
        return best

    def slack_at(self, start: int) -> int:
        """By how much an estimate may be too high: a cut can turn all the first word's tokens into one."""
        found = self.between(cuts.word_cuts, start, self.reach(start, _LONG_WORD))
        return max(self.estimate(start, found[0].end) if found else 0, _SLACK)

    def next_unit_fits(self, tier: Tier, cut: Cut) -> bool:
        to = self.reach(cut.next, self.sizes.room - self.sizes.overlap + self.slack_at(cut.next))
        return any(later.strength >= cut.strength for later in self.between(tier, cut.next, to))

    def next_start(self, span: Span, last: Cut) -> int:
        overlap, held = self.sizes.overlap, self.estimate(span.start, span.end)
        if not overlap or last.strength == Strength.CHARACTER or not held:
            return last.next
        end = bisect_left(self.starts, span.end)
        earliest, latest = (self.starts[end - min(held, tokens)] for tokens in (overlap, (overlap + 1) // 2))
        while cut := self.choose_overlap(span, last, earliest, latest):
            if self.ruler.count_tokens(self.text[cut.next : span.end]) <= overlap:
                return cut.next
            earliest = cut.next + 1
        return last.next

    def choose_overlap(self, span: Span, last: Cut, earliest: int, latest: int) -> Cut | None:
        """The first of the strongest cuts that leave at least half the overlap, or else the first of all."""
        weakest = Strength.GRAPHEME if last.strength < Strength.IDEOGRAPH else Strength.IDEOGRAPH
        shorter = None
        for tier in (self.strong_cuts, cuts.word_cuts, cuts.grapheme_cuts):
            found = self.between(tier, span.start, span.end - 1)
            found = [cut for cut in found if cut.next >= earliest and cut.strength >= weakest]
            if enough := [cut for cut in found if cut.end <= latest]:
                return max(enough, key=lambda cut: cut.strength)
            shorter = found[0] if found else shorter
        return shorter

    def strong_cuts(self, text: str, at: int) -> Iterator[Cut]:
        return (cut for cut in self.strong if cut.end > at)

    def between(self, tier: Tier, start: int, end: int) -> list[Cut]:
        return list(takewhile(lambda cut: cut.end <= end, tier(self.text, start)))

    def counted(self, start: int, end: int) -> Span:
        return Span(start, end, self.ruler.count_tokens(self.sizes.prefix + self.text[start:end]))

    def token_at(self, at: int) -> int:
        index = bisect_left(self.starts, at)
        return index if not index or self.starts[index : index + 1] == [at] else index - 1

    def estimate(self, start: int, end: int) -> int:
        return bisect_left(self.starts, end) - self.token_at(start) if start < end else 0

    def reach(self, start: int, tokens: int) -> int:
        """Where this many tokens from `start` end."""
        index = self.token_at(start) + tokens
        return self.starts[index] if index < len(self.starts) else len(self.text)
