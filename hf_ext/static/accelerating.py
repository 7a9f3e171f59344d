"""Lets the StaticEmbedding modules of a sentence-transformers model tokenize on the C core."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from hf_ext.embedding.static_folder import SENTENCE_TRANSFORMERS, Pooling
from hf_ext.engine.engine import Engine
from hf_ext.static.encoding import TextEncoder


class _Preprocess:
    """Stands in for one module's `preprocess`. It keeps its class, so it trains and saves as before."""

    def __init__(self, module: nn.Module) -> None:
        self.module: Any = module
        self._follow_tokenizer()

    def __call__(self, inputs: Sequence[str], prompt: str | None = None, **_: Any) -> dict[str, torch.Tensor]:
        if self._tokenizer_state() != self._state:
            self._follow_tokenizer()
        ids, bounds = self._encoder.ids([prompt + text for text in inputs] if prompt else inputs)
        return {"input_ids": torch.from_numpy(ids.astype(np.int64)), "offsets": torch.from_numpy(bounds[:-1])}

    def _tokenizer_state(self) -> tuple[Any, ...]:
        tokenizer = self.module.tokenizer
        return tokenizer, tokenizer.truncation, len(tokenizer.get_added_tokens_decoder())

    def _follow_tokenizer(self) -> None:
        tokenizer, truncation, _ = self._state = self._tokenizer_state()
        limit, side = (truncation["max_length"], truncation["direction"]) if truncation else (None, "right")
        pooling = Pooling(max_length=limit, rules=SENTENCE_TRANSFORMERS, truncation_side=side)
        self._encoder = TextEncoder(Engine(json.loads(tokenizer.to_str()), exact_scores=True), pooling)


def accelerate(model: nn.Module) -> None:
    modules = model.modules() if isinstance(model, nn.Module) else ()
    static = [module for module in modules if type(module).__name__ == "StaticEmbedding"]
    if not static:
        raise TypeError(
            f"expected a sentence-transformers model with a StaticEmbedding, and this {type(model).__name__} "
            "has none; for other models, call hf_ext.override_auto_tokenizer() before loading"
        )
    for module in static:
        vars(module)["preprocess"] = _Preprocess(module)
