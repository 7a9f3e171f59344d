"""The token ids that a model names: in its configs, its generation settings and its modules."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from torch import nn
from transformers import PreTrainedModel

from hf_ext.embedding.dependents import configs_of
from hf_ext.embedding.placement import input_table

_HOLDS_IDS = re.compile(
    r".*_token_(ids?|index)|.*_words_ids|.*suppress_tokens|.*_to_id|.*_(start|end|patch|newline)_id"
    r"|(bos|eos|pad|unk|mask)_index|forced_decoder_ids|sequence_bias|padding_idx"
)


def named_ids(model: PreTrainedModel) -> set[int]:
    """Those that the model cannot do without. A number that is no id of the table, such as -1, is not one."""
    found: set[int] = set()

    def note(id_: int) -> int:
        found.add(id_)
        return id_

    for _, key, value in _settings(model):
        _mapped(key, value, note)
    found.update(range(_position_origin(model)))
    rows = input_table(model).num_embeddings
    return {id_ for id_ in found if 0 <= id_ < rows}


def moved_settings(model: PreTrainedModel, new_ids: Mapping[int, int]) -> list[tuple[Any, str, Any]]:
    """The holder, the key and the new value of each setting that changes."""
    if lost := named_ids(model) - new_ids.keys():
        raise ValueError(f"{type(model).__name__} names the id {min(lost)}, so that token has to stay")
    if any(new_ids[id_] != id_ for id_ in range(_position_origin(model))):
        raise ValueError(f"{type(model).__name__} counts positions from its pad id, so that id cannot move")
    return [
        (holder, key, new)
        for holder, key, old in _settings(model)
        if (new := _mapped(key, old, lambda id_: new_ids.get(id_, id_))) != old
    ]


def _settings(model: PreTrainedModel) -> Iterator[tuple[Any, str, Any]]:
    rows = input_table(model).num_embeddings
    for holder in (*configs_of(model), getattr(model, "generation_config", None), *model.modules()):
        is_other_table = isinstance(holder, nn.Embedding) and holder.num_embeddings != rows
        for key, value in vars(holder).items() if holder is not None and not is_other_table else ():
            if _HOLDS_IDS.fullmatch(key) and isinstance(value, int | list | tuple | dict):
                yield holder, key, value


def _mapped(key: str, value: Any, move: Callable[[int], int]) -> Any:
    """The value in its own shape, with each id moved."""
    if key == "sequence_bias" and isinstance(value, dict):
        return {_mapped("", ids, move): bias for ids, bias in value.items()}
    if key == "sequence_bias":
        return [[_mapped("", ids, move), bias] for ids, bias in value]
    if key == "forced_decoder_ids":
        return [[position, _mapped("", id_, move)] for position, id_ in value]
    if isinstance(value, dict):
        return {name: _mapped("", item, move) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_mapped("", item, move) for item in value)
    return move(value) if type(value) is int else value


def _position_origin(model: PreTrainedModel) -> int:
    """RoBERTa and its kin give a text's first token the position after the pad id. In others this is 0."""
    pads = (
        vars(module).get("padding_idx")
        for path, module in model.named_modules()
        if "position" in path.rpartition(".")[2]
    )
    return max((pad + 1 for pad in pads if pad is not None), default=0)
