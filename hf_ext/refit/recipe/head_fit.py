"""The head's last fit: soft targets, copying and replay, on states that the finished body gives once."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from hf_ext.refit.recipe import constants
from hf_ext.refit.recipe.head import Head, second_moment
from hf_ext.refit.recipe.replay import Read
from hf_ext.refit.recipe.trigrams import Trigrams
from hf_ext.refit.recipe.windows import Windows
from hf_ext.refit.train.device import LARGEST_TENSOR
from hf_ext.refit.train.loop import decay


def fit_head(head: Head, windows: Windows, replayed: Tensor, read: Read, batch: int) -> Iterator[float]:
    """It yields the share that is done, and changes the head only at the end."""
    tokens = max(min(windows.tokens_seen // 2, LARGEST_TENSOR // len(head.ids)), constants.SAMPLE_TOKENS)
    corpus, (lists, mask) = windows.take(math.ceil(tokens / windows.length)), windows.lists()
    groups = [group.split(batch) for group in (corpus[:, :-1], lists[:, :-1], replayed)]
    states: list[list[Tensor]] = [[], [], []]
    for found, part in ((found, part) for found, group in zip(states, groups, strict=True) for part in group):
        found.append(torch.no_grad()(read)(part).to(head.device))
        yield sum(map(len, states)) / sum(map(len, groups)) / 2
    fresh, copied, old = map(torch.cat, states)
    fresh, copied, old = fresh[:, 1:].flatten(0, 1), copied[mask], old.flatten(0, 1)
    rows, size, rest = head.rows.detach().clone(), 4 * constants.WINDOW, head.rest(fresh)
    moments = second_moment(fresh), second_moment(old)
    optimizer = head.optimizer_of(rows, *moments, 0.5, constants.FIT_SHARED_RATE)
    # The longer the rows have trained on the replay data, the less it says of unseen text: so a wider margin.
    margin = torch.zeros_like(head.frequencies)
    margin[head.new.start : -1] = math.log(int(head.optimizer.steps) + 1)

    def losses(inputs: Tensor, rest: Tensor, targets: Tensor, shift: Tensor | int = 0) -> Iterator[Tensor]:
        while True:
            for drawn in torch.randperm(len(inputs)).chunk(max(len(inputs) // size, 1)):
                wanted = targets[drawn].float() if targets.dim() > 1 else targets[drawn]
                yield cross_entropy(head.logits(inputs[drawn], rest[drawn], rows) + shift, wanted)

    soft = losses(fresh, rest, _soft_targets(head, windows.stream, corpus, fresh, rest))
    copying = losses(copied, head.rest(copied), head.columns[lists[:, 1:][mask]].to(head.device))
    replay = losses(old, head.rest(old), head.old_targets, margin)
    for step in range(steps := constants.FIT_PASSES * max(len(fresh), len(copied)) // size):
        (next(soft) + constants.COPY_WEIGHT * next(copying) + next(replay)).backward()
        optimizer.step(decay(step / steps))
        yield (1 + step / steps) / 2
    # An old token too rare to expect in that text learned from stray English, which only costs English.
    rare = head.frequencies * len(fresh) < 1
    rare[head.new] = False
    rows = rows.data.lerp(head.calibrated, torch.where(rare[:-1, None], 1, constants.SHRINKAGE))
    # A text opens much as before: the start token's logits move back, along a direction that others lack.
    start, before = old[None, -replayed.shape[1]], head.old_targets[-replayed.shape[1]]
    now = head.logits(start, head.rest(start), rows)[0].softmax(0).clamp(min=1e-12)
    wanted, fixed = before.lerp(now, constants.SHRINKAGE / 2), rare
    fixed[head.firsts[head.new]], fixed[-1] = False, True  # the columns that are as in the original model
    shifts = (wanted / now * now[fixed].sum() / wanted[fixed].sum()).log() * ~fixed
    direction = torch.linalg.solve(moments[0] + moments[1], start[0].cpu().double()).to(start)
    head.rows.data.copy_(rows.addr_(shifts[:-1], direction / (direction @ start[0])))


def _soft_targets(head: Head, stream: Tensor, windows: Tensor, states: Tensor, rest: Tensor) -> Tensor:
    """A product of experts: the trained head, the calibrated one, the corpus's trigrams, and frequency."""
    trigrams = Trigrams(head.columns[stream], len(head.frequencies), head.device)
    triples = head.columns[windows].unfold(1, 3, 1).flatten(0, 1).to(head.device)

    def experts(at: Tensor) -> Tensor:
        heads = head.rows.data, head.calibrated
        guesses = [head.logits(states[at], rest[at], rows).softmax(1) for rows in heads]
        guesses += trigrams.predict(triples[at]), head.frequencies.expand_as(guesses[0])
        return torch.stack(guesses).clamp_(min=1e-12).log_()

    def surprise() -> Tensor:
        loss = cross_entropy(torch.tensordot(powers, sample, 1), triples[drawn, -1])
        (powers.grad,) = torch.autograd.grad(loss, powers)
        return loss.detach()

    drawn = torch.randperm(len(states))[: constants.SAMPLE_TOKENS // 2]
    sample, powers = experts(drawn), states.new_zeros(4).requires_grad_()
    torch.optim.LBFGS([powers], line_search_fn="strong_wolfe").step(surprise)
    parts = torch.arange(len(states)).split(len(drawn))
    return torch.cat([torch.tensordot(powers.data, experts(at), 1).softmax(1).bfloat16() for at in parts])
