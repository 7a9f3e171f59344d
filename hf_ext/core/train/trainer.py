"""The C core's BPE trainer. It works on numbered symbols, so bytes, characters and tokens all serve."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from hf_ext.core import _core
from hf_ext.core.base.packed import pack

MOST_SYMBOLS = 2**31 - 2
LONGEST_LEARNED = 1024  # bytes; one huge word would otherwise fill the vocabulary with its prefixes


class Merge(NamedTuple):
    left: bytes
    right: bytes
    occurrences: int


def learn_merges(
    spellings: Sequence[bytes],
    symbols: bytes,
    bounds: bytes,
    counts: bytes,
    allow: Callable[[bytes, bytes], bool] | None = None,
    min_frequency: int = 1,
) -> Iterator[Merge]:
    """Merges of pairs seen `min_frequency` times or more: the commonest first, and of equals the smallest.

    Word i is `symbols[bounds[i] : bounds[i + 1]]` and occurs `counts[i]` times; symbols are uint32
    indexes into `spellings`. A pair is passed over if `allow` refuses it, or if it would spell a symbol
    a second time, so that every merge makes exactly one new token.
    """
    if len(symbols) // 4 > MOST_SYMBOLS:
        raise ValueError(f"the distinct words hold over {MOST_SYMBOLS:,} symbols; train on a sample")
    trainer = _core.new_trainer(pack(spellings), symbols, bounds, counts)
    del symbols
    spellings = list(spellings)
    taken = set(spellings)
    while (proposal := _core.propose(trainer)) and proposal[2] >= min_frequency:
        left, right = spellings[proposal[0]], spellings[proposal[1]]
        token = left + right
        if token in taken or len(token) > LONGEST_LEARNED or (allow and not allow(left, right)):
            continue
        yield Merge(left, right, proposal[2])
        _core.accept_proposal(trainer)
        spellings.append(token)
        taken.add(token)
