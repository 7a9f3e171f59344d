"""Loads a causal language model and its tokenizer, with our classes in place."""

from __future__ import annotations

import os
from typing import Any

from safetensors import SafetensorError
from transformers import AutoModelForCausalLM, PreTrainedModel, PreTrainedTokenizerBase

from hf_ext.embedding.attach import attach
from hf_ext.engine.files import HUB_OPTIONS
from hf_ext.tokenizer import load_tokenizer

# These say where the files are, so the tokenizer has to follow them too.
_LOCATION = (*HUB_OPTIONS, "subfolder")
# Unless the caller says otherwise, nothing in a folder is run or unpickled.
_NO_CODE = {"trust_remote_code": False, "use_safetensors": True}


def load(name: str | os.PathLike[str], **options: Any) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """Load a folder or a Hub repository. Options such as `device_map` and `dtype` go to transformers.

    >>> model, tokenizer = load("HuggingFaceTB/SmolLM2-135M-Instruct", device_map="auto")  # doctest: +SKIP
    """
    tokenizer = load_tokenizer(name, **{key: options[key] for key in _LOCATION if key in options})
    try:
        model = AutoModelForCausalLM.from_pretrained(name, **_NO_CODE | options)
    except SafetensorError as error:
        raise ValueError(f"{name}: the weights are not a readable safetensors file ({error})") from None
    return attach(model, tokenizer), tokenizer
