"""Loads a model and its tokenizer, with our classes in place."""

from __future__ import annotations

import os
from typing import Any

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_ext.embedding.attach import attach
from hf_ext.model.reading import read_model
from hf_ext.storage.downloading import HUB_OPTIONS, find
from hf_ext.tokenizer import load_tokenizer


def load(name: str | os.PathLike[str], **options: Any) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """Load a folder or a Hub repository. Options such as `device_map` and `dtype` go to transformers.

    A decoder comes as a causal language model, and any other model as the class that its config names.

    >>> model, tokenizer = load("HuggingFaceTB/SmolLM2-135M-Instruct", device_map="auto")  # doctest: +SKIP
    """
    # Both come from one commit, even if the branch moves meanwhile.
    place = find(name, **{key: options[key] for key in HUB_OPTIONS if key in options})
    tokenizer = load_tokenizer(place)
    return attach(read_model(place, prefer_causal=True, **options), tokenizer), tokenizer
