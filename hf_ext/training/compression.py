"""BPE as it began, in 1994: a way to compress bytes."""

from collections.abc import Sequence

from hf_ext.core.base.packed import uint32s, uint64s
from hf_ext.core.train.trainer import learn_merges

Rule = tuple[int, int, int]

_RULE_COST = 3  # bytes; each use saves one


def compress(data: bytes) -> tuple[list[Rule], bytes]:
    """Replaces the commonest pair by a byte that `data` does not use, for as long as that pays.

    Returns the rules, each `(symbol, left, right)`, and the shorter data:
    `compress(b"abababab")` is `([(0, 97, 98)], b"\\0\\0\\0\\0")`.
    """
    if not isinstance(data, bytes | bytearray):
        raise TypeError(f"compress takes bytes, not {type(data).__name__}")
    symbol_of = {bytes([byte]): byte for byte in range(256)}
    unused = sorted(set(range(256)) - set(data), reverse=True)
    rules: list[Rule] = []
    shorter = bytes(data)

    def pair(left: bytes, right: bytes) -> bytes:
        return bytes([symbol_of[left], symbol_of[right]])

    def pays(left: bytes, right: bytes) -> bool:
        """The trainer counts two pairs in `aaa`, of which only one can be replaced."""
        return left != right or shorter.count(pair(left, right)) > _RULE_COST

    one_word = uint32s(iter(data)), uint64s([0, len(data)]), uint64s([1])
    for left, right, occurrences in learn_merges(list(symbol_of), *one_word, allow=pays):
        if not unused or occurrences <= _RULE_COST:
            break
        symbol = symbol_of[left + right] = unused.pop()
        rules.append((symbol, symbol_of[left], symbol_of[right]))
        shorter = shorter.replace(pair(left, right), bytes([symbol]))
    return rules, shorter


def expand(rules: Sequence[Rule], data: bytes) -> bytes:
    """Undoes the rules, last first: `expand(*compress(data)) == data`."""
    for symbol, left, right in reversed(rules):
        data = data.replace(bytes([symbol]), bytes([left, right]))
    return data
