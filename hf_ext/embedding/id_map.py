"""A change of vocabulary as one map of ids, applied to a model whole or not at all."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn
from transformers import PreTrainedModel

from hf_ext.embedding.dependents import configs_of, find_dependents
from hf_ext.embedding.extended import ExtendedEmbedding
from hf_ext.embedding.placement import input_table, make_resident, owner_of
from hf_ext.forks import lazy

_ID_ENDINGS = ("_token_id", "_token_ids", "_token_index", "bad_words_ids", "force_words_ids")
_SUPPRESSED = "suppress_tokens"  # a token that is gone need not be suppressed


@dataclass(frozen=True)
class IdMap:
    """New id i is the old id `kept[i]`, unless it is a key of `pieces`: a new token, spelled by those old ids."""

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
    """Changes every tensor with a place for each token, and every size and id in the model and its configs."""
    if isinstance(input_table(model), ExtendedEmbedding):
        raise ValueError("the table cannot grow inside train_new_rows; grow it before the with block")
    dependents = find_dependents(model)
    owners = {name: owner_of(model, name) for name in dependents.axes}
    make_resident(model, {module for module, _ in owners.values()})

    changes: list[tuple[Any, str, Any]] = [(holder, key, id_map.size) for holder, key in dependents.sizes]
    changes += [(holder, key, _moved(ids, key, id_map)) for holder, key, ids in named_ids(model)]
    made: dict[int, torch.Tensor] = {}  # by the old tensor, so that tied ones stay tied
    for name, (module, key) in owners.items():
        old, axis = getattr(module, key), dependents.axes[name]
        if id(old) not in made:
            new = id_map.rows(old.detach().movedim(axis, 0)).movedim(0, axis).contiguous()
            made[id(old)] = nn.Parameter(new, old.requires_grad) if isinstance(old, nn.Parameter) else new
        changes.append((module, key, made[id(old)]))
        if isinstance(module, nn.Embedding) and module.padding_idx is not None:
            changes.append((module, "padding_idx", id_map.new_ids.get(module.padding_idx)))
    # Nothing above has changed a value, and nothing below can fail.
    for holder, key, value in changes:
        setattr(holder, key, value)


def named_ids(model: PreTrainedModel) -> list[tuple[Any, str, Any]]:
    """Each setting that holds ids: its config, its key, and an id or lists of them."""
    configs = [*configs_of(model), *filter(None, [getattr(model, "generation_config", None)])]
    return [
        (config, key, value)
        for config in configs
        for key, value in vars(config).items()
        if key.endswith((*_ID_ENDINGS, _SUPPRESSED)) and isinstance(value, int | list | tuple)
    ]


def _moved(ids: Any, key: str, id_map: IdMap) -> Any:
    """A number that was no id of the table, such as -1, stays as it is."""
    if isinstance(ids, int):
        return id_map.new_ids.get(ids, ids)
    return type(ids)(
        _moved(item, key, id_map) for item in ids if not key.endswith(_SUPPRESSED) or item in id_map.new_ids
    )
