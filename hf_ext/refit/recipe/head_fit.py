"""The last fit of the head. The body is done by now, so its states are computed once, and steps cost little.

The head learns three lessons at once: the teacher's targets, with none of the noise of the actual tokens;
copying each token, which a run meets too seldom; and the old language as the final body reads it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch.nn import functional

from hf_ext.refit.recipe.head import OutputRows, metrics, second_moment
from hf_ext.refit.recipe.optimizer import SharedRows

_TAUGHT_SHARE, _MOST_TARGETS = 1 / 2, 200_000_000
_READING = 0.7  # of the time, for the progress bar
_PASSES, _LEAST_STEPS = 4, 64
_RATE = 1.15  # about the nats by which a step can move a logit, whatever the model's width
_SHARED_RATE = 0.01
_TAUGHT_BATCH = 768
_COPIED_BATCH, _COPIED_WEIGHT = 512, 0.1
_OLD_BATCH = 256
# New tokens must stay this many nats further down on the rehearsal than they need to, and one more each time
# that the steps double. The longer the rows have trained on it, the less it tells of unseen text.
_MARGIN, _SHORT_RUN = 3, 100
# The rows go back this share of the way to their calibration, which fits no one kind of text.
_UNLEARNED = 0.15
# Old tokens with a smaller share of the corpus go all the way back. They learned from stray passages of the
# old language, which gained the new one nothing, and was most of what the old one lost.
_RARE = 2e-5
_OPENING_MOVED = 0.1  # at most, of the probability


class Texts(NamedTuple):
    """The windows of each lesson. `foretold` marks which of `lists[:, 1:]` can be copied."""

    corpus: torch.Tensor
    lists: torch.Tensor
    foretold: torch.Tensor
    rehearsed: torch.Tensor


class _Lesson(NamedTuple):
    states: torch.Tensor
    rest: torch.Tensor
    targets: torch.Tensor  # for each state a column, or a distribution over the columns


def taught_tokens(tokens_seen: int, outputs: OutputRows) -> int:
    """How much of the corpus to read: more after a longer run, while the targets fit in memory."""
    return min(int(_TAUGHT_SHARE * tokens_seen), _MOST_TARGETS // len(outputs.ids))


def fit_head(
    outputs: OutputRows, texts: Texts, read: Callable[[torch.Tensor], torch.Tensor], batch: int
) -> Iterator[float]:
    """`read` gives the states after all but the last token of each window.

    It yields the share that is done, and the rows change only at the end.
    """
    groups = texts.corpus, texts.lists, functional.pad(texts.rehearsed, (0, 1))
    states: list[list[torch.Tensor]] = [[], [], []]
    for found, group in zip(states, groups, strict=True):
        for windows in group.split(batch):
            with torch.no_grad():
                found.append(read(windows).flatten(0, 1).to(outputs.device))
            yield _READING * batch * sum(map(len, states)) / sum(len(group) + batch for group in groups)

    taught, listed, old = map(torch.cat, states)
    copied, rest = listed[texts.foretold.flatten()], outputs.rest(taught)
    parts = zip(states[0], rest.split(len(states[0][0])), texts.corpus.split(batch), strict=True)
    copies = outputs.columns[texts.lists[:, 1:][texts.foretold]].to(outputs.device)
    for share in _learn(
        outputs,
        _Lesson(taught, rest, torch.cat([outputs.taught(*part).bfloat16() for part in parts])),
        _Lesson(copied, outputs.rest(copied), copies),
        _Lesson(old, outputs.rest(old), outputs.old_predictions(torch.arange(len(old)))),
    ):
        yield _READING + (1 - _READING) * share
    # The last rehearsed window opens with the start token, as each window of the corpus does.
    before = outputs.old_predictions(torch.tensor([-texts.rehearsed.shape[1]]))[0]
    _bound_opening(outputs, before, taught[:1], torch.cat([taught, old]))


def _learn(outputs: OutputRows, taught: _Lesson, copied: _Lesson, old: _Lesson) -> Iterator[float]:
    rows = outputs.rows.detach().clone().requires_grad_()
    free = metrics(second_moment(taught.states), second_moment(old.states), outputs.old_count, power=0.5)
    optimizer = SharedRows(rows, outputs.features, _RATE / rows.shape[1], _SHARED_RATE, free)
    steps = max(_PASSES * len(taught.states) // _TAUGHT_BATCH, _LEAST_STEPS)
    margin = torch.zeros(len(rows) + 1, device=rows.device)
    margin[outputs.old_count : -1] = _MARGIN + (outputs.optimizer.steps / _SHORT_RUN).clamp(min=1).log2()

    def losses(lesson: _Lesson, batch: int, shift: torch.Tensor | float = 0) -> Iterator[torch.Tensor]:
        while True:
            for drawn in torch.randperm(len(lesson.states)).chunk(max(len(lesson.states) // batch, 1)):
                logits = outputs.logits(lesson.states[drawn], lesson.rest[drawn], rows) + shift
                targets = lesson.targets[drawn]
                yield functional.cross_entropy(logits, targets.float() if targets.dim() > 1 else targets)

    lessons = losses(taught, _TAUGHT_BATCH), losses(copied, _COPIED_BATCH), losses(old, _OLD_BATCH, margin)
    for step in range(steps):
        for weight, lesson in zip((1, _COPIED_WEIGHT, 1), lessons, strict=True):
            (weight * next(lesson)).backward()
        optimizer.step(min(1.5 * (1 - step / steps), 1))
        yield step / steps
    uses = outputs.trigrams.counts.floor()  # without their smoothing
    rare = uses[:-1, None] < _RARE * uses.sum()
    rare[outputs.old_count :] = False
    outputs.rows.data.copy_(rows.lerp(outputs.guide, torch.where(rare, 1, _UNLEARNED)))


@torch.no_grad()
def _bound_opening(
    outputs: OutputRows, before: torch.Tensor, start: torch.Tensor, held: torch.Tensor
) -> None:
    """If the guess at a text's first token has strayed from `before`, bring it back. Others hardly move."""
    direction = torch.linalg.solve(second_moment(held), start[0].cpu().double()).to(start)
    now = outputs.logits(start, outputs.rest(start), outputs.rows)[0].softmax(0).clamp(min=1e-12)
    moved = (before - now).clamp(min=0).sum()
    shifts = (before.lerp(now, (_OPENING_MOVED / moved).clamp(max=1)) / now).log()
    # The last column, "the rest", has no row to move.
    outputs.rows.addr_(shifts[:-1] - shifts[-1], direction / (direction @ start[0]))
