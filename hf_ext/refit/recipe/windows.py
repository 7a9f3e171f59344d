"""Deals out the corpus in windows, some of which say a span twice so that the model practises copying."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

import torch
from torch.nn import functional

_REPEATING_WINDOWS = 0.25
_REPEATED_SPAN = 3 / 8  # of a window


class Windows:
    """Runs of the corpus after a start token. None comes twice until all have come."""

    def __init__(self, stream: torch.Tensor, start: int, context: int) -> None:
        self.stream, self.start, self.longest = stream, start, min(len(stream), context - 1)
        self.tokens_seen = 0
        self.unread: dict[int, torch.Tensor] = {}  # by length, where the windows start

    def take(self, count: int, length: int) -> torch.Tensor:
        length = min(length, self.longest)
        starts = self.unread.get(length, torch.empty(0, dtype=torch.long))
        while len(starts) < count:
            starts = torch.cat([starts, torch.randperm(len(self.stream) // length) * length])
        self.unread[length] = starts[count:]
        self.tokens_seen += count * length
        return functional.pad(
            self.stream[starts[:count, None] + torch.arange(length)], (1, 0), value=self.start
        )

    def spelled(
        self, count: int, length: int, pieces: Sequence[Sequence[int]], first_new_id: int
    ) -> torch.Tensor:
        """Windows from all over the corpus, in old tokens. They are the same each time."""
        starts = torch.arange(count) * len(self.stream) // count
        runs = self.stream[(starts[:, None] + torch.arange(length)) % len(self.stream)].tolist()
        return torch.tensor(
            [[self.start, *chain(*spell(run, pieces, first_new_id))][:length] for run in runs]
        )


def spell(tokens: Sequence[int], pieces: Sequence[Sequence[int]], first_new_id: int) -> list[Sequence[int]]:
    """The old tokens that each token stands for."""
    return [[token] if token < first_new_id else pieces[token - first_new_id] for token in tokens]


def with_repeats(windows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Some windows now end in an earlier span of their own. Also, which of `windows[:, 1:]` can be copied."""
    windows, length = windows.clone(), windows.shape[1] - 1
    span = int(_REPEATED_SPAN * length)
    copied = torch.zeros(len(windows), length, dtype=torch.bool)
    for row in (torch.rand(len(windows)) < _REPEATING_WINDOWS).nonzero()[:, 0].tolist():
        first = 1 + int(torch.randint(length - 2 * span + 1, ()))
        windows[row, 1 + length - span :] = windows[row, first : first + span]
        copied[row, 1 + length - span :] = True  # nothing foretells the span's first token
    return windows, copied
