"""Loads a causal language model and its tokenizer, with our classes in place."""

from __future__ import annotations

import os
from typing import Any

from safetensors import SafetensorError
from transformers import AutoModelForCausalLM, PreTrainedModel, PreTrainedTokenizerBase

from hf_ext.adapters.transformers import loaded_commit
from hf_ext.embedding.attach import attach
from hf_ext.storage.downloading import HUB_OPTIONS, find
from hf_ext.tokenizer import load_tokenizer

# Unless the caller says otherwise, nothing in a folder is run or unpickled.
_NO_CODE = {"trust_remote_code": False, "use_safetensors": True}
_LOADED_WITH = "_hf_ext_loaded_with"
_REMEMBERED = ("cache_dir", "device_map", "local_files_only", "revision", "subfolder")


def load(name: str | os.PathLike[str], **options: Any) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """Load a folder or a Hub repository. Options such as `device_map` and `dtype` go to transformers.

    >>> model, tokenizer = load("HuggingFaceTB/SmolLM2-135M-Instruct", device_map="auto")  # doctest: +SKIP
    """
    # Both come from one commit, even if the branch moves meanwhile.
    place = find(name, **{key: options[key] for key in HUB_OPTIONS if key in options})
    tokenizer = load_tokenizer(place)
    try:
        model = AutoModelForCausalLM.from_pretrained(name, **_NO_CODE | options | place.options)
    except SafetensorError as error:
        raise ValueError(f"{name}: the weights are not a readable safetensors file ({error})") from None
    vars(model)[_LOADED_WITH] = {
        key: value
        for key, value in (options | place.options).items()
        if key in _REMEMBERED and value is not None
    }
    return attach(model, tokenizer), tokenizer


def origin_of(model: PreTrainedModel) -> dict[str, Any]:
    """The download options that, with `name_or_path`, find the files which the model came from."""
    options = {"revision": loaded_commit(model)} | vars(model).get(_LOADED_WITH, {})
    return {key: value for key, value in options.items() if key in HUB_OPTIONS}


def was_placed(model: PreTrainedModel) -> bool:
    """Whether the caller chose its devices. transformers keeps no map that names just one."""
    chosen = "device_map" in vars(model).get(_LOADED_WITH, {}) or hasattr(model, "hf_device_map")
    return chosen or model.device.type != "cpu"
