"""BPE in plain Python. The tests compare the C core with it, and `explain` and `trim` replay merges by it."""

from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from itertools import pairwise
from operator import add
from typing import TypeVar

Symbol = TypeVar("Symbol", str, bytes)
SymbolOrId = TypeVar("SymbolOrId", str, bytes, int)

NO_RULE = 1 << 29  # above the rank of any merge


def spell(word: str, vocabulary: Container[str]) -> list[str]:
    """The first symbols under byte fallback: `spell("aé", {"a"})` is `["a", "<0xC3>", "<0xA9>"]`."""
    return [
        symbol
        for char in word
        for symbol in ([char] if char in vocabulary else [f"<0x{byte:02X}>" for byte in char.encode()])
    ]


def merge_steps(
    symbols: Sequence[SymbolOrId],
    ranks: Mapping[tuple[SymbolOrId, SymbolOrId], int],
    join: Callable[[SymbolOrId, SymbolOrId], SymbolOrId] = add,
) -> Iterator[tuple[int, int]]:
    """The rank and position of each merge in turn: always the lowest rank, and of those the leftmost.

    For symbols that are token ids, pass a `join` that gives the id of the merged token.
    """
    symbols = list(symbols)

    def ranks_in(part: list[SymbolOrId]) -> list[int]:
        return [ranks.get(pair, NO_RULE) for pair in pairwise(part)]

    pair_ranks = ranks_in(symbols)
    while (rank := min(pair_ranks, default=NO_RULE)) != NO_RULE:
        at = pair_ranks.index(rank)
        yield rank, at
        symbols[at : at + 2] = [join(symbols[at], symbols[at + 1])]
        # Only the pairs beside the new symbol change.
        nearby = slice(max(at - 1, 0), at + 2)
        pair_ranks[nearby] = ranks_in(symbols[nearby])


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
