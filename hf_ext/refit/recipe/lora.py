"""LoRA by forward hooks. Unlike peft's wrappers, they change no module's class and no name in the model."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

from hf_ext.refit.recipe import constants
from hf_ext.refit.train.body import blocks

PREFIX = "low_rank."


def adaptable_layers(model: PreTrainedModel) -> dict[str, nn.Module]:
    """The unfrozen linear layers that are wider than the others, which are mostly the feed-forward ones."""
    layers = {
        name: layer
        for name, layer in blocks(model).named_modules()
        if type(layer).forward in (nn.Linear.forward, Conv1D.forward) and layer.weight.requires_grad
    }
    widths = {name: max(layer.weight.shape) for name, layer in layers.items()}
    return {name: layers[name] for name in layers if widths[name] > min(widths.values())} or layers


class _Adapter:
    def __init__(self, layer: nn.Module) -> None:
        weight = layer.get_parameter("weight").detach()
        self.target = weight if isinstance(layer, Conv1D) else weight.T  # a view, as inputs x outputs
        (inputs, outputs), rank = self.target.shape, constants.LORA_RANK
        self.scale = constants.LORA_GAIN * weight.float().std().item()
        self.down = (torch.randn(inputs, rank) / inputs**0.5).to(weight.device)
        self.up = torch.zeros(rank, outputs, device=weight.device)

    def avoid(self, _: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        """Keeps `down` and its gradient orthogonal to the principal components of these inputs."""
        states = inputs[0].flatten(0, -2).float()
        axes = torch.svd_lowrank(states, min(min(states.shape) // 4, constants.AVOIDED_AXES))[2]
        self.down -= axes @ (axes.T @ self.down)
        self.down.requires_grad_().register_hook(lambda gradient: gradient - axes @ (axes.T @ gradient))
        self.down.requires_grad_(False)

    def forward(self, _: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
        if not self.up.requires_grad:
            return output
        narrow = inputs[0].flatten(0, -2) @ self.down.to(inputs[0].dtype)
        return output.flatten(0, -2).addmm(narrow, self.up.to(narrow.dtype), alpha=self.scale).view_as(output)


@contextmanager
def lora(layers: Mapping[str, nn.Module], replay: Callable[[], object]) -> Iterator[dict[str, Tensor]]:
    """Gives the factors, which act while they require a gradient. They are merged unless the block raises."""
    adapters = {name: _Adapter(layer) for name, layer in layers.items()}
    with ExitStack() as hooks, torch.no_grad():  # the layers will change least on what `replay` reads
        for name, adapter in adapters.items():
            hooks.enter_context(layers[name].register_forward_pre_hook(adapter.avoid))
        replay()
    with ExitStack() as hooks:
        for name, adapter in adapters.items():
            hooks.enter_context(layers[name].register_forward_hook(adapter.forward))
        yield {f"{PREFIX}{name}.{k}": getattr(adapters[name], k) for name in layers for k in ("down", "up")}
    for adapter in adapters.values():
        adapter.target.add_(adapter.down.data @ adapter.up.data, alpha=adapter.scale)
