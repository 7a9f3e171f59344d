"""An ordinary sentence-transformers model: the teacher of `distill`, or the model of `embed`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import torch
from torch import nn

from hf_ext.core.pool.pooling import Vectors
from hf_ext.embedding.static_folder import SETTINGS_FILE, is_static
from hf_ext.storage.downloading import Place, find
from hf_ext.storage.files import read_object
from hf_ext.storage.origin import modules_of
from hf_ext.storage.prompts import prompts_by_role
from hf_ext.tokenizer.base import Tokenizer
from hf_ext.tokenizer.stock import from_stock

Role: TypeAlias = Literal["query", "document"]
Given: TypeAlias = "str | os.PathLike[str] | Place | nn.Module"

_TOKENS_ON_A_CPU, _TOKENS_ON_A_GPU = 1024, 16384  # in one batch


class SentenceModel:
    """`model` is a name, a folder or a SentenceTransformer. A prompt that is None is the model's own."""

    def __init__(
        self, model: Given, query_prompt: str | None = None, document_prompt: str | None = None
    ) -> None:
        self.place: Place | None
        if isinstance(model, nn.Module):
            self.model: Any = _checked(model)
            name = self.model.tokenizer.name_or_path
            self.place = find(name) if name else None
        else:
            self.place = find(model)
            self.model = _checked(_load(self.place))
        given = {"query": query_prompt, "document": document_prompt}
        card_at = self.place if None in given.values() else None  # reading it may take a download
        own = prompts_by_role(self.model.prompts, self.model.default_prompt_name, card_at)
        self.prompts = {role: own[role] if text is None else text for role, text in given.items()}
        self.width: int = self.model.get_embedding_dimension()

    def own_tokenizer(self) -> Tokenizer:
        """One of ours, with the ids that the model reads."""
        stock = self.model.tokenizer
        return stock if isinstance(stock, Tokenizer) else from_stock(stock)

    def encode(self, texts: Sequence[str], tokens: Sequence[int], role: Role) -> Vectors:
        """`tokens` is about how many each text has. Batches of one length waste no time on padding."""
        encode = self.model.encode_query if role == "query" else self.model.encode_document
        room = _TOKENS_ON_A_CPU if self.model.device.type == "cpu" else _TOKENS_ON_A_GPU
        vectors = np.empty((len(texts), self.width), np.float32)
        waiting = np.argsort(tokens)[::-1]
        while len(waiting):
            rows, waiting = np.split(waiting, [max(1, room // max(1, tokens[waiting[0]]))])
            batch = [texts[row] for row in rows]
            vectors[rows] = encode(
                batch, prompt=self.prompts[role], batch_size=len(batch), show_progress_bar=False
            )
        return vectors

    @torch.no_grad()
    def encode_ids(self, ids: torch.Tensor) -> torch.Tensor:
        """Of rows that have their special tokens, and no padding."""
        ids = ids.to(self.model.device)
        features = self.model.eval()({"input_ids": ids, "attention_mask": torch.ones_like(ids)})
        vectors: torch.Tensor = features["sentence_embedding"]
        return vectors[:, : self.width].float().cpu()

    def input_rows(self) -> torch.Tensor:
        rows: torch.Tensor = self.model.transformers_model.get_input_embeddings().weight
        return rows.detach().float().cpu()


def _load(place: Place) -> nn.Module:
    """Left to itself, sentence-transformers would put mean pooling on a model that was not trained for it."""
    if is_static(place):
        raise _static_error()
    settings = None if place.is_bare_file else place.file(SETTINGS_FILE)
    kind = read_object(settings).get("model_type") if settings else None
    if place.is_bare_file or not modules_of(place) or kind not in (None, "SentenceTransformer"):
        reason = f"it is a {kind}" if kind not in (None, "SentenceTransformer") else "it has no modules.json"
        raise ValueError(
            f"{place.name} makes no sentence vectors: {reason}. Give a sentence-transformers embedding "
            "model, such as sentence-transformers/all-MiniLM-L6-v2"
        )
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise ImportError(
            f'{place.name} needs sentence-transformers: pip install "hf-ext[vectors]"'
        ) from None
    options = {
        key: place.options[key] for key in ("revision", "token", "local_files_only") if key in place.options
    }
    model: nn.Module = SentenceTransformer(place.name, **options)
    # Most processors are several times slower in half precision.
    return model.float() if next(model.parameters()).device.type == "cpu" else model


def _checked(model: Any) -> Any:
    if any(type(module).__name__ in ("StaticEmbedding", "TextEmbedding") for module in model.modules()):
        raise _static_error()
    is_dense = any(cls.__name__ == "SentenceTransformer" for cls in type(model).__mro__)
    if not is_dense or len(model) < 2 or model.transformers_model is None:
        raise TypeError(
            f"this {type(model).__name__} makes no sentence vectors: expected a SentenceTransformer with a "
            "transformer and its pooling, or the name of one"
        )
    return model


def _static_error() -> ValueError:
    return ValueError("the model is static already; load it with hf_ext.TextEmbedding.from_pretrained")
