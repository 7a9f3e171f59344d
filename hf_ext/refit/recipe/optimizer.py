"""An optimizer for embedding rows. A short run meets most tokens seldom, so similar ones share updates."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from hf_ext.refit.recipe import constants

Preconditioners = Sequence[tuple[slice, Tensor]]  # slices of the rows, and matrices that damp their movement


def token_features(parts: Sequence[Tensor]) -> Tensor:
    """The principal components of several descriptions of the tokens, and a bias column."""
    joined = torch.cat([_standardized(part.float().cpu()) for part in parts], dim=1)
    axes, sizes, _ = torch.svd_lowrank(joined, min(constants.FEATURES, *joined.shape))
    features = _standardized(axes * sizes)
    return pad(features, (0, 1), value=features[:, 0].norm().item() / len(features) ** 0.5 or 1)


def _standardized(rows: Tensor) -> Tensor:
    return (rows - rows.mean(0)) / rows.var(0, correction=0).sum().sqrt().clamp(min=1e-12)


class SharedRows:
    """A row moves by its own term (Adam, at `rate`), and by a linear map of its token's features (Muon)."""

    def __init__(
        self, rows: Tensor, features: Tensor, rate: float, shared_rate: float, damping: Preconditioners = ()
    ) -> None:
        self.rows, self.own_rate, self.shared_rate = rows.requires_grad_(), rate, shared_rate
        self.features = pad(features, (0, 0, 0, len(rows) - len(features))).to(rows.device)
        self.preconditioners = [(part, matrix.to(rows)) for part, matrix in damping]
        self.forget()

    def forget(self) -> None:
        self.momentum, self.squares = torch.zeros_like(self.rows), self.rows.new_zeros(len(self.rows), 1)
        self.shared_momentum = self.rows.new_zeros(self.features.shape[1], self.rows.shape[1])
        self.steps = torch.tensor(0)

    def tensors(self, name: str) -> dict[str, Tensor]:
        """The rows under this name, and what the optimizer remembers between steps."""
        kept = "steps", "momentum", "squares", "shared_momentum"
        return {name: self.rows} | {f"{name}.{part}": getattr(self, part) for part in kept}

    @torch.no_grad()
    def step(self, scale: float) -> None:
        """Use up the rows' gradient, with the learning rates multiplied by `scale`."""
        assert self.rows.grad is not None
        gradient, self.rows.grad = self.rows.grad, None
        self.steps += 1
        first, second = constants.BETAS
        for part, matrix in self.preconditioners:
            gradient[part] = gradient[part] @ matrix.T
        self.momentum.lerp_(gradient, 1 - first)
        self.squares.lerp_(gradient.square().mean(1, keepdim=True), 1 - second)
        size = (self.squares / (1 - second ** int(self.steps))).sqrt() + 1e-9
        update, shared = self.momentum * (self.own_rate / size), self.features.T @ gradient
        self.shared_momentum.mul_(first).add_(shared)
        update += self.features @ (self.shared_rate * orthogonalized(shared + first * self.shared_momentum))
        for part, matrix in self.preconditioners:
            update[part] = update[part] @ matrix
        self.rows.sub_(update, alpha=scale * (1 - first ** int(self.steps)))


def orthogonalized(matrix: Tensor) -> Tensor:
    """Muon's Newton-Schulz iteration. torch has it only in bfloat16, which is slow on many processors."""
    if matrix.shape[0] < matrix.shape[1]:
        return orthogonalized(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix.T @ matrix
        matrix = 3.4445 * matrix + matrix @ (2.0315 * gram @ gram - 4.775 * gram)
    return matrix
