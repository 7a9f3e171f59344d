"""Keeps the latest examples, because fitting the head on one again costs a tenth of computing it."""

from __future__ import annotations

import torch

from hf_ext.extending.output_rows import Examples

_CAPACITY_BYTES = 400_000_000


class Replay:
    """A ring of examples in main memory, with the states in half precision."""

    def __init__(self, width: int) -> None:
        capacity = _CAPACITY_BYTES // (2 * width + 28)
        self.ring = Examples(
            torch.empty(capacity, width, dtype=torch.float16),
            torch.empty(capacity, 1),
            torch.empty(capacity, 3, dtype=torch.long),
        )
        self.added = 0
        self._queue = torch.empty(0, dtype=torch.long)

    def add(self, examples: Examples) -> None:
        places = (self.added + torch.arange(len(examples.states))) % len(self.ring.states)
        for ring, values in zip(self.ring, examples, strict=True):
            ring[places] = values.detach().to(ring)
        self.added += len(places)
        self._queue = torch.cat([places[torch.randperm(len(places))], self._queue])

    def kept(self) -> Examples:
        return Examples(*(ring[: self.added] for ring in self.ring))

    def draw(self, count: int, device: torch.device) -> Examples:
        """New examples first, then all of them in shuffled rounds, so that none is passed over."""
        states, rest, triples = self.kept()
        if len(self._queue) < count:
            self._queue = torch.cat([self._queue, torch.randperm(len(states))])
        drawn, self._queue = self._queue[:count], self._queue[count:]
        return Examples(states[drawn].to(device, torch.float32), rest[drawn].to(device), triples[drawn])
