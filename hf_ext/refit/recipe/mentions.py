"""Practice in copying names: text of the old language, in which phrases of the corpus each come twice.

A name is made of rare tokens, and mostly stands in a prompt. The corpus holds too few such cases.
"""

from __future__ import annotations

import math

import torch
from torch.nn import functional

_PHRASE, _GAP = 4, 2
_LIST = 7
_LISTS_TO_PHRASES = 2  # in windows


class Mentions:
    """`stream` is the corpus, `tokens` are those to practise, and `backgrounds` are of the old language."""

    def __init__(self, stream: torch.Tensor, tokens: torch.Tensor, backgrounds: torch.Tensor) -> None:
        self.stream, self.tokens, self.backgrounds = stream, tokens, backgrounds
        # Each of them is as likely to be drawn as any other, and another token only for want of those.
        held = torch.isin(stream, tokens)
        places = (held if held.any() else stream == stream.max()).nonzero()[:, 0]
        found, order = stream[places].sort(stable=True)
        self.places, self.counts = places[order], found.unique_consecutive(return_counts=True)[1]
        self.ends = self.counts.cumsum(0)

    def take(self, count: int) -> tuple[torch.Tensor, torch.Tensor]:
        """Windows, and which of `windows[:, 1:]` an earlier mention foretells."""
        windows = self.backgrounds[torch.randint(len(self.backgrounds), (count,))]
        foretold = torch.zeros_like(windows, dtype=torch.bool)
        phrases = (windows.shape[1] - 1) // (2 * (_GAP + _PHRASE))
        for window, marks in zip(windows, foretold, strict=True):
            slots = torch.randperm(2 * phrases).view(phrases, 2).sort().values
            places = 1 + _GAP + (_GAP + _PHRASE) * slots[..., None] + torch.arange(_PHRASE)
            window[places] = self._phrases(phrases)[:, None]
            marks[places[:, 1, 1:]] = True
        return windows, foretold[:, 1:]

    def take_all(self) -> tuple[torch.Tensor, torch.Tensor]:
        """As `take`, in enough windows to foretell each token as often as it was given. Most hold lists."""
        tokens, room = self.tokens, self.backgrounds.shape[1] - 1
        length = min(_LIST, room // 2)
        lists = room // (2 * length)
        count = math.ceil(len(tokens) / (lists * (length - 1)))
        shuffles = math.ceil(count * lists * (length - 1) / len(tokens))
        listed = torch.cat([tokens[torch.randperm(len(tokens))] for _ in range(shuffles)])
        cues = self.stream[torch.randint(len(self.stream), (count, lists, 1))]
        said = torch.cat([cues, listed[: count * lists * (length - 1)].view(count, lists, -1)], 2).repeat(
            1, 1, 2
        )
        marks = (torch.arange(2 * length) > length).repeat(lists)
        windows, foretold = self.take(count + math.ceil(count / _LISTS_TO_PHRASES))
        windows[:count, 1 : 1 + len(marks)] = said.flatten(1)
        foretold[:count] = functional.pad(marks, (0, room - len(marks)))
        return windows, foretold

    def _phrases(self, count: int) -> torch.Tensor:
        """Each holds its drawn token anywhere but first, where nothing could foretell it."""
        drawn = torch.randint(len(self.counts), (count,))
        places = self.places[
            self.ends[drawn] - 1 - torch.randint(len(self.stream), (count,)) % self.counts[drawn]
        ]
        starts = places - torch.randint(1, _PHRASE, (count,))
        return self.stream[(starts[:, None] + torch.arange(_PHRASE)) % len(self.stream)]


def with_rivals(new: torch.Tensor, stream: torch.Tensor) -> torch.Tensor:
    """The new tokens twice, and up to as many of the corpus's commonest old ones once.

    A head that practises on new tokens alone learns to put one in place of a similar old one.
    """
    old, uses = stream[stream < new[0]].unique(return_counts=True)
    return torch.cat([new, new, old[uses.argsort(stable=True)[-len(new) :]]])
