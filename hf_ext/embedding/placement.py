"""Reads and changes a module of a live model, whether or not accelerate has offloaded it."""

from __future__ import annotations

from collections.abc import Collection

import torch
from accelerate.utils import align_module_device, has_offloaded_params
from torch import nn
from transformers import PreTrainedModel

from hf_ext.adapters.accelerate import stop_offloading
from hf_ext.adapters.transformers import tied_weights


def read_weight(module: nn.Module) -> torch.Tensor:
    """The module's weight with its values, fetched from disk if it lives there."""
    with align_module_device(module):
        return module.get_parameter("weight").detach()


def input_table(model: PreTrainedModel) -> nn.Embedding:
    """The model's input table, or an error that says why it has none that we can use."""
    if not isinstance(model, PreTrainedModel):
        raise TypeError(f"expected a transformers model, not {type(model).__name__}")
    try:
        table = model.get_input_embeddings()
    except NotImplementedError:
        raise TypeError(
            f"{type(model).__name__} has no single table of tokens; load its text model alone, such as "
            "CLIPTextModel"
        ) from None
    if not isinstance(table, nn.Embedding):
        raise TypeError(f"the input layer of {type(model).__name__} is {type(table).__name__}, not a table")
    return table


def input_device(model: PreTrainedModel) -> torch.device:
    """Where ids should be sent, also for a model that PEFT wraps. An offloaded table moves them itself."""
    device = next(model.get_input_embeddings().parameters()).device
    return torch.device("cpu") if device.type == "meta" else device


def resident_tables(model: PreTrainedModel) -> tuple[nn.Embedding, nn.Linear | None]:
    """The input table and the head, brought into memory for good so that their rows can be written.

    The offloaded copy is often the source checkpoint itself, so it is never written to.
    """
    table, head = input_table(model), model.get_output_embeddings()
    if head is not None and (not isinstance(head, nn.Linear) or not head.weight.is_floating_point()):
        raise TypeError(f"the head of {type(model).__name__} must be a floating-point nn.Linear")
    make_resident(model, [module for module in (table, head) if module is not None])
    return table, head


def make_resident(model: PreTrainedModel, modules: Collection[nn.Module]) -> None:
    """Brings the weights of these modules into memory for good, with those tied that should be."""
    offloaded = [module for module in modules if has_offloaded_params(module)]
    for module in offloaded:
        stop_offloading(module)
    # Offloading replaces each Parameter on every call, so tied ones on disk are not the same object.
    for target, source in tied_weights(model).items() if offloaded else ():
        (owner, name), (source_owner, source_name) = (owner_of(model, key) for key in (target, source))
        if owner in modules and source_owner in modules:
            setattr(owner, name, getattr(source_owner, source_name))


def owner_of(model: nn.Module, key: str) -> tuple[nn.Module, str]:
    """The module that holds the tensor of a state dict's key, and its name there."""
    path, _, name = key.rpartition(".")
    return model.get_submodule(path), name


def untie_head(model: PreTrainedModel) -> None:
    """Give the head a copy of the table for its own, and record that in the config."""
    table, head = resident_tables(model)
    if head is not None and head.weight is table.weight:
        head.weight = nn.Parameter(table.weight.detach().clone(), table.weight.requires_grad)
        model.config.tie_word_embeddings = model.config.get_text_config().tie_word_embeddings = False
        model.all_tied_weights_keys = model.get_expanded_tied_weights_keys(all_submodels=True)
