"""An optimizer for table rows in which similar tokens share their updates.

A few minutes of training meet most tokens only a handful of times. So each step moves a row by a term of
its own, and by a linear map of its token's features, which every token helps to learn.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import torch
from torch.nn import functional

_MOMENTUM = 0.8
_SQUARES_MOMENTUM = 0.98
_WARM_UP_STEPS = 5
_CONSTANT_FEATURE = 0.3


def token_features(parts: Sequence[torch.Tensor], count: int) -> torch.Tensor:
    """Join standardized descriptions of the tokens, and keep `count` principal components and a constant."""
    joined = torch.cat(list(parts), dim=1)
    axes, sizes, _ = torch.svd_lowrank(joined, min(count, *joined.shape))
    return functional.pad(standardized(axes * sizes), (0, 1), value=_CONSTANT_FEATURE)


def standardized(rows: torch.Tensor) -> torch.Tensor:
    """Centre the rows, and scale them all alike to a mean square length of 1."""
    centred = rows - rows.mean(0)
    return centred / centred.square().sum(1).mean().sqrt().clamp(min=1e-12)


class SharedRows:
    """Steps `rows` along their gradient: Adam for a row's own term, Muon for the shared map.

    `metrics` pairs runs of rows with a matrix M. Those rows then move only by (something) @ M, which damps
    or forbids directions.
    """

    def __init__(
        self,
        rows: torch.Tensor,
        features: torch.Tensor,
        own_rate: float,
        shared_rate: float,
        metrics: Sequence[tuple[slice, torch.Tensor]] = (),
    ) -> None:
        self.rows, self.own_rate, self.shared_rate = rows, own_rate, shared_rate
        self.features = functional.pad(features, (0, 0, 0, len(rows) - len(features))).to(rows.device)
        self.metrics = [(run, metric.to(rows.device)) for run, metric in metrics]
        self.momentum = torch.zeros_like(rows)
        self.squares = rows.new_zeros(len(rows), 1)
        self.shared_momentum = rows.new_zeros(features.shape[1], rows.shape[1])
        self.steps = torch.tensor(0)

    def moments(self, prefix: str) -> Iterator[tuple[str, torch.Tensor]]:
        """What it remembers between steps, by name."""
        for name in ("steps", "momentum", "squares", "shared_momentum"):
            yield f"{prefix}.{name}", getattr(self, name)

    @torch.no_grad()
    def step(self, scale: float) -> None:
        """Use up the gradient that a backward pass left, in a step `scale` times the full size."""
        gradient, self.rows.grad = self.rows.grad, None
        if gradient is None:
            return
        self.steps += 1
        scale *= min(int(self.steps) / _WARM_UP_STEPS, 1)
        for run, metric in self.metrics:
            gradient[run] = gradient[run] @ metric.T
        self.momentum.lerp_(gradient, 1 - _MOMENTUM)
        self.squares.lerp_(gradient.square().mean(1, keepdim=True), 1 - _SQUARES_MOMENTUM)
        size = (self.squares / (1 - _SQUARES_MOMENTUM ** int(self.steps))).sqrt() + 1e-9
        update = self.momentum * (self.own_rate / size)

        shared = self.features.T @ gradient
        self.shared_momentum.mul_(_MOMENTUM).add_(shared)
        direction = orthogonalized(shared.add_(self.shared_momentum, alpha=_MOMENTUM))
        update.addmm_(self.features, direction, alpha=self.shared_rate)
        for run, metric in self.metrics:
            update[run] = update[run] @ metric
        self.rows.sub_(update, alpha=scale)


def orthogonalized(matrix: torch.Tensor) -> torch.Tensor:
    """Bring every singular value near 1, by Muon's Newton-Schulz iteration.

    torch.optim.Muon does this in bfloat16, which many processors run several times slower.
    """
    if matrix.shape[0] < matrix.shape[1]:
        return orthogonalized(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix.T @ matrix
        matrix = 3.4445 * matrix + matrix @ (2.0315 * gram @ gram - 4.775 * gram)
    return matrix
