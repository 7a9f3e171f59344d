"""How a model and its tokenizer stand at one moment, so that they can be put back."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_ext.embedding.dependents import configs_of


class Snapshot:
    """It copies no tensor: growing a table replaces it, and leaves the old one as it was."""

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        holders = [*model.modules(), *configs_of(model), getattr(model, "generation_config", None), tokenizer]
        self._states = [(holder, _copied(vars(holder))) for holder in holders if holder is not None]

    def restore(self) -> None:
        for holder, state in self._states:
            vars(holder).clear()
            vars(holder).update(_copied(state))


@contextmanager
def undone_on_error(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, body_learns: bool
) -> Iterator[Snapshot]:
    """A body that is trained changes in place, so the CPU keeps a copy of it meanwhile."""
    snapshot = Snapshot(model, tokenizer)
    body = [(value, value.detach().to("cpu", copy=True)) for value in model.parameters() if body_learns]
    try:
        yield snapshot
    except BaseException:
        snapshot.restore()
        with torch.no_grad():
            for value, before in body:
                value.copy_(before)
                value.grad = None
        raise


def _copied(state: dict[str, Any]) -> dict[str, Any]:
    return {name: copy.copy(value) if isinstance(value, dict) else value for name, value in state.items()}
