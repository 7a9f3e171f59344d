"""LoRA: a linear layer of the blocks learns a change of low rank, which is then added to its weight.

Hooks apply the changes, so no layer is replaced, and no list of layer names is needed for each kind of model.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import torch
from torch import nn
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

from hf_ext.refit.train.body import blocks

PREFIX = "low_rank."
_RANK = 16
_GAIN = 10.0  # times the spread of the layer's weights, so that one learning rate suits every model


class Factors(NamedTuple):
    """A layer's change is their product."""

    down: torch.Tensor
    up: torch.Tensor


def adaptable_layers(model: PreTrainedModel) -> dict[str, nn.Module]:
    """The layers that only multiply, less those that the caller has frozen."""
    return {
        name: layer
        for name, layer in blocks(model).named_modules()
        if type(layer).forward in (nn.Linear.forward, Conv1D.forward) and layer.weight.requires_grad
    }


def to_train(model: PreTrainedModel, factors: Mapping[str, torch.Tensor]) -> dict[nn.Module, Factors]:
    """The layers that are wider than the states, if there are some, and any that has already learned.

    Those are mostly the feed-forward ones. With the others a step is a fifth slower, and no better.
    """
    pairs = {
        name.removeprefix(PREFIX).removesuffix(".down"): Factors(down, factors[f"{name[:-4]}up"])
        for name, down in factors.items()
        if name.endswith(".down")
    }
    widths = {name: max(len(pair.down), pair.up.shape[1]) for name, pair in pairs.items()}
    wide = min(min(widths.values()) + 1, max(widths.values()))
    return {
        blocks(model).get_submodule(name): pair
        for name, pair in pairs.items()
        if widths[name] >= wide or pair.up.any()
    }


class _Change(nn.Module):
    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        weight = layer.get_parameter("weight").detach()
        weight = weight if isinstance(layer, Conv1D) else weight.T  # a view, as inputs x outputs
        inputs, outputs = weight.shape
        self.target, self.scale = weight, _GAIN * weight.float().std().item()
        self.down = nn.Parameter((torch.randn(inputs, _RANK) / inputs**0.5).to(weight.device), False)
        self.up = nn.Parameter(torch.zeros(_RANK, outputs).to(weight.device), False)

    def forward(self, _: nn.Module, inputs: tuple[torch.Tensor, ...], output: torch.Tensor) -> torch.Tensor:
        if not self.up.requires_grad:
            return output
        narrow = inputs[0].flatten(0, -2) @ self.down.to(inputs[0].dtype)
        changed = output.flatten(0, -2).addmm(narrow, self.up.to(narrow.dtype), alpha=self.scale)
        return changed.view_as(output)


@contextmanager
def low_rank(layers: Mapping[str, nn.Module]) -> Iterator[dict[str, nn.Parameter]]:
    """Gives the factors to train, which are merged if the block ends without an error.

    They cost no time until they are set to require a gradient.
    """
    changes = {name: _Change(layer) for name, layer in layers.items()}
    with ExitStack() as hooks:
        for name, change in changes.items():
            hooks.enter_context(layers[name].register_forward_hook(change.forward))
        yield {
            f"{PREFIX}{name}.{part}": factor
            for name, change in changes.items()
            for part, factor in change.named_parameters()
        }
    with torch.no_grad():
        for change in changes.values():
            change.target.add_(change.down @ change.up, alpha=change.scale)


@contextmanager
def switched_off(factors: Collection[torch.Tensor]) -> Iterator[None]:
    """Inside the block the layers answer as the original's did."""
    active = [factor.requires_grad_(False) for factor in factors if factor.requires_grad]
    try:
        yield
    finally:
        for factor in active:
            factor.requires_grad_()
