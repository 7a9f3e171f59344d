"""The head's last fit. The body is done, so its states are computed once, and many steps cost little.

It has three losses: soft targets on fresh text, copying every new token, and the replay data.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import torch
from torch.nn import functional

from hf_ext.refit.recipe import constants
from hf_ext.refit.recipe.head import Head
from hf_ext.refit.recipe.optimizer import decay
from hf_ext.refit.recipe.trigrams import Trigrams
from hf_ext.refit.recipe.windows import Windows
from hf_ext.refit.train.device import LARGEST_TENSOR


def fit_head(
    head: Head,
    windows: Windows,
    replayed: torch.Tensor,
    practised: torch.Tensor,
    read: Callable[[torch.Tensor], torch.Tensor],
    batch: int,
) -> Iterator[float]:
    """`read` gives a batch's final states. It yields the share done, and changes the head at the end."""
    tokens = max(min(windows.tokens_seen // 2, LARGEST_TENSOR // len(head.ids)), constants.SAMPLE_TOKENS)
    corpus, (lists, mask) = windows.take(math.ceil(tokens / windows.length)), windows.lists(practised)
    groups = [group.split(batch) for group in (corpus[:, :-1], lists[:, :-1], replayed)]
    states: list[list[torch.Tensor]] = [[], [], []]
    for found, group in zip(states, groups, strict=True):
        for part in group:
            with torch.no_grad():
                found.append(read(part).to(head.device))
            yield sum(map(len, states)) / sum(map(len, groups)) / 2
    # The first token is left out, or most unprompted texts would open in the new language.
    fresh, copied, old = (
        torch.cat(states[0])[:, 1:].flatten(0, 1),
        torch.cat(states[1])[mask],
        torch.cat(states[2]).flatten(0, 1),
    )
    rests = [head.rest(part) for part in (fresh, copied, old)]
    triples = head.columns[corpus].unfold(1, 3, 1).flatten(0, 1).to(head.device)
    soft = _soft_targets(
        head, Trigrams(head.columns[windows.stream], len(head.ids) + 1, head.device), fresh, rests[0], triples
    )
    rows, size = head.rows.detach().clone(), 4 * constants.WINDOW
    optimizer = head.optimizer_of(rows, fresh, old, 0.5, constants.FIT_SHARED_RATE)
    # The longer the rows have trained on the replay data, the less it says of unseen text: so a wider margin.
    margin = torch.zeros_like(head.frequencies)
    margin[head.new.start : -1] = math.log(int(head.optimizer.steps) + 1)

    def losses(
        inputs: torch.Tensor, rest: torch.Tensor, targets: torch.Tensor, shift: torch.Tensor | int = 0
    ) -> Iterator[torch.Tensor]:
        while True:
            for drawn in torch.randperm(len(inputs)).chunk(max(len(inputs) // size, 1)):
                wanted = targets[drawn].float() if targets.dim() > 1 else targets[drawn]
                yield functional.cross_entropy(head.logits(inputs[drawn], rest[drawn], rows) + shift, wanted)

    copies = head.columns[lists[:, 1:][mask]].to(head.device)
    lessons = (
        losses(fresh, rests[0], soft),
        losses(copied, rests[1], copies),
        losses(old, rests[2], head.old_targets, margin),
    )
    steps = constants.FIT_PASSES * max(len(fresh), len(copied)) // size
    for step in range(steps):
        for weight, lesson in zip((1, constants.COPY_WEIGHT, 1), lessons, strict=True):
            (weight * next(lesson)).backward()
        optimizer.step(decay(step / steps))
        yield (1 + step / steps) / 2
    # An old token too rare to expect in that text learned from stray English, which only costs English.
    rare = head.frequencies[:-1, None] * len(fresh) < 1
    rare[head.new] = False
    head.rows.data.copy_(rows.lerp(head.calibrated, torch.where(rare, 1, constants.SHRINKAGE)))


def _soft_targets(
    head: Head, trigrams: Trigrams, states: torch.Tensor, rest: torch.Tensor, triples: torch.Tensor
) -> torch.Tensor:
    """A product of experts: the trained head, the calibrated one, the corpus's trigrams, and frequency."""

    def experts(part: torch.Tensor) -> torch.Tensor:
        heads = [
            head.logits(states[part], rest[part], rows.detach()).softmax(1)
            for rows in (head.rows, head.calibrated)
        ]
        counted = trigrams.predict(triples[part]), head.frequencies.expand_as(heads[0])
        return torch.stack([*heads, *counted]).clamp_(min=1e-12).log_()

    drawn = torch.randperm(len(states))[: constants.SAMPLE_TOKENS // 2]
    sample, powers = experts(drawn), states.new_zeros(4).requires_grad_()

    def surprise() -> torch.Tensor:
        loss = functional.cross_entropy(torch.tensordot(powers, sample, 1), triples[drawn, -1])
        (powers.grad,) = torch.autograd.grad(loss, powers)
        return loss.detach()

    torch.optim.LBFGS([powers], line_search_fn="strong_wolfe").step(surprise)
    parts = torch.arange(len(states)).split(len(drawn))
    return torch.cat(
        [torch.tensordot(powers.detach(), experts(part), 1).softmax(1).bfloat16() for part in parts]
    )
