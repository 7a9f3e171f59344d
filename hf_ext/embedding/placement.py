"""Reads and changes a module of a live model, whether or not accelerate has offloaded it."""

from __future__ import annotations

from types import MethodType

import torch
from accelerate.hooks import AlignDevicesHook, add_hook_to_module, remove_hook_from_module
from accelerate.utils import align_module_device, has_offloaded_params
from torch import nn
from transformers import PreTrainedModel


def change_class(module: nn.Module, cls: type[nn.Module]) -> None:
    """Swap the class in place, which keeps tied weights, hooks and every reference to the module."""
    module.__class__ = cls
    # accelerate stores the bound forward on the instance, and leaves it there when its hook is removed.
    state = vars(module)
    stored = "_old_forward" if "_old_forward" in state else "forward"
    if isinstance(state.get(stored), MethodType):
        state[stored] = MethodType(cls.forward, module)


def read_weight(module: nn.Module) -> torch.Tensor:
    """The module's weight with its values, fetched from disk if it lives there."""
    with align_module_device(module):
        return module.get_parameter("weight").detach()


def input_table(model: PreTrainedModel) -> nn.Embedding:
    """The model's input table, or an error that says why it has none that we can use."""
    if not isinstance(model, PreTrainedModel):
        raise TypeError(f"expected a transformers model, not {type(model).__name__}")
    table = model.get_input_embeddings()
    if not isinstance(table, nn.Embedding):
        raise TypeError(f"the input layer of {type(model).__name__} is {type(table).__name__}, not a table")
    return table


def input_device(model: PreTrainedModel) -> torch.device:
    """Where ids should be sent. An offloaded table moves them itself."""
    table = input_table(model)
    return torch.device("cpu") if has_offloaded_params(table) else table.weight.device


def resident_tables(model: PreTrainedModel) -> tuple[nn.Embedding, nn.Linear | None]:
    """The input table and the head, brought into memory for good so that their rows can be written.

    The offloaded copy is often the source checkpoint itself, so it is never written to.
    """
    table, head = input_table(model), model.get_output_embeddings()
    if head is not None and (not isinstance(head, nn.Linear) or not head.weight.is_floating_point()):
        raise TypeError(f"the head of {type(model).__name__} must be a floating-point nn.Linear")
    # Offloading replaces each Parameter on every call, so tied ones on disk are not the same object.
    tied = head is not None and (
        head.weight is table.weight or (has_offloaded_params(head) and bool(model.all_tied_weights_keys))
    )
    for module in (table, head):
        if module is not None and has_offloaded_params(module):
            _stop_offloading(module)
    if head is not None and tied:
        head.weight = table.weight
    return table, head


def untie_head(model: PreTrainedModel) -> None:
    """Give the head a copy of the table for its own, and record that in the config."""
    table, head = resident_tables(model)
    if head is not None and head.weight is table.weight:
        head.weight = nn.Parameter(table.weight.detach().clone(), table.weight.requires_grad)
        model.config.tie_word_embeddings = model.config.get_text_config().tie_word_embeddings = False
        model.all_tied_weights_keys = model.get_expanded_tied_weights_keys(all_submodels=True)


def _stop_offloading(module: nn.Module) -> None:
    device = vars(module)["_hf_hook"].execution_device
    with align_module_device(module):
        loaded = {
            name: nn.Parameter(value.detach().clone(), value.requires_grad)
            for name, value in module.named_parameters(recurse=False)
        }
    remove_hook_from_module(module)
    for name, value in loaded.items():
        module.register_parameter(name, value)
    add_hook_to_module(module, AlignDevicesHook(execution_device=device))
