"""Training sequences: windows of the corpus, and lists that are said twice to practise copying."""

from __future__ import annotations

import torch
from torch.nn import functional

from hf_ext.refit.recipe import constants


class Windows:
    """`stream` is the corpus, in new ids. Every sequence opens with the token `start`."""

    def __init__(self, stream: torch.Tensor, start: int, context: int) -> None:
        self.stream, self.start = stream, start
        self.length = min(constants.WINDOW, len(stream), context - 1)
        self.tokens_seen = 0
        self.unread: dict[int, torch.Tensor] = {}  # by length, where the windows start

    def take(self, count: int, length: int | None = None) -> torch.Tensor:
        """No window comes twice until all have come."""
        length = length or self.length
        starts = self.unread.get(length, torch.empty(0, dtype=torch.long))
        while len(starts) < count:
            starts = torch.cat([starts, torch.randperm(len(self.stream) // length) * length])
        self.unread[length] = starts[count:]
        self.tokens_seen += count * length
        runs = self.stream[starts[:count, None] + torch.arange(length)]
        return functional.pad(runs, (1, 0), value=self.start)

    def lists(self, tokens: torch.Tensor, count: int | None = None) -> tuple[torch.Tensor, torch.Tensor]:
        """Sequences in which random lists of `tokens` come twice, and a loss mask over what can be copied.

        Names are made of rare tokens, which the corpus seldom repeats. Without `count`, every token is used.
        """
        size = min(constants.COPY_LIST, self.length // 2)
        each = self.length // (2 * size)
        count = count or -(-len(tokens) // (each * (size - 1)))
        listed = tokens[torch.randperm(len(tokens))[torch.arange(count * each * (size - 1)) % len(tokens)]]
        cues = self.stream[torch.randint(len(self.stream), (count, each, 1))]
        lists = torch.cat([cues, listed.view(count, each, -1)], 2)
        slots = torch.rand(count, 2 * each).argsort().view(count, each, 2).sort().values
        said = torch.empty(count, 2 * each, size, dtype=torch.long)
        said[torch.arange(count)[:, None, None], slots] = lists[:, :, None]
        mask = torch.zeros_like(said, dtype=torch.bool)
        mask[torch.arange(count)[:, None], slots[..., 1], 1:] = True
        return functional.pad(said.flatten(1), (1, 0), value=self.start), mask.flatten(1)
