"""Starts and fits the rows of the head, from final states of the new language and of the old one.

Only the new tokens and the old ones that the new language uses most have a column here. All other tokens
keep their rows and share one last column, "the rest", which makes a step several times cheaper.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import torch
from torch import nn
from torch.nn import functional

from hf_ext.refit.recipe.trigrams import Trigrams
from hf_ext.refit.recipe.optimizer import SharedRows, standardized, token_features
from hf_ext.refit.recipe.teacher import Teacher

_OLD_COLUMNS = 2048
_REST_SAMPLE = 2048
_EMPTY_LOGIT = -1e4  # where "the rest" holds no token; -inf would make the loss NaN
_FEATURES = 384
_CONTEXT_WIDTH = 256
_CONTEXT_WEIGHT = 2.0
_OWN_RATE = 1e-3
_SHARED_RATE = 0.035
_CALIBRATIONS = 4
# A head row takes this share of its input row's change, or less if that would swing logits by more nats.
_INPUT_SHARE, _INPUT_SWING = 0.25, 1.0
_WIDEST_SWING = 10.0  # nats, as a root mean square over the new language's states
# Every window follows the start token. At full weight, most unprompted texts would open in the new language.
_OPENING_WEIGHT = 0.1
# Guards for the old language: new tokens start this many nats down on it, ...
_SUPPRESSION = 5.0
# ... this many of its states are in each step, ...
_OLD_BATCH = 256
# ... and old rows move freely only where the new language varies this many times more than the old.
_OLD_ROW_RATIO = 10.0


class OutputRows:
    """The rows of the head that can change, and their optimizer. `write` puts them into the head.

    In a head that stays tied, old rows are input rows too, and do not move.
    """

    def __init__(
        self,
        head: nn.Linear,
        pieces: Sequence[Sequence[int]],
        first_new_id: int,
        stream: torch.Tensor,
        old_states: torch.Tensor,
        capped: Callable[[torch.Tensor], torch.Tensor],
        tied: bool,
    ) -> None:
        self.head, self.device, self.capped, self.tied = head, head.weight.device, capped, tied
        weight = head.weight.detach().float().cpu()
        bias = torch.zeros(len(weight)) if head.bias is None else head.bias.detach().float().cpu()
        first, second, last = (torch.tensor([ids[at % len(ids)] for ids in pieces]) for at in (0, 1, -1))
        new = torch.arange(first_new_id, first_new_id + len(pieces))
        common = torch.bincount(stream, minlength=first_new_id)[:first_new_id].argsort(stable=True)
        old = torch.cat([common[-_OLD_COLUMNS:], first[first < first_new_id]]).unique()
        self.ids, self.old_count = torch.cat([old, new]), len(old)
        self.columns = torch.full((len(weight),), len(self.ids))
        self.columns[self.ids] = torch.arange(len(self.ids))
        self.trigrams = Trigrams(self.columns[stream], len(self.ids) + 1, self.device)
        self.teacher = Teacher(self.trigrams)

        rest = self.columns[:first_new_id] == len(self.ids)
        self.rest_ids = rest.nonzero()[:, 0]
        self.heads = self.columns[torch.cat([old, first])]  # the column of each token's first piece
        # A state foretells mainly a token's first piece, so that row is mixed into the mean of the pieces.
        self.rows = weight[self.ids].lerp(weight[self.ids][self.heads], 0.5).to(self.device)
        self.bias = bias[self.ids][self.heads].to(self.device)
        self.input_share = self.rows.new_zeros(())
        self.old_states = old_states.to(self.device)
        self.old_rest = self.rest(self.old_states)
        before = torch.cat(
            [capped(self.old_states @ self.rows[: len(old)].T + self.bias[: len(old)]), self.old_rest], 1
        )
        self.old_targets = before.softmax(1)

        contexts = self.trigrams.context_vectors(_CONTEXT_WIDTH)[:-1]
        described = [standardized(weight[torch.cat([old, piece])]) for piece in (first, last)]
        described.append(functional.pad(standardized(weight[second]), (0, 0, len(old), 0)))
        described.append(_CONTEXT_WEIGHT * standardized(contexts))
        self.features = token_features(described, _FEATURES)

    def start_following(self, learned: torch.Tensor, states: torch.Tensor) -> None:
        """Decide how to follow the input rows, and follow what they have `learned` so far."""
        swing = (states.to(self.device) @ (learned - learned.mean(0)).to(self.rows).T).var(0).mean().sqrt()
        self.input_share = (_INPUT_SWING / swing).clamp(max=_INPUT_SHARE)
        self.usual_direction = functional.normalize(states.mean(0), dim=0).to(self.rows)
        self.follow_inputs(learned)

    @torch.no_grad()
    def follow_inputs(self, change: torch.Tensor) -> None:
        """Add a share of the input rows' change: a model copies a token by way of that row."""
        self.rows[self.old_count :] += self._followed(change.to(self.rows))

    def pass_gradient(self, input_rows: torch.Tensor) -> None:
        """Tell the input rows what their change does to the head that follows them."""
        assert self.rows.grad is not None and input_rows.grad is not None
        told = self._followed(self.rows.grad[self.old_count :])
        input_rows.grad[: len(told)] += told.to(input_rows)

    def calibrate(self, states: torch.Tensor) -> None:
        """Share each old piece's probability among the tokens that start with it, as the corpus does.

        The head has no bias, so one is made of a direction on which states of the new language score 1 and
        states of the old language 0.
        """
        states = states.to(self.device)
        new, old = second_moment(states), second_moment(self.old_states)
        means = torch.stack([states.mean(0), self.old_states.mean(0)], dim=1).cpu().double()
        is_new, is_old = torch.linalg.solve(new + old, means).T.to(self.rows)
        self._drop_vetoes(new.to(self.rows))
        counts = self.trigrams.counts[:-1]
        shares = (
            counts / torch.zeros_like(counts).index_add_(0, self.heads.to(self.device), counts)[self.heads]
        )
        free = slice(self.old_count if self.tied else 0, None)
        self.rows[free].addr_(shares.log()[free], is_new)
        self.rows[self.old_count :] -= _SUPPRESSION * is_old

        rest = self.rest(states)
        wanted = self.teacher.frequencies[:-1]
        for _ in range(_CALIBRATIONS):
            given = self.logits(states, rest, self.rows).softmax(1).mean(0)[:-1]
            shift = (wanted / given.clamp(min=1e-12)).log().clamp(-3, 3)
            self.rows[self.old_count :].addr_(shift[self.old_count :], is_new)
        self.guide = self.rows.clone()
        self.rows.requires_grad_()
        (old_run, for_old), for_new = metrics(new, old, self.old_count, power=0.35)
        runs = [(old_run, for_old * (not self.tied)), for_new]
        self.optimizer = SharedRows(self.rows, self.features, _OWN_RATE, _SHARED_RATE, runs)

    def loss(
        self, states: torch.Tensor, windows: torch.Tensor, copied: torch.Tensor, softness: float
    ) -> torch.Tensor:
        """The cross-entropy of the states after `windows[:, :-1]`, plus that of some of the old language.

        A target is the teacher's by `softness`, from 0 to 1, and otherwise the actual token. A `copied`
        token is its own target.
        """
        states, natural = states.flatten(0, 1).to(self.device), ~copied.to(self.device)
        rest, columns = self._sampled_rest(states), self.columns[windows].to(self.device)
        logits = self.logits(states, rest, self.rows)
        targets, taught = torch.zeros_like(logits), natural.view(-1, 1) * softness
        if softness:
            guesses = logits.detach(), self.logits(states.detach(), rest.detach(), self.guide)
            targets = self.teacher.targets(guesses, columns, natural).mul_(taught)
        targets.scatter_add_(1, columns[:, 1:].reshape(-1, 1), 1 - taught)
        targets[:: copied.shape[1]] *= _OPENING_WEIGHT

        drawn = torch.randint(len(self.old_states), (_OLD_BATCH,))
        old = self.logits(self.old_states[drawn], self.old_rest[drawn], self.rows)
        return functional.cross_entropy(logits, targets) + functional.cross_entropy(
            old, self.old_predictions(drawn)
        )

    @torch.no_grad()
    def taught(self, states: torch.Tensor, rest: torch.Tensor, windows: torch.Tensor) -> torch.Tensor:
        """The teacher's targets alone, for the states after `windows[:, :-1]`."""
        columns = self.columns[windows].to(self.device)
        guesses = [self.logits(states, rest, rows) for rows in (self.rows, self.guide)]
        targets = self.teacher.targets(guesses, columns, torch.ones_like(columns[:, 1:]))
        targets[:: windows.shape[1] - 1] *= _OPENING_WEIGHT
        return targets

    def old_predictions(self, drawn: torch.Tensor) -> torch.Tensor:
        """The original model's probability of each column, for some of the old language's states."""
        before = self.old_targets[drawn]
        new = before.new_zeros(len(before), len(self.ids) - self.old_count)
        return torch.cat([before[:, :-1], new, before[:, -1:]], 1)

    def cost(self, states: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
        """The mean cross-entropy of each token, given the state before it."""
        states = states.to(self.device)
        logits = self.logits(states, self._sampled_rest(states), self.rows)
        return functional.cross_entropy(logits, self.columns[tokens].to(self.device))

    def new_logits(self, states: torch.Tensor) -> torch.Tensor:
        """Those of the new tokens, with the rows as they now are."""
        new = slice(self.old_count, None)
        return self.capped(functional.linear(states.to(self.device), self.rows.detach()[new], self.bias[new]))

    def logits(self, states: torch.Tensor, rest: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        """Of each column, if the head had these `rows`."""
        return torch.cat([self.capped(functional.linear(states, rows, self.bias)), rest], dim=1)

    def rest(self, states: torch.Tensor, ids: torch.Tensor | None = None) -> torch.Tensor:
        """The last column: the log of the summed odds of the tokens that have no other, or of some `ids`."""
        ids = self.rest_ids if ids is None else ids
        rows = self.head.weight.detach()[ids].float()
        bias = None if self.head.bias is None else self.head.bias.detach()[ids].float()
        sums = [
            self.capped(functional.linear(part, rows, bias)).logsumexp(1, keepdim=True)
            for part in states.split(256)
        ]
        return torch.cat(sums).clamp(min=_EMPTY_LOGIT)

    def take_gradient(self, input_rows: torch.Tensor) -> None:
        """Add what a tied head's new rows were told as input rows."""
        assert self.rows.grad is not None and input_rows.grad is not None
        self.rows.grad[self.old_count :] += input_rows.grad[: len(self.ids) - self.old_count]
        input_rows.grad = None

    @torch.no_grad()
    def write(self) -> None:
        """Put the rows into the head."""
        self.head.weight[self.ids] = self.rows.to(self.head.weight.dtype)
        if self.head.bias is not None:
            self.head.bias[self.ids] = self.bias.to(self.head.bias.dtype)

    def _followed(self, change: torch.Tensor) -> torch.Tensor:
        """The share of a change that tells the tokens apart, less what would make one likelier everywhere.

        GPT-2's states all lie far out in one direction, where the least change outweighs all the others.
        """
        change = change - change.mean(0)
        return self.input_share * change.addr(change @ self.usual_direction, self.usual_direction, alpha=-1)

    def _drop_vetoes(self, moment: torch.Tensor) -> None:
        """Where a token's later pieces swing its logit far, it starts from its first piece alone.

        Some models, such as Pythia, put a byte that cannot start a character hundreds of nats down. Mixed
        into a row, that rules out the token wherever it could come.
        """
        added = self.rows - self.rows[self.heads]
        swings = ((added @ moment) * added).sum(1, keepdim=True).sqrt()
        self.rows = torch.where(swings > _WIDEST_SWING, self.rows[self.heads], self.rows)

    def _sampled_rest(self, states: torch.Tensor) -> torch.Tensor:
        sampled = self.rest_ids[torch.randperm(len(self.rest_ids))[:_REST_SAMPLE]]
        return self.rest(states, sampled) + math.log(max(len(self.rest_ids), 1) / max(len(sampled), 1))


def second_moment(states: torch.Tensor) -> torch.Tensor:
    """The mean of h h', with a ridge that keeps it invertible for few states."""
    states = states.cpu().double()
    moment = states.T @ states / len(states)
    return moment + 1e-3 * states.var(0).median() * torch.eye(len(moment))


def metrics(
    new: torch.Tensor, old: torch.Tensor, old_count: int, power: float
) -> list[tuple[slice, torch.Tensor]]:
    """How freely old rows and new rows move in each direction, given both languages' second moments.

    States vary far more in a few directions, where a step of the usual size would swing every logit.
    A `power` of 0.5 evens that out in full.
    """
    sizes, axes = torch.linalg.eigh(new + old)
    damping = (axes * (sizes + 0.05 * sizes.median()) ** -power) @ axes.T
    damping /= (damping @ new @ damping).diagonal().mean().sqrt()
    mostly_new = torch.linalg.solve(new + _OLD_ROW_RATIO * old, new).T
    return [(slice(old_count), (damping @ mostly_new).float()), (slice(old_count, None), damping.float())]
