"""Soft targets for the next token, which tell a step far more than the one token that came.

A target is a product of experts, each raised to a power. One of them is the model itself, so the powers are
fitted to the actual tokens as the run goes: with fixed ones, the model would chase its own errors.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch.nn import functional

from hf_ext.refit.recipe.trigrams import Trigrams

# The model, the calibrated head, the trigrams, and frequency.
_FIRST_POWERS = (0.3, 0.2, 0.7, -0.2)
_RATE, _RIDGE = 0.1, 0.01
_LEAST_LOG_PROBABILITY = -30.0


class Teacher:
    """`trigrams` counts the head's columns, the last of which stands for many tokens."""

    def __init__(self, trigrams: Trigrams) -> None:
        self.trigrams, self.frequencies = trigrams, trigrams.counts / trigrams.counts.sum()
        self.powers = self.frequencies.new_tensor(_FIRST_POWERS)

    @torch.no_grad()
    def targets(
        self, logits: Sequence[torch.Tensor], columns: torch.Tensor, natural: torch.Tensor
    ) -> torch.Tensor:
        """A distribution for each of `columns[:, 1:]`, from the model's and the calibrated head's logits.

        The powers then learn from the tokens that are marked `natural`, which the corpus itself put there.
        """
        triples = functional.pad(columns, (1, 0), value=self.trigrams.size - 1).unfold(1, 3, 1).flatten(0, 1)
        experts = [part.log_softmax(1).clamp_(min=_LEAST_LOG_PROBABILITY) for part in logits]
        experts += [self.trigrams.predict(triples).log_(), self.frequencies.log().expand_as(experts[0])]
        product = torch.zeros_like(experts[0])
        for power, expert in zip(self.powers, experts, strict=True):
            product.addcmul_(expert, power)
        targets = product.softmax(1)
        surprises = [part.gather(1, triples[:, -1:])[:, 0] - (part * targets).sum(1) for part in experts]
        self._learn(torch.stack(surprises) * natural.flatten())
        return targets

    def _learn(self, slopes: torch.Tensor) -> None:
        """A part of a Newton step, in which the tokens' own slopes give the curvature."""
        curvature = slopes @ slopes.T / slopes.shape[1]
        curvature.diagonal().add_(_RIDGE)
        self.powers += _RATE * torch.linalg.solve_ex(curvature, slopes.mean(1)).result
