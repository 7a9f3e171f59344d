"""Trigram counts of the whole corpus, which tell a short training about the text it has no time to read."""

from __future__ import annotations

import torch
from torch.nn import functional

_DISCOUNT = 0.85


class Trigrams:
    """An interpolated, discounted trigram model of a stream of symbols below `size`, kept on `device`."""

    def __init__(self, stream: torch.Tensor, size: int, device: torch.device | str = "cpu") -> None:
        self.size = size
        self.counts = (torch.bincount(stream, minlength=size) + 0.5).to(device)
        pairs = stream[:-1] * size + stream[1:]
        self._pairs, self._triples = (
            [part.to(device) for part in keys.unique(return_counts=True)]
            for keys in (pairs, pairs[:-1] * size + stream[2:])
        )
        contexts = torch.bincount(self._pairs[0].cpu() % size, minlength=size) + 0.5
        self._novel = (contexts / contexts.sum()).to(device)

    def predict(self, triples: torch.Tensor) -> torch.Tensor:
        """For each row (a, b, c), what follows a b in the stream, with this one occurrence of c left out."""
        a, b, c = triples.T
        result = self.counts.new_zeros(len(triples), self.size)
        left = self.counts.new_ones(len(triples))
        for (keys, counts), context in ((self._triples, a * self.size + b), (self._pairs, b)):
            rows, found = _ranges(*torch.searchsorted(keys, torch.stack([context, context + 1]) * self.size))
            symbols = keys[found] % self.size
            seen = (counts[found] - (symbols == c[rows]).long()).float()
            totals = torch.ones_like(left).index_add_(0, rows, seen)
            shares = (seen - _DISCOUNT).clamp_(min=0) * (left / totals)[rows]
            result.view(-1).index_add_(0, rows * self.size + symbols, shares)
            left.index_add_(0, rows, shares, alpha=-1)
        return result.addr_(left.clamp_(min=1e-6), self._novel)

    def context_vectors(self, width: int) -> torch.Tensor:
        """A unit vector for each symbol; symbols that follow the same symbols get similar ones."""
        keys, counts, totals = (part.cpu() for part in (*self._pairs, self.counts))
        before, after = keys // self.size, keys % self.size
        expected = totals[before] * totals[after] / totals.sum()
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
    return rows, torch.arange(len(rows), device=rows.device) + (ends - lengths.cumsum(0))[rows]
