"""A change of vocabulary as one map of ids, applied to a model whole or not at all."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn
from transformers import PreTrainedModel

from hf_ext.embedding.dependents import find_dependents
from hf_ext.embedding.extended import ExtendedEmbedding
from hf_ext.embedding.named_ids import moved_settings
from hf_ext.embedding.placement import input_table, make_resident, owner_of
from hf_ext.forks import lazy


@dataclass(frozen=True)
class IdMap:
    """New id i is the old id `kept[i]`, unless it is a key of `pieces`: a new token that those ids spell."""

    kept: Sequence[int]
    pieces: Mapping[int, Sequence[int]] = field(default_factory=dict)

    @lazy
    def size(self) -> int:
        return max(len(self.kept), max(self.pieces, default=-1) + 1)

    @lazy
    def new_ids(self) -> dict[int, int]:
        return {old: new for new, old in enumerate(self.kept)}

    def rows(self, old: torch.Tensor) -> torch.Tensor:
        """A new token starts at the mean of its pieces. One without any starts near the mean of all."""
        rows = old[torch.tensor([*self.kept, *[0] * (self.size - len(self.kept))], device=old.device)]
        if self.pieces:
            known = rows[: min(self.pieces)]
            mean, spread = known.mean(0).float(), known.std(0).float().nan_to_num() / 10
            generator = torch.Generator().manual_seed(0)
        for token, ids in self.pieces.items():
            if ids:
                rows[token] = old[list(ids)].float().mean(0)
            else:  # the noise tells it from its like
                rows[token] = mean + spread * torch.randn(mean.shape, generator=generator).to(mean.device)
        return rows


def apply_id_map(model: PreTrainedModel, id_map: IdMap) -> None:
    """Changes each tensor with a place for every token, and each size and id in the model and its configs."""
    for holder, key, value in _changes(model, id_map):
        setattr(holder, key, value)


def _changes(model: PreTrainedModel, id_map: IdMap) -> list[tuple[Any, str, Any]]:
    if isinstance(input_table(model), ExtendedEmbedding):
        raise ValueError("the table cannot grow or shrink inside train_new_rows; do that before the block")
    dependents = find_dependents(model)
    changes: list[tuple[Any, str, Any]] = [(holder, key, id_map.size) for holder, key in dependents.sizes]
    changes += moved_settings(model, id_map.new_ids)
    owners = {name: owner_of(model, name) for name in dependents.axes}
    make_resident(model, {module for module, _ in owners.values()})

    made: dict[int, torch.Tensor] = {}  # by the old tensor, so that tied ones stay tied
    for name, (module, key) in owners.items():
        old, axis = getattr(module, key), dependents.axes[name]
        if id(old) not in made:
            new = id_map.rows(old.detach().movedim(axis, 0)).movedim(0, axis).contiguous()
            made[id(old)] = nn.Parameter(new, old.requires_grad) if isinstance(old, nn.Parameter) else new
        changes.append((module, key, made[id(old)]))
    return changes
