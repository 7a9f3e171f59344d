"""The one way to undo a change of vocabulary: how a model and its tokenizer stood at one moment."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

from hf_ext.embedding.dependents import configs_of
from hf_ext.tokenizer import Tokenizer
from hf_ext.tokenizer.engines import take_vocabulary


class Snapshot:
    """It copies no tensor: resizing a table replaces it, and leaves the old one as it was."""

    def __init__(self, model: nn.Module | None, tokenizer: Tokenizer) -> None:
        holders = (
            []
            if model is None
            else [*model.modules(), *configs_of(model), getattr(model, "generation_config", None)]
        )
        self._states = [(holder, _copied(vars(holder))) for holder in holders if holder is not None]
        self._tokenizer, self._as_it_was = tokenizer, copy.copy(tokenizer)

    def restore(self) -> None:
        for holder, state in self._states:
            holder.__dict__ = _copied(state)
        take_vocabulary(self._tokenizer, self._as_it_was)


@contextmanager
def undone_on_error(
    model: nn.Module | None, tokenizer: Tokenizer, body_learns: bool = False
) -> Iterator[None]:
    """A body that is trained changes in place, so the CPU keeps a copy of it meanwhile."""
    snapshot, learning = Snapshot(model, tokenizer), model.parameters() if model and body_learns else ()
    body = [(value, value.detach().to("cpu", copy=True)) for value in learning]
    try:
        yield
    except BaseException:
        snapshot.restore()
        with torch.no_grad():
            for value, before in body:
                value.copy_(before)
                value.grad = None
        raise


def _copied(state: dict[str, Any]) -> dict[str, Any]:
    return {name: copy.copy(value) if isinstance(value, dict) else value for name, value in state.items()}
