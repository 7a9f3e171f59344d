"""The optimizer of LoRA's factors: Muon, on inputs that are whitened mostly by the old language.

A layer then changes little in the directions that the old language uses, and freely in the others.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

import torch
from torch import nn

from hf_ext.refit.recipe.lora import Factors
from hf_ext.refit.recipe.optimizer import orthogonalized

_MOMENTUM, _WARM_UP_STEPS = 0.9, 5
_OLD_WEIGHT, _RIDGE = 20.0, 0.1
_WIDEST_BLOCK = 2048  # a wider input is whitened in blocks, which bounds the memory


class LowRankSteps(torch.optim.Optimizer):
    """A step moves each entry of a factor by about `lr`. Call `whiten` before the first."""

    def __init__(self, factors: Mapping[str, torch.Tensor]) -> None:
        super().__init__([*factors.values()], {"lr": 0.0})
        self.whitenings: dict[torch.Tensor, list[torch.Tensor]] = {}

    @torch.no_grad()
    def whiten(
        self, layers: Mapping[nn.Module, Factors], read_new: Callable[[], Any], read_old: Callable[[], Any]
    ) -> None:
        """The callables run the model on each language. A factor that has not learned starts whitened."""
        new, old = (_input_moments(layers, read) for read in (read_new, read_old))
        for layer, (down, up) in layers.items():
            # In a mixture of experts, a layer may have had no turn.
            pairs = zip(new.pop(layer, ()), old.pop(layer, ()), strict=False)
            self.whitenings[down] = [_whitening(*pair) for pair in pairs]
            if not up.any():
                down.copy_(self._whitened(down, down))

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for factor in group["params"]:
            if factor.grad is None:
                continue
            if not (state := self.state[factor]):
                state.update(step=torch.tensor(0), exp_avg=torch.zeros_like(factor))
            state["step"] += 1
            slope = factor.grad.lerp(state["exp_avg"].lerp_(factor.grad, 1 - _MOMENTUM), _MOMENTUM)
            direction = self._whitened(factor, orthogonalized(self._whitened(factor, slope, back=True)))
            warmth = min(int(state["step"]) / _WARM_UP_STEPS, 1)
            factor.sub_(direction, alpha=group["lr"] * warmth * max(factor.shape) ** 0.5)

    def _whitened(self, factor: torch.Tensor, matrix: torch.Tensor, back: bool = False) -> torch.Tensor:
        if not (blocks := self.whitenings.get(factor)):
            return matrix
        pairs = zip(blocks, matrix.chunk(len(blocks)), strict=True)
        return torch.cat([(block.T if back else block) @ part for block, part in pairs])


def _input_moments(
    layers: Mapping[nn.Module, Any], read: Callable[[], Any]
) -> dict[nn.Module, list[torch.Tensor]]:
    """The mean of x x' for each block of each layer's input, less the first position, which is an outlier."""
    moments = {}

    def record(layer: nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        states = (inputs[0][:, 1:] if inputs[0].dim() > 2 else inputs[0]).flatten(0, -2).float()
        with torch.autocast("cpu", enabled=False):
            blocks = states.chunk(-(-states.shape[1] // _WIDEST_BLOCK), 1)
            moments[layer] = [block.T @ block / max(len(block), 1) for block in blocks]

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_pre_hook(record))
        read()
    return moments


def _whitening(new: torch.Tensor, old: torch.Tensor) -> torch.Tensor:
    unit = torch.eye(len(new), device=new.device)
    moment = new + _OLD_WEIGHT * old
    root = torch.linalg.cholesky(moment + (_RIDGE * moment.diagonal().mean() + 1e-12) * unit)
    return torch.linalg.solve_triangular(root, unit, upper=False).T * new.diagonal().mean().sqrt()
