"""Trigram counts of the whole corpus, which tell a short training about the text it has no time to read."""

import torch


class Trigrams:
    """An interpolated, discounted trigram model of a stream of symbols below `size`, kept on `device`."""

    def __init__(self, stream: torch.Tensor, size: int, device: torch.device | str = "cpu") -> None:
        self.size, pairs = size, stream[:-1] * size + stream[1:]
        counted = (keys.unique(return_counts=True) for keys in (pairs, pairs[:-1] * size + stream[2:]))
        self._pairs, self._triples = ([part.to(device) for part in both] for both in counted)
        once, twice = ((self._triples[1] == times).sum().item() + 1 for times in (1, 2))
        self._discount = once / (once + 2 * twice)  # Ney's estimate
        contexts = torch.bincount(self._pairs[0].cpu() % size, minlength=size) + 0.5
        self._novel = (contexts / contexts.sum()).to(device)

    def predict(self, triples: torch.Tensor) -> torch.Tensor:
        """For each row (a, b, c), what follows a b in the stream, with this one occurrence of c left out."""
        a, b, c = triples.T
        result, left = self._novel.new_zeros(len(a), self.size), self._novel.new_ones(len(a))
        for (keys, counts), context in ((self._triples, a * self.size + b), (self._pairs, b)):
            starts, ends = torch.searchsorted(keys, torch.stack([context, context + 1]) * self.size)
            rows = torch.repeat_interleave(ends - starts)  # once for each key of the row's context
            found = torch.arange(len(rows), device=rows.device) + (ends - (ends - starts).cumsum(0))[rows]
            symbols = keys[found] % self.size
            seen = (counts[found] - (symbols == c[rows]).long()).float()
            totals = torch.ones_like(left).index_add_(0, rows, seen)
            shares = (seen - self._discount).clamp_(min=0) * (left / totals)[rows]
            result.view(-1).index_add_(0, rows * self.size + symbols, shares)
            left.index_add_(0, rows, shares, alpha=-1)
        return result.addr_(left.clamp_(min=1e-6), self._novel)
