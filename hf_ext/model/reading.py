"""Loads any text model as its checkpoint has it, and saves it with the same set of tensors."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError, safe_open
from transformers import AutoConfig, AutoModel, PreTrainedModel

from hf_ext.embedding.placement import input_table
from hf_ext.storage.downloading import Place
from hf_ext.storage.files import MODEL_CONFIG_FILE, read_object

_WEIGHTS_FILE, _INDEX_FILE = "model.safetensors", "model.safetensors.index.json"
_OTHER_WEIGHTS = (".bin", ".pt", ".pth", ".h5", ".msgpack", ".onnx", ".gguf", ".safetensors")
_DTYPES = {"F64": torch.float64, "F32": torch.float32, "F16": torch.float16, "BF16": torch.bfloat16}
_AS_STORED = "_hf_ext_as_stored"


def load_model(place: Place) -> PreTrainedModel | None:
    """None where there is only a tokenizer. Nothing in the folder is run or unpickled."""
    if place.is_bare_file or not place.file(MODEL_CONFIG_FILE):
        return None
    if not (files := _weight_files(place)):
        folder = Path(place.name)
        if folder.is_dir() and not any(path.suffix in _OTHER_WEIGHTS for path in folder.iterdir()):
            return None
        raise ValueError(
            f"{place.name}: found no {_WEIGHTS_FILE}. Load the model in Python and call hf_ext.trim, "
            "or pass --tokenizer-only"
        )
    options = place.options | {"trust_remote_code": False}
    config = AutoConfig.from_pretrained(place.name, **options)
    named = (getattr(transformers, name, None) for name in config.architectures or ())
    cls: Any = next(filter(None, named), AutoModel)
    try:
        stored = {key: file for file in files for key in safe_open(file, "pt").keys()}  # noqa: SIM118
        with _without_load_report():
            model, found = cls.from_pretrained(
                place.name, dtype=_dtype(files), use_safetensors=True, output_loading_info=True, **options
            )
    except (SafetensorError, RuntimeError) as error:
        raise ValueError(
            f"{place.name}: the weights are damaged, or do not fit its config ({error})"
        ) from None

    # The class may have no use for a part that another class loads, such as BERT's pooler.
    unused = {
        key: safe_open(stored[key], "pt").get_tensor(key) for key in found["unexpected_keys"] if key in stored
    }
    for key, value in unused.items():
        if input_table(model).num_embeddings in value.shape:
            raise ValueError(
                f"{place.name}: {key}, of shape {tuple(value.shape)}, seems to depend on the vocabulary, but "
                f'{type(model).__name__} has no place for it. Name its class in "architectures" of '
                f"{MODEL_CONFIG_FILE}, or load the model in Python and call hf_ext.trim, which leaves it out"
            )
    vars(model)[_AS_STORED] = unused, set(found["missing_keys"])
    loaded: PreTrainedModel = model
    return loaded


def save_model(model: PreTrainedModel, folder: Path) -> None:
    """Weights that the source lacked are random, and are left out again."""
    unused, random = vars(model).get(_AS_STORED, ({}, ()))
    state = {key: value for key, value in model.state_dict().items() if key not in random} | unused
    noted = model.config.architectures, model.config.dtype  # saving writes these into the config
    try:
        model.save_pretrained(folder, state_dict=state if unused or random else None)
    except SafetensorError as error:
        raise OSError(f"cannot write the weights to {folder.parent}: {error}") from None
    finally:
        model.config.architectures, model.config.dtype = noted


def _weight_files(place: Place) -> list[Path]:
    if file := place.file(_WEIGHTS_FILE):
        return [file]
    index = place.file(_INDEX_FILE)
    shards = (
        {name: place.file(name) for name in read_object(index).get("weight_map", {}).values()}
        if index
        else {}
    )
    if missing := [name for name, path in shards.items() if path is None]:
        raise FileNotFoundError(f"{place.name}: the shard {missing[0]} is missing")
    return list(filter(None, shards.values()))


def _dtype(files: list[Path]) -> torch.dtype | str:
    """That of most of the weights. config.json may name another, which would round them or double them."""
    sizes: Counter[str] = Counter()
    for file in map(partial(safe_open, framework="pt"), files):
        for tensor in map(file.get_slice, file.keys()):
            sizes[tensor.get_dtype()] += math.prod(tensor.get_shape())
    return next((_DTYPES.get(name, "auto") for name, _ in sizes.most_common(1)), "auto")


@contextmanager
def _without_load_report() -> Iterator[None]:
    """It would call unexpected what is carried over."""
    level = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(level)
