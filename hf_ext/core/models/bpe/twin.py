"""BPE as on a whiteboard: spell, merge and train. The tests hold the C core against these functions."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import TypeVar

Symbol = TypeVar("Symbol", str, bytes)


def spell(word: str, vocabulary: Container[str]) -> list[str]:
    """The first symbols under byte fallback: `spell("aé", {"a"})` is `["a", "<0xC3>", "<0xA9>"]`."""
    return [
        symbol
        for char in word
        for symbol in ([char] if char in vocabulary else [f"<0x{byte:02X}>" for byte in char.encode()])
    ]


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
