"""The one reader of a model's folder. It remembers what a copy of that folder must carry."""

from __future__ import annotations

import math
import warnings
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError, safe_open
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, PreTrainedModel

from hf_ext.adapters.transformers import loaded_commit
from hf_ext.storage.downloading import NotCached, Place, find
from hf_ext.storage.files import MODEL_CONFIG_FILE, read_object
from hf_ext.storage.origin import MODULES_FILE, Origin, read_origin
from hf_ext.tokenizer import Tokenizer

_WEIGHTS_FILE, _INDEX_FILE = "model.safetensors", "model.safetensors.index.json"
_ANY_WEIGHTS = ("*.bin", "*.pt", "*.pth", "*.h5", "*.msgpack", "*.onnx", "*.gguf", "*.safetensors")
_DTYPES = {"F64": torch.float64, "F32": torch.float32, "F16": torch.float16, "BF16": torch.bfloat16}
# Unless the caller says otherwise, nothing in a folder is run or unpickled.
_NO_CODE = {"trust_remote_code": False, "use_safetensors": True}
_SOURCE = "_hf_ext_source"


@dataclass(frozen=True)
class Source:
    """Where a model in memory came from."""

    download: dict[str, Any] = field(default_factory=dict)  # with `name_or_path`, they find its files
    placed: bool = False  # whether the caller gave a device map
    unused: dict[str, torch.Tensor] = field(default_factory=dict)  # stored, but not in its class
    random: Collection[str] = ()  # weights of its class that were not stored
    origin: Origin | None = None


def read_model(place: Place, prefer_causal: bool = False, **options: Any) -> PreTrainedModel:
    """In the class and the dtype that it was saved in. Options go to `from_pretrained`."""
    options = _NO_CODE | options | place.options
    as_stored = not (prefer_causal and (options["trust_remote_code"] or _is_decoder(place)))
    cls, files = AutoModelForCausalLM, []
    try:
        if as_stored:
            config = AutoConfig.from_pretrained(place.name, trust_remote_code=False, **place.options)
            named = (getattr(transformers, name, None) for name in config.architectures or ())
            cls, files = next(filter(None, named), AutoModel), weight_files(place)
            options = {"dtype": _dtype(files)} | options
        with _without_load_report() if as_stored else nullcontext():
            model, found = cls.from_pretrained(place.name, output_loading_info=True, **options)
    except SafetensorError as error:
        raise ValueError(f"{place.name}: the weights are not a readable safetensors file ({error})") from None
    except RuntimeError as error:
        raise ValueError(
            f"{place.name}: the weights could not be loaded as its config says ({error})"
        ) from error
    # The class may have no use for a part that another class loads, such as BERT's pooler.
    unused = {
        key: file.get_tensor(key)
        for file in map(partial(safe_open, framework="pt"), files)
        for key in set(found["unexpected_keys"]).intersection(file.keys())
    }
    download = {key: value for key, value in place.options.items() if key != "token"}
    placed = options.get("device_map") is not None
    vars(model)[_SOURCE] = Source(download, placed, unused, found["missing_keys"] if as_stored else ())
    loaded: PreTrainedModel = model
    return loaded


def has_model(place: Place) -> bool:
    """False where there is only a tokenizer. Weights that `read_model` cannot read are refused."""
    if place.is_bare_file:
        return False
    if place.file("adapter_config.json"):
        raise ValueError(
            f"{place.name} is a PEFT adapter; merge it into its model first, by merge_and_unload"
        )
    if place.file(MODEL_CONFIG_FILE) and weight_files(place):
        return True
    folder = Path(place.name, place.options.get("subfolder") or "")
    if folder.is_dir():
        others = any(
            path for pattern in _ANY_WEIGHTS for depth in ("", "*/") for path in folder.glob(depth + pattern)
        )
    else:
        others = bool(place.file(MODEL_CONFIG_FILE) or place.file(MODULES_FILE))
    if others:
        raise ValueError(
            f"{place.name}: found no {_WEIGHTS_FILE} beside a {MODEL_CONFIG_FILE}. Load the model in Python "
            "and pass it to hf_ext, or pass --tokenizer-only"
        )
    return False


def source_of(model: torch.nn.Module) -> Source:
    return vars(model).get(_SOURCE) or Source()


def was_placed(model: PreTrainedModel) -> bool:
    """Whether the caller chose its devices. transformers keeps no map that names just one."""
    return source_of(model).placed or hasattr(model, "hf_device_map") or model.device.type != "cpu"


def origin_of(model: torch.nn.Module | None, tokenizer: Tokenizer) -> Origin:
    """Of the model's folder, or else of the tokenizer's. What was built in memory has an empty one."""
    if model is not None and (origin := source_of(model).origin):
        return origin
    name, options = tokenizer.name_or_path, dict(tokenizer._found_with)
    if is_transformer := isinstance(model, PreTrainedModel):
        name, options = model.name_or_path, source_of(model).download or {"revision": loaded_commit(model)}
    elif place := getattr(model, "place", None):  # a static model
        name, options = place.name, place.options
    if not name:
        return Origin()
    try:
        place = find(name, **options)
    except FileNotFoundError:
        warnings.warn(f"{name} is gone, so only what was loaded from it can be saved", stacklevel=2)
        return Origin()
    try:
        return read_origin(place, with_modules=is_transformer)
    except NotCached:
        # An encoder may have a pooling that would be lost.
        if isinstance(model, PreTrainedModel) and not model.can_generate():
            raise
        return read_origin(place, with_modules=False)


def remember_origin(model: torch.nn.Module, origin: Origin) -> None:
    """For a later save or upload of a model that has changed since it was read."""
    vars(model)[_SOURCE] = replace(source_of(model), origin=origin)


def weight_files(place: Place) -> list[Path]:
    """The safetensors file, or all the shards. Empty if there are none."""
    if file := place.file(_WEIGHTS_FILE):
        return [file]
    index = place.file(_INDEX_FILE)
    names = read_object(index).get("weight_map", {}).values() if index else ()
    shards = {name: place.file(name) for name in names}
    if missing := [name for name, path in shards.items() if path is None]:
        raise FileNotFoundError(f"{place.name}: the shard {missing[0]} is missing")
    return list(filter(None, shards.values()))


def _is_decoder(place: Place) -> bool:
    """BERT and BART have a causal class too, whose weights their checkpoints lack."""
    if not place.file(MODEL_CONFIG_FILE):  # an adapter's folder, or an error for transformers to name
        return True
    config = AutoConfig.from_pretrained(place.name, trust_remote_code=False, **place.options)
    if type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING or config.is_encoder_decoder:
        return False
    if type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING:
        return bool(getattr(config, "is_decoder", False))
    # A decoder that was saved without its head may be a classifier or an embedding model.
    named = (getattr(transformers, name, None) for name in config.architectures or ())
    cls = next(filter(None, named), None)
    return cls is None or cls.can_generate() or not ("For" in cls.__name__ or place.file(MODULES_FILE))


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
