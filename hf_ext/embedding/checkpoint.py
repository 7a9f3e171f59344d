"""Finds the input table in a safetensors checkpoint, and reads it alone and without torch."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from hf_ext.storage.downloading import NotCached, Place, find

# A table saved on its own has its own file name, so saving it into a model's folder destroys nothing.
TABLE_FILE = "embedding.safetensors"
TABLE_KEY = "embed_tokens.weight"

_WEIGHTS_FILE = "model.safetensors"
_INDEX_FILE = "model.safetensors.index.json"
_TABLE_MODULES = ("embed_tokens", "wte", "embed_in", "word_embeddings", "tok_embeddings", "shared")
_STORED_AS = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}


def locate_table(name: str | os.PathLike[str] | Place, **hub_options: Any) -> tuple[str, str]:
    """Return the file that holds the input table, and its key there. Only that shard is downloaded."""
    place = find(name, **hub_options)
    name = place.name

    def fetch(file: str) -> str | None:
        with suppress(NotCached):
            return str(path) if (path := place.file(file)) else None
        return None

    if path := fetch(TABLE_FILE) or fetch(_WEIGHTS_FILE):
        return path, _table_key(_keys(path), path)
    if index := fetch(_INDEX_FILE):
        try:
            shards = json.loads(Path(index).read_bytes())["weight_map"]
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{index}: expected JSON with a weight_map ({error})") from None
        key = _table_key(shards, index)
        if (path := fetch(shards[key])) is None:
            raise FileNotFoundError(f"{name}: the shard {shards[key]}, which holds {key}, is missing")
        return path, _table_key(_keys(path), path)
    raise FileNotFoundError(f"{name}: found none of {TABLE_FILE}, {_WEIGHTS_FILE} and {_INDEX_FILE}")


def read_table(name: str | os.PathLike[str] | Place, **hub_options: Any) -> NDArray[np.float32]:
    """Read the input table of a folder or a Hub repository as float32.

    >>> read_table("HuggingFaceTB/SmolLM2-135M").shape
    (49152, 576)
    """
    path, key = locate_table(name, **hub_options)
    # safetensors gives no numpy array for bfloat16, the commonest type, so map the bytes directly.
    with open(path, "rb") as file:
        entry = json.loads(file.read(int.from_bytes(file.read(8), "little")))[key]
        start = file.tell() + entry["data_offsets"][0]
    if entry["dtype"] not in _STORED_AS:
        raise ValueError(
            f"{path}: {key} is stored as {entry['dtype']}; use a checkpoint that is not quantized"
        )
    stored = np.memmap(path, np.dtype(_STORED_AS[entry["dtype"]]), "r", start, tuple(entry["shape"]))
    if entry["dtype"] == "BF16":
        return (np.array(stored, dtype=np.uint32) << 16).view(np.float32)
    return np.array(stored, dtype=np.float32)


def _keys(path: str) -> list[str]:
    try:
        with safe_open(path, framework="numpy") as file:
            return list(file.keys())
    except SafetensorError as error:
        raise ValueError(f"{path}: not a readable safetensors file ({error})") from None


def _table_key(keys: Iterable[str], source: str) -> str:
    endings = tuple(f".{module}.weight" for module in _TABLE_MODULES)
    found = sorted(key for key in keys if f".{key}".endswith(endings))
    if not found:
        raise ValueError(
            f"{source}: no tensor is named like an input table ({', '.join(_TABLE_MODULES)}); "
            "load the whole model and call hf_ext.attach(model, tokenizer)"
        )
    return min(found, key=len)
