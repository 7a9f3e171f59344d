"""Trigram counts of the whole corpus, which tell a short training about the text it has no time to read."""

from __future__ import annotations

import torch
from torch.nn import functional

_DISCOUNT = 0.85
# The corpus's frequencies weigh as much as this many symbols of the text in hand.
_PRIOR_SYMBOLS = 250
# An occurrence counts this many times more if it followed the symbol that was just read.
_SAME_CONTEXT = 5


class Trigrams:
    """An interpolated, discounted trigram model of a stream of symbols below `size`."""

    def __init__(self, stream: torch.Tensor, size: int) -> None:
        self.size = size
        self.counts = torch.bincount(stream, minlength=size) + 0.5
        pairs = stream[:-1] * size + stream[1:]
        self._pairs = pairs.unique(return_counts=True)
        self._triples = (pairs[:-1] * size + stream[2:]).unique(return_counts=True)
        contexts = torch.bincount(self._pairs[0] % size, minlength=size) + 0.5
        self._novel = contexts / contexts.sum()

    def predict(self, triples: torch.Tensor) -> torch.Tensor:
        """For each row (a, b, c), what follows a b in the stream, with this one occurrence of c left out."""
        a, b, c = triples.T
        result = torch.zeros(len(triples), self.size)
        left = torch.ones(len(triples))
        for (keys, counts), context in ((self._triples, a * self.size + b), (self._pairs, b)):
            rows, found = _ranges(*torch.searchsorted(keys, torch.stack([context, context + 1]) * self.size))
            symbols = keys[found] % self.size
            seen = (counts[found] - (symbols == c[rows]).long()).float()
            totals = torch.ones(len(triples)).index_add_(0, rows, seen)
            shares = (seen - _DISCOUNT).clamp_(min=0) * (left / totals)[rows]
            result.view(-1).index_add_(0, rows * self.size + symbols, shares)
            left.index_add_(0, rows, shares, alpha=-1)
        return result.addr_(left.clamp_(min=1e-6), self._novel)

    def favour_repeats(self, guesses: torch.Tensor, read: torch.Tensor) -> torch.Tensor:
        """Shift each distribution towards the symbols in its row of `read`, and most towards the rare ones.

        A text repeats its names and terms far more often than the corpus's counts foretell. The last symbol,
        `size - 1`, is padding. The guesses are overwritten.
        """
        before, symbols = read[:, :-1], read[:, 1:]
        occurrences = (symbols != self.size - 1) * (1 + _SAME_CONTEXT * (before == read[:, -1:]))
        gains = occurrences / (_PRIOR_SYMBOLS * self.counts[symbols] / self.counts.sum())
        symbols = symbols.to(guesses.device)
        guesses.scatter_add_(1, symbols, guesses.gather(1, symbols) * gains.to(guesses))
        return guesses.div_(guesses.sum(1, keepdim=True))

    def context_vectors(self, width: int) -> torch.Tensor:
        """A unit vector for each symbol; symbols that follow the same symbols get similar ones."""
        keys, counts = self._pairs
        before, after = keys // self.size, keys % self.size
        expected = self.counts[before] * self.counts[after] / self.counts.sum()
        surprise = (counts / (expected + 1)).log1p()
        matrix = torch.sparse_coo_tensor(
            torch.stack([after, before]), surprise, (self.size, self.size), check_invariants=False
        )
        axes, sizes, _ = torch.svd_lowrank(matrix, min(width, self.size))
        return functional.normalize(axes * sizes)


def _ranges(starts: torch.Tensor, ends: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """All the numbers in each range, flat, beside the index of their range."""
    lengths = ends - starts
    rows = torch.repeat_interleave(lengths)
    return rows, torch.arange(len(rows)) + (ends - lengths.cumsum(0))[rows]
