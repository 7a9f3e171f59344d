"""Training sequences: windows of the corpus, and lists that are said twice to practise copying."""

import torch
from torch.nn.functional import pad

from hf_ext.refit.recipe import constants


class Windows:
    """`stream` is the corpus, with the `new` ids in it. Every sequence opens with the token `start`."""

    def __init__(self, stream: torch.Tensor, start: int, context: int, new: torch.Tensor) -> None:
        self.stream, self.start, self.tokens_seen = stream, start, 0
        self.length = min(constants.WINDOW, len(stream), context - 1)
        self.unread: dict[int, torch.Tensor] = {}  # by length, where the windows start
        # A head that practises copying new tokens alone learns to put one in place of a similar old one.
        rivals, uses = stream[stream < new[0]].unique(return_counts=True)
        self.practised = torch.cat([new, new, rivals[uses.argsort(stable=True)[-len(new) :]]])

    def take(self, count: int, length: int | None = None) -> torch.Tensor:
        """No window comes twice until all have come."""
        starts = self.unread.get(length := length or self.length, torch.empty(0, dtype=torch.long))
        while len(starts) < count:
            starts = torch.cat([starts, torch.randperm(len(self.stream) // length) * length])
        self.unread[length] = starts[count:]
        self.tokens_seen += count * length
        return pad(self.stream[starts[:count, None] + torch.arange(length)], (1, 0), value=self.start)

    def lists(self, count: int | None = None) -> tuple[torch.Tensor, torch.Tensor]:
        """Sequences in which random lists come twice, and their loss mask. By default, of every token."""
        tokens, size = self.practised, min(constants.COPY_LIST, self.length // 2)
        each = self.length // (2 * size)
        count = count or -(-len(tokens) // (each * (size - 1)))
        listed = tokens[torch.randperm(len(tokens))[torch.arange(count * each * (size - 1)) % len(tokens)]]
        cues = self.stream[torch.randint(len(self.stream), (count, each, 1))]
        lists = torch.cat([cues, listed.view(count, each, -1)], 2)
        slots = torch.rand(count, 2 * each).argsort().view(count, each, 2).sort().values
        said, mask = (torch.zeros(count, 2 * each, size, dtype=kind) for kind in (torch.long, torch.bool))
        said[torch.arange(count)[:, None, None], slots] = lists[:, :, None]
        mask[torch.arange(count)[:, None], slots[..., 1], 1:] = True
        return pad(said.flatten(1), (1, 0), value=self.start), mask.flatten(1)
