"""The rows of the head that learn: those of new tokens, and of the old ones that the corpus uses most."""

import math

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, linear

from hf_ext.refit.recipe import constants
from hf_ext.refit.recipe.matching import Pieces
from hf_ext.refit.recipe.optimizer import SharedRows, token_features
from hf_ext.refit.recipe.replay import Replay
from hf_ext.refit.train.body import capping, output_head


class Head:
    """Each row has a column of logits, and other tokens share the last. If `tied`, old rows are frozen."""

    def __init__(self, replay: Replay, pieces: Pieces, stream: Tensor, tied: bool) -> None:
        self.layer, self.capped, self.tied = output_head(replay.model), capping(replay.model), tied
        weight, self.device = self.layer.weight.detach().float().cpu(), self.layer.weight.device
        bias = torch.zeros(len(weight)) if self.layer.bias is None else self.layer.bias.detach().float().cpu()
        first, second, last = (torch.tensor([ids[at % len(ids)] for ids in pieces]) for at in (0, 1, -1))
        common = replay.uses.argsort(stable=True)[-constants.OLD_ROWS :]
        old = torch.cat([common, first[first < (size := len(replay.uses))]]).unique()
        self.ids, self.new = torch.cat([old, size + torch.arange(len(pieces))]), slice(len(old), None)
        self.columns = torch.full((len(weight),), len(self.ids))
        self.columns[self.ids] = torch.arange(len(self.ids))
        self.rest_ids = (self.columns[:size] == len(self.ids)).nonzero()[:, 0]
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

    def calibrate(self, states: Tensor) -> None:
        """Shift each logit until the model gives its token the frequency that it has in the corpus."""
        states, wanted = states.to(self.device), self.frequencies[:-1]
        moments = second_moment(states), second_moment(self.old_states)
        # The bias is a direction on which one language's states score 1, and the other's 0.
        means = torch.stack([states.mean(0), self.old_states.mean(0)], dim=1).cpu().double()
        is_new, is_old = torch.linalg.solve(moments[0] + moments[1], means).T.to(self.rows)
        # Pythia puts a byte that cannot start a character hundreds of nats down, and with it the whole token.
        later = self.rows - self.rows[self.firsts]
        swings = ((later @ moments[0].to(later)) * later).sum(1, keepdim=True).sqrt()
        self.rows -= later * (swings > constants.WIDEST_SWING)
        totals = torch.zeros_like(wanted).index_add_(0, self.firsts.to(self.device), wanted)[self.firsts]
        free, rest = self.new if self.tied else slice(None), self.rest(states)
        self.rows[free].addr_((wanted / totals).log()[free], is_new)
        self.rows[self.new] -= constants.SUPPRESSION * is_old
        for _ in range(4):  # iterative scaling, in bounded steps
            given = self.logits(states, rest, self.rows).softmax(1).mean(0)[:-1].clamp(min=1e-12)
            self.rows[self.new].addr_((wanted / given).log().clamp(-3, 3)[self.new], is_new)
        self.calibrated, rate = self.rows.clone(), constants.HEAD_SHARED_RATE
        self.optimizer = self.optimizer_of(self.rows, *moments, constants.HEAD_WHITENING, rate)

    def optimizer_of(self, rows: Tensor, new: Tensor, old: Tensor, power: float, rate: float) -> SharedRows:
        """Damps the directions in which the two languages' states vary most, given their second moments."""
        sizes, axes = torch.linalg.eigh(new + old)
        damping = (axes * (sizes + constants.RIDGE * sizes.median()) ** -power) @ axes.T
        damping /= (damping @ new @ damping).diagonal().mean().sqrt()
        for_old = damping @ torch.linalg.solve(new + constants.OLD_ROW_RATIO * old, new).T * (not self.tied)
        parts = (slice(self.new.start), for_old), (self.new, damping)
        return SharedRows(rows, self.features, constants.HEAD_RATE / rows.shape[1], rate, parts)

    def loss(self, states: Tensor, tokens: Tensor) -> Tensor:
        """The mean cross-entropy of each token, given the state before it. The last column is sampled."""
        states, columns = states.flatten(0, -2).to(self.device), self.columns[tokens.flatten()]
        sampled = self.rest_ids[torch.randperm(len(self.rest_ids))[: constants.OLD_ROWS]]
        rest = self.rest(states, sampled) + math.log(max(len(self.rest_ids), 1) / max(len(sampled), 1))
        return cross_entropy(self.logits(states, rest, self.rows), columns.to(self.device))

    def replay_loss(self, count: int) -> Tensor:
        drawn = torch.randint(len(self.old_states), (count,))
        logits = self.logits(self.old_states[drawn], self.old_rest[drawn], self.rows)
        return cross_entropy(logits, self.old_targets[drawn])

    def new_logits(self, states: Tensor) -> Tensor:
        return self.capped(linear(states.to(self.device), self.rows.detach()[self.new], self.bias[self.new]))

    def logits(self, states: Tensor, rest: Tensor, rows: Tensor) -> Tensor:
        return torch.cat([self.capped(linear(states, rows, self.bias)), rest], dim=1)

    def rest(self, states: Tensor, ids: Tensor | None = None) -> Tensor:
        """The last column: the log-sum-exp of the tokens that have no other. It is finite even for none."""
        ids = self.rest_ids if ids is None else ids
        rows = self.layer.weight.detach()[ids].float()
        bias = None if self.layer.bias is None else self.layer.bias.detach()[ids].float()
        parts = (self.capped(linear(part, rows, bias)) for part in states.split(256))
        return torch.cat([part.logsumexp(1, keepdim=True) for part in parts]).clamp(min=-1e4)

    def write(self) -> None:
        self.layer.weight.data[self.ids] = self.rows.data.to(self.layer.weight.dtype)
        if self.layer.bias is not None:
            self.layer.bias.data[self.ids] = self.bias.to(self.layer.bias.dtype)


def second_moment(states: Tensor) -> Tensor:
    """The mean of h h', kept invertible for few states."""
    states = states.cpu().double()
    return states.T @ states / len(states) + 1e-3 * states.var(0).median() * torch.eye(states.shape[1])
