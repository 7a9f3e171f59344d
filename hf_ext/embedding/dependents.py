"""Everything in a model that has a place for each token: tables, heads, biases, and their sizes.

Names do not tell, and a shape can match by chance. So the model is built twice without weights, for
vocabularies that differ by one token, and the two are compared.
"""

from __future__ import annotations

import copy
from dataclasses import dataclass
from itertools import chain
from typing import Any

import torch
from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel

from hf_ext.embedding.placement import input_table


@dataclass(frozen=True)
class Dependents:
    axes: dict[str, int]  # by the name of a tensor: its axis of tokens
    sizes: list[tuple[Any, str]]  # the attributes of modules and configs that hold the number of tokens


def find_dependents(model: PreTrainedModel) -> Dependents:
    """Refuses a model with a tensor that may depend on the vocabulary in a way that is not clear."""
    rows, head = input_table(model).num_embeddings, model.get_output_embeddings()
    same, larger = (_skeleton(model, rows, size) for size in (rows, rows + 1))
    shapes, larger_shapes = (
        {name: value.shape for name, value in tensors(m).items()} for m in (same, larger)
    )
    # These two are known even of a model that cannot be built from its config alone.
    layers = [input_table(model), *([head] if getattr(head, "out_features", None) == rows else [])]
    of_layers = {id(value) for layer in layers for value in layer.parameters(recurse=False)}

    axes = {}
    for name, value in tensors(model).items():
        as_built = shapes.get(name) == value.shape
        may_depend = shapes[name] != larger_shapes[name] if as_built else rows in value.shape
        if not may_depend and id(value) not in of_layers:
            continue
        growth = [b - a for a, b in zip(shapes.get(name, ()), larger_shapes.get(name, ()), strict=False)]
        axis = 0 if id(value) in of_layers else growth.index(1) if sum(growth) == 1 and 1 in growth else None
        if axis is None or value.shape[axis : axis + 1] != (rows,) or not value.is_floating_point():
            raise ValueError(
                f"{type(model).__name__} has a tensor {name} of shape {tuple(value.shape)} and type "
                f"{value.dtype}, which seems to depend on its {rows:,} tokens in a way that hf-ext cannot "
                "follow. If the model is quantized or has adapters, start from the plain or the merged one"
            )
        axes[name] = axis

    sizes = [(config, key) for config in configs_of(model) for key in _size_keys(config, rows)]
    sizes += [(model.config.get_text_config(), "vocab_size")] if not sizes else []
    sizes += zip(layers, ("num_embeddings", "out_features"), strict=False)
    grown = dict(larger.named_modules(remove_duplicate=False))
    for path, module in model.named_modules(remove_duplicate=False):
        known = vars(grown[path]) if path in grown else {}
        sizes += [
            (module, key)
            for key, value in vars(module).items()
            if _is(value, rows) and _is(known.get(key), rows + 1)
        ]
    return Dependents(axes, sizes)


def tensors(model: nn.Module) -> dict[str, torch.Tensor]:
    """Parameters and buffers, under every name that they have."""
    return dict(
        chain(model.named_parameters(remove_duplicate=False), model.named_buffers(remove_duplicate=False))
    )


def configs_of(holder: nn.Module | PreTrainedConfig) -> list[PreTrainedConfig]:
    """Each config in a model or a config, once. An encoder and a decoder often have copies of their own."""
    found = (
        [vars(module).get("config") for module in holder.modules()]
        if isinstance(holder, nn.Module)
        else [holder]
    )
    configs = {id(config): config for config in found if isinstance(config, PreTrainedConfig)}
    for config in list(configs.values()):
        for inner in vars(config).values():
            if isinstance(inner, PreTrainedConfig):
                configs |= {id(each): each for each in configs_of(inner)}
    return list(configs.values())


def _size_keys(config: PreTrainedConfig, rows: int) -> list[str]:
    return [
        key
        for key, value in vars(config).items()
        if "vocab_size" in key and key != "type_vocab_size" and _is(value, rows)
    ]


def _is(value: Any, number: int) -> bool:
    return type(value) is int and value == number


def _skeleton(model: PreTrainedModel, rows: int, size: int) -> nn.Module:
    """The model for `size` tokens, without weights. Empty if its class needs more than a config."""
    config = copy.deepcopy(model.config)
    for part in configs_of(config):
        for key in _size_keys(part, rows):
            setattr(part, key, size)
    try:
        with torch.device("meta"):
            return type(model)(config)
    except TypeError:
        return nn.Module()
