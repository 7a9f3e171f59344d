"""BPE as on a whiteboard: split, merge and train. The tests hold the C core against these functions."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import TypeVar

from hf_ext.core.text.patterns import REGEXES, Pattern
from hf_ext.core.text.unicode import ranges

Symbol = TypeVar("Symbol", str, bytes)


def split(text: str, pattern: Pattern) -> list[str]:
    """Cuts text into words, which merges never cross: `split("it's 42", Pattern.GPT2)`."""
    if pattern is Pattern.GPT2_DIGITS:
        parts = _compile(r"(\p{digit})").split(text)
        return [word for part in parts for word in split(part, Pattern.GPT2)]
    return _compile(REGEXES[pattern]).findall(text)


def merge_steps(
    symbols: Sequence[Symbol], ranks: Mapping[tuple[Symbol, Symbol], int]
) -> Iterator[tuple[int, int]]:
    """The rank and position of each merge in turn: always the lowest rank, and of those the leftmost."""
    symbols = list(symbols)
    while candidates := [(ranks[pair], at) for at, pair in enumerate(pairwise(symbols)) if pair in ranks]:
        rank, at = min(candidates)
        yield rank, at
        symbols[at : at + 2] = [symbols[at] + symbols[at + 1]]


def merge(symbols: Sequence[Symbol], ranks: Mapping[tuple[Symbol, Symbol], int]) -> list[Symbol]:
    """The tokens of one word: `merge("low", {("l", "o"): 0})` is `["lo", "w"]`."""
    tokens = list(symbols)
    for _, at in merge_steps(symbols, ranks):
        tokens[at : at + 2] = [tokens[at] + tokens[at + 1]]
    return tokens


def train(
    words: Mapping[tuple[Symbol, ...], int], merge_count: int, earlier: Sequence[tuple[Symbol, Symbol]] = ()
) -> list[tuple[Symbol, Symbol, int]]:
    """The next merges after the `earlier` ones, each with its count: `train({("l", "o", "w"): 5}, 2)`.

    The commonest pair merges, and of equals the smallest. No merge spells a token a second time.
    """
    ranks = {pair: rank for rank, pair in enumerate(earlier)}
    tokens = {left + right for left, right in earlier}
    learned: list[tuple[Symbol, Symbol, int]] = []
    while len(learned) < merge_count:
        pairs: Counter[tuple[Symbol, Symbol]] = Counter()
        for word, count in words.items():
            for left, right in pairwise(merge(word, ranks)):
                if left + right not in tokens:
                    pairs[left, right] += count
        if not pairs:
            break
        left, right = min(pairs, key=lambda pair: (-pairs[pair], pair))
        ranks[left, right] = len(earlier) + len(learned)
        tokens.add(left + right)
        learned.append((left, right, pairs[left, right]))
    return learned


@cache
def _compile(regex: str) -> re.Pattern[str]:
    """Python's `re` has no \\p{...} and its own idea of \\s, so each class is written out."""

    def members(escape: re.Match[str]) -> str:
        return "".join(rf"\U{run[0]:08x}-\U{run[-1]:08x}" for run in ranges(escape[1] or "space"))

    def write_out(item: re.Match[str]) -> str:
        brackets = item[0] if item[0].startswith("[") else f"[{item[0]}]"
        return re.sub(r"\\p\{(\w+)\}|\\s", members, brackets)

    return re.compile(re.sub(r"\[.*?\]|\\p\{\w+\}|\\s", write_out, regex.replace(r"\S", r"[^\s]")))
