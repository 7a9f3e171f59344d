"""Finds the embedding matrix in a safetensors checkpoint, and reads it alone and without torch."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hf_ext.embedding import static_folder
from hf_ext.embedding.mapped import map_tensor, tensor_names
from hf_ext.storage.downloading import NotCached, Place, find

# A table saved on its own has its own file name, so saving it into a model's folder destroys nothing.
TABLE_FILE = "embedding.safetensors"
TABLE_KEY = "embed_tokens.weight"

_WEIGHTS_FILE = "model.safetensors"
_INDEX_FILE = "model.safetensors.index.json"
_TABLE_MODULES = ("embed_tokens", "wte", "embed_in", "word_embeddings", "tok_embeddings", "shared")


def locate_table(name: str | os.PathLike[str] | Place, **hub_options: Any) -> tuple[str, str]:
    """Return the file that holds the input table, and its key there. Only that shard is downloaded."""
    place = find(name, **hub_options)
    name = place.name

    failures: dict[str, NotCached] = {}

    def fetch(file: str) -> str | None:
        try:
            return str(path) if (path := place.file(file)) else None
        except NotCached as error:
            failures[file] = error
            return None

    if static_folder.is_static(place):
        return static_folder.locate_rows(place)
    if path := fetch(TABLE_FILE) or fetch(_WEIGHTS_FILE):
        return path, _table_key(tensor_names(path), path)
    if index := fetch(_INDEX_FILE):
        try:
            shards = json.loads(Path(index).read_bytes())["weight_map"]
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{index}: expected JSON with a weight_map ({error})") from None
        key = _table_key(shards, index)
        if (path := fetch(shards[key])) is None:
            missing = FileNotFoundError(f"{name}: the shard {shards[key]}, which holds {key}, is missing")
            raise failures.get(shards[key], missing)
        return path, _table_key(tensor_names(path), path)
    missing = FileNotFoundError(f"{name}: found none of {TABLE_FILE}, {_WEIGHTS_FILE} and {_INDEX_FILE}")
    raise failures.get(_WEIGHTS_FILE) or failures.get(_INDEX_FILE) or missing


def read_table(name: str | os.PathLike[str] | Place, **hub_options: Any) -> NDArray[np.float32]:
    """Read the input table of a folder or a Hub repository as float32.

    >>> read_table("HuggingFaceTB/SmolLM2-135M").shape
    (49152, 576)
    """
    place = find(name, **hub_options)
    if static_folder.is_static(place):
        return static_folder.plain_rows(static_folder.read_static_table(place))
    path, key = locate_table(place)
    stored = map_tensor(path, key)
    if stored.dtype.kind != "f":
        raise ValueError(f"{path}: {key} is stored as {stored.dtype}; use a checkpoint that is not quantized")
    return np.array(stored, dtype=np.float32)


def _table_key(keys: Iterable[str], source: str) -> str:
    endings = tuple(f".{module}.weight" for module in _TABLE_MODULES)
    found = sorted(key for key in keys if f".{key}".endswith(endings))
    if not found:
        raise ValueError(
            f"{source}: no tensor is named like an input table ({', '.join(_TABLE_MODULES)}); "
            "load the whole model and call hf_ext.attach(model, tokenizer)"
        )
    return min(found, key=len)
