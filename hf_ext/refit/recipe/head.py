"""The rows of the head that learn: those of new tokens, and of the old ones that the corpus uses most.

Each has a column of logits. All other tokens share one last column, which makes a step several times cheaper.
"""

from __future__ import annotations

import math

import torch
from torch.nn import functional
from transformers import PreTrainedModel

from hf_ext.refit.recipe import constants
from hf_ext.refit.recipe.matching import Pieces
from hf_ext.refit.recipe.optimizer import SharedRows, token_features
from hf_ext.refit.recipe.replay import Replay
from hf_ext.refit.train.body import capping, output_head


class Head:
    """`write` puts the rows into the model. If it stays `tied`, old rows are input rows too, and frozen."""

    def __init__(
        self, model: PreTrainedModel, pieces: Pieces, stream: torch.Tensor, replay: Replay, tied: bool
    ) -> None:
        self.layer, self.capped, self.tied, first_new_id = (
            output_head(model),
            capping(model),
            tied,
            replay.first_new_id,
        )
        weight, self.device = self.layer.weight.detach().float().cpu(), self.layer.weight.device
        bias = torch.zeros(len(weight)) if self.layer.bias is None else self.layer.bias.detach().float().cpu()
        first, second, last = (torch.tensor([ids[at % len(ids)] for ids in pieces]) for at in (0, 1, -1))
        common = torch.bincount(stream, minlength=first_new_id)[:first_new_id].argsort(stable=True)
        old = torch.cat([common[-constants.OLD_ROWS :], first[first < first_new_id]]).unique()
        self.ids, self.new = torch.cat([old, first_new_id + torch.arange(len(pieces))]), slice(len(old), None)
        self.columns = torch.full((len(weight),), len(self.ids)).index_copy(
            0, self.ids, torch.arange(len(self.ids))
        )
        self.rest_ids = (self.columns[:first_new_id] == len(self.ids)).nonzero()[:, 0]
        counts = torch.bincount(self.columns[stream], minlength=len(self.ids) + 1) + 0.5
        self.frequencies = (counts / counts.sum()).to(self.device)
        self.firsts = self.columns[torch.cat([old, first])]  # the column of each token's first piece
        # A state predicts mainly a token's first piece, so that row is mixed into the mean of the pieces.
        self.rows = weight[self.ids].lerp(weight[self.ids][self.firsts], 0.5).to(self.device)
        self.bias = bias[self.ids][self.firsts].to(self.device)
        self.features = token_features([weight[torch.cat([old, piece])] for piece in (first, second, last)])
        self.old_states = replay.states.flatten(0, 1).to(self.device)
        self.old_rest = self.rest(self.old_states)
        logits = self.logits(self.old_states, self.old_rest, self.rows)
        logits[:, len(old) : -1] = -math.inf
        self.old_targets = logits.softmax(1)

    def calibrate(self, states: torch.Tensor) -> None:
        """Shift each logit until the model gives its token the frequency that it has in the corpus.

        Its bias is a direction on which the new language's states score 1, and the old one's 0.
        """
        states, wanted = states.to(self.device), self.frequencies[:-1]
        new, old = _second_moment(states), _second_moment(self.old_states)
        means = torch.stack([states.mean(0), self.old_states.mean(0)], dim=1).cpu().double()
        is_new, is_old = torch.linalg.solve(new + old, means).T.to(self.rows)
        # Pythia puts a byte that cannot start a character hundreds of nats down, and with it the whole token.
        later = self.rows - self.rows[self.firsts]
        swings = ((later @ new.to(later)) * later).sum(1, keepdim=True).sqrt()
        self.rows -= later * (swings > constants.WIDEST_SWING)
        shares = (
            wanted / torch.zeros_like(wanted).index_add_(0, self.firsts.to(self.device), wanted)[self.firsts]
        )
        free = self.new if self.tied else slice(None)
        self.rows[free].addr_(shares.log()[free], is_new)
        self.rows[self.new] -= constants.SUPPRESSION * is_old
        rest = self.rest(states)
        for _ in range(4):  # iterative scaling, in bounded steps
            given = self.logits(states, rest, self.rows).softmax(1).mean(0)[:-1].clamp(min=1e-12)
            self.rows[self.new].addr_((wanted / given).log().clamp(-3, 3)[self.new], is_new)
        self.calibrated = self.rows.clone()
        self.optimizer = self.optimizer_of(
            self.rows, states, self.old_states, constants.HEAD_WHITENING, constants.HEAD_SHARED_RATE
        )

    def optimizer_of(
        self,
        rows: torch.Tensor,
        states: torch.Tensor,
        old_states: torch.Tensor,
        power: float,
        shared_rate: float,
    ) -> SharedRows:
        """States vary far more in a few directions, where a plain step would swing every logit."""
        new, old = _second_moment(states), _second_moment(old_states)
        sizes, axes = torch.linalg.eigh(new + old)
        damping = (axes * (sizes + constants.RIDGE * sizes.median()) ** -power) @ axes.T
        damping /= (damping @ new @ damping).diagonal().mean().sqrt()
        mostly_new = torch.linalg.solve(new + constants.OLD_ROW_RATIO * old, new).T * (not self.tied)
        preconditioners = [
            (slice(self.new.start), (damping @ mostly_new).float()),
            (self.new, damping.float()),
        ]
        return SharedRows(
            rows.requires_grad_(),
            self.features,
            (constants.HEAD_RATE / rows.shape[1], shared_rate),
            preconditioners,
        )

    def loss(self, states: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
        """The mean cross-entropy of each token, given the state before it. The last column is sampled."""
        states = states.flatten(0, -2).to(self.device)
        sampled = self.rest_ids[torch.randperm(len(self.rest_ids))[: constants.OLD_ROWS]]
        rest = self.rest(states, sampled) + math.log(max(len(self.rest_ids), 1) / max(len(sampled), 1))
        return functional.cross_entropy(
            self.logits(states, rest, self.rows), self.columns[tokens.flatten()].to(self.device)
        )

    def replay_loss(self, count: int) -> torch.Tensor:
        """The cross-entropy against the original's predictions, on some of the old language's states."""
        drawn = torch.randint(len(self.old_states), (count,))
        return functional.cross_entropy(
            self.logits(self.old_states[drawn], self.old_rest[drawn], self.rows), self.old_targets[drawn]
        )

    def new_logits(self, states: torch.Tensor) -> torch.Tensor:
        return self.capped(
            functional.linear(states.to(self.device), self.rows.detach()[self.new], self.bias[self.new])
        )

    def logits(self, states: torch.Tensor, rest: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        return torch.cat([self.capped(functional.linear(states, rows, self.bias)), rest], dim=1)

    def rest(self, states: torch.Tensor, ids: torch.Tensor | None = None) -> torch.Tensor:
        """The last column: the log-sum-exp of the tokens that have no other. It is finite even for none."""
        ids = self.rest_ids if ids is None else ids
        rows = self.layer.weight.detach()[ids].float()
        bias = None if self.layer.bias is None else self.layer.bias.detach()[ids].float()
        parts = (self.capped(functional.linear(part, rows, bias)) for part in states.split(256))
        return torch.cat([part.logsumexp(1, keepdim=True) for part in parts]).clamp(min=-1e4)

    @torch.no_grad()
    def write(self) -> None:
        self.layer.weight[self.ids] = self.rows.to(self.layer.weight.dtype)
        if self.layer.bias is not None:
            self.layer.bias[self.ids] = self.bias.to(self.layer.bias.dtype)


def _second_moment(states: torch.Tensor) -> torch.Tensor:
    """The mean of h h', kept invertible for few states."""
    states = states.cpu().double()
    return states.T @ states / len(states) + 1e-3 * states.var(0).median() * torch.eye(states.shape[1])
