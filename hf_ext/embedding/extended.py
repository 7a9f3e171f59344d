"""`ExtendedEmbedding` and `train_new_rows`: old rows frozen, new rows trainable."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from transformers import PreTrainedModel

from hf_ext.adapters.accelerate import change_class
from hf_ext.embedding.placement import input_table, read_weight, resident_tables
from hf_ext.embedding.table import TokenEmbedding


class _NewRows(nn.Module):
    """Keeps the last rows of `weight` in a small Parameter of their own, which checkpoints never see.

    Saving writes `new_rows` into `weight` and loading reads them back, so a checkpoint is a stock one and
    `Trainer` resumes from it with the right values.
    """

    weight: torch.Tensor
    new_rows: nn.Parameter

    @property
    def first_new_id(self) -> int:
        return len(self.weight) - len(self.new_rows)

    def _flush(self) -> None:
        self.weight.data[self.first_new_id :] = self.new_rows.data

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        self._flush()
        super()._save_to_state_dict(destination, prefix, keep_vars)
        del destination[f"{prefix}new_rows"]

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any
    ) -> None:
        if (weight := state_dict.get(f"{prefix}weight")) is not None:
            state_dict = {**state_dict, f"{prefix}new_rows": weight[self.first_new_id :]}
        else:
            state_dict = {**state_dict, f"{prefix}new_rows": self.new_rows}
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)


class ExtendedEmbedding(_NewRows, TokenEmbedding):
    """The input table inside `train_new_rows`: ids from `first_new_id` on read the trainable `new_rows`."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        old = super().forward(input)
        new = functional.embedding((input - self.first_new_id).clamp(min=0), self.new_rows)
        return _scaled(self, torch.where((input >= self.first_new_id).unsqueeze(-1), new.to(old.dtype), old))

    def _table(self) -> torch.Tensor:
        self._flush()
        return super()._table()


class _ExtendedHead(_NewRows, nn.Linear):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        old = functional.linear(input, self.weight[: self.first_new_id])
        new = functional.linear(input, self.new_rows.to(self.weight.dtype))
        logits = torch.cat([old, new], dim=-1)
        return logits if self.bias is None else logits + self.bias


@contextmanager
def train_new_rows(
    model: PreTrainedModel, first_new_id: int, *, train_body: bool = False
) -> Iterator[ExtendedEmbedding]:
    """Inside the block, only the rows from `first_new_id` on can learn, in the table and in the head.

    Make the optimizer or the `Trainer` inside the block. `train_body` leaves the layers between table and
    head as trainable as they were. On any exit the rows fold back into one ordinary table.

    >>> with train_new_rows(model, first_new_id):  # doctest: +SKIP
    ...     Trainer(model, arguments, train_dataset=data).train()
    """
    check_plain_layers(model)
    if not 0 <= first_new_id < (size := input_table(model).num_embeddings):
        raise ValueError(
            f"first_new_id is {first_new_id}, but the table's ids end at {size - 1}; "
            "call hf_ext.grow_embeddings first"
        )
    table, head = resident_tables(model)
    layers: dict[Any, type[nn.Module]] = {table: ExtendedEmbedding}
    if head is not None:
        layers[head] = _ExtendedHead
    classes = {layer: type(layer) for layer in layers}
    # Kept by name, because offloading replaces the Parameter objects on every call.
    trainable = {name: value.requires_grad for name, value in model.named_parameters(remove_duplicate=False)}
    for frozen in layers if train_body else [model]:
        frozen.requires_grad_(False)

    # float32 even in a half-precision model, where small updates would round away.
    rows = {
        layer.weight: nn.Parameter(layer.weight.detach()[first_new_id:].to(torch.float32, copy=True))
        for layer in layers
    }
    for layer, cls in layers.items():
        change_class(layer, cls)
        layer.new_rows = rows[layer.weight]
    assert isinstance(table, ExtendedEmbedding)
    try:
        yield table
    finally:
        for layer, cls in classes.items():
            layer._flush()
            del layer.new_rows
            change_class(layer, cls)
        for name, value in model.named_parameters(remove_duplicate=False):
            value.requires_grad_(trainable.get(name, value.requires_grad))


def check_plain_layers(model: PreTrainedModel) -> None:
    """Refuse a model whose table or head does more than a lookup, which may be scaled, or a product."""
    table, head = input_table(model), model.get_output_embeddings()
    if isinstance(table, ExtendedEmbedding):
        raise ValueError("this model is already inside train_new_rows")
    for layer, plain in ((table, nn.Embedding), (head, nn.Linear)):
        if (
            layer is not None
            and type(layer).forward is not plain.forward
            and not (layer is table and _only_scales(table))
        ):
            raise TypeError(f"{type(layer).__name__} has a forward of its own, which training would bypass")


def _scaled(table: nn.Module, rows: torch.Tensor) -> torch.Tensor:
    """Gemma's table, and others like it, multiply what they look up."""
    scale = getattr(table, "embed_scale", None)
    return rows if scale is None else rows * (scale.to(rows) if isinstance(scale, torch.Tensor) else scale)


@torch.no_grad()
def _only_scales(table: nn.Embedding) -> bool:
    weight = read_weight(table)
    ids = torch.arange(len(weight), device=weight.device)[-8:]
    return hasattr(table, "embed_scale") and torch.equal(
        table(ids[None])[0].cpu(), _scaled(table, weight[ids]).cpu()
    )
