"""`TextEmbedding`: a static embedding model as a torch module."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from hf_ext.core.pool.pooling import PRECISIONS, Table, Vectors
from hf_ext.embedding import static_folder
from hf_ext.embedding.static_folder import Pooling
from hf_ext.embedding.table import TokenEmbedding
from hf_ext.static import accelerating
from hf_ext.static.encoding import TextEncoder
from hf_ext.static.saving import write_static
from hf_ext.storage import cards, uploading
from hf_ext.storage.downloading import Place, find
from hf_ext.storage.files import TOKENIZER_FILE
from hf_ext.storage.licences import Licence, licence_of
from hf_ext.storage.staging import publish, staged
from hf_ext.tokenizer.base import Tokenizer
from hf_ext.tokenizer.engines import engine_of
from hf_ext.tokenizer.kinds import load_pipeline

Model = TypeVar("Model", bound=nn.Module)

CARD_METADATA = {
    "tags": ["static-embeddings", "model2vec", "sentence-transformers"],
    "pipeline_tag": "sentence-similarity",
}
_CORE_TYPES = tuple(getattr(torch, name) for name in PRECISIONS)
_SETTINGS = tuple(setting.name for setting in fields(Pooling))
_TEXTS_ON_A_DEVICE = 4096  # in one batch


class TextEmbedding(TokenEmbedding):
    """A `TokenEmbedding` that pools: a text's vector is the mean of its tokens' rows.

    `TextEmbedding.from_pretrained("minishlab/potion-base-8M").encode(["Hello", "Goodbye"])`

    In a quantized model the row of id i is `weight[mapping[i]] * token_weights[i]`.
    """

    tokenizer: Tokenizer
    mapping: torch.Tensor | None
    token_weights: torch.Tensor | None
    place: Place | None = None  # where it was loaded from

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        *,
        tokenizer: Tokenizer,
        normalize: bool = True,
        max_length: int | None = None,
        **options: Any,
    ) -> None:
        engine_of(tokenizer)
        super().__init__(num_embeddings, embedding_dim, **options)
        if self.max_norm is not None or self.padding_idx is not None:
            raise TypeError("a TextEmbedding takes no max_norm or padding_idx, which its files cannot hold")
        self.tokenizer, self.pooling = tokenizer, Pooling(normalize, max_length)
        self.register_buffer("mapping", None)
        self.register_buffer("token_weights", None)
        self._kept_encoder: TextEncoder | None = None
        if options.get("_weight") is None:
            self._check_fit()

    @classmethod
    def from_pretrained(  # type: ignore[override]
        cls,
        embeddings: torch.Tensor | str | os.PathLike[str] | Place,
        freeze: bool = True,
        *,
        tokenizer: Tokenizer | None = None,
        **options: Any,
    ) -> Self:
        """Load a folder or Hub repository of model2vec or sentence-transformers, or wrap a tensor.

        `normalize` and `max_length` replace the folder's own. Other options go to the download. With
        `freeze=False` the table trains, in float32.
        """
        settings = {name: options.pop(name) for name in _SETTINGS if name in options}
        if isinstance(embeddings, torch.Tensor):
            if tokenizer is None:
                raise TypeError("a tensor needs its tokenizer: from_pretrained(tensor, tokenizer=tokenizer)")
            rows, width = TokenEmbedding.from_pretrained(embeddings).weight.shape
            model = cls(rows, width, tokenizer=tokenizer, _weight=embeddings, _freeze=freeze, **options)
            model.pooling = Pooling(**settings)
            model._check_fit()
            return model
        place = find(embeddings, **options)
        table = static_folder.read_static_table(place)
        own = load_pipeline(find(static_folder.static_file(place, TOKENIZER_FILE)))
        pooling = static_folder.read_pooling(place, engine_of(own).spec.get("truncation"))
        if not freeze:
            table = table._replace(rows=table.rows.astype(np.float32, copy=False))
        try:
            model = cls._of(table, own if tokenizer is None else tokenizer, replace(pooling, **settings))
        except ValueError as error:
            raise ValueError(f"{place.name}: {error}") from None
        tokens, rows = engine_of(model.tokenizer).id_limit, model.num_embeddings
        if rows > tokens and pooling.rules == static_folder.MODEL2VEC:
            raise ValueError(f"{place.name}: {_misfit(tokens, rows)}")
        model.place = place
        return model.requires_grad_(not freeze)

    @classmethod
    def _of(cls, table: Table, tokenizer: Tokenizer, pooling: Pooling) -> Self:
        rows, mapping, weights = (None if array is None else torch.from_numpy(array) for array in table[:3])
        model = cls(*table.rows.shape, tokenizer=tokenizer, _weight=rows, _freeze=True)
        model.mapping, model.token_weights, model.pooling = mapping, weights, pooling
        model.num_embeddings = len(table.rows if mapping is None else mapping)
        model._check_fit()
        return model

    @staticmethod
    def accelerate(model: Model) -> Model:
        """Make a static sentence-transformers model tokenize on the C core, in place, with the same vectors.

        `model = TextEmbedding.accelerate(SentenceTransformer("minishlab/potion-base-8M"))`
        """
        accelerating.accelerate(model)
        return model

    def encode(self, texts: str | Iterable[str], prompt_name: str | None = None) -> Vectors:
        """A float32 row for each text, or one vector for one text: `model.encode(["a", "b"])`."""
        if isinstance(texts, str):
            return self.encode([texts], prompt_name)[0]
        if self.weight.device.type == "cpu" and self.weight.dtype in _CORE_TYPES:
            vectors = self._encoder().vectors(self._arrays(), texts, prompt_name)
            return np.ascontiguousarray(vectors[:, : self.pooling.truncate_dim])
        texts = list(texts)
        with torch.no_grad():
            batches = [
                self.forward(texts[first : first + _TEXTS_ON_A_DEVICE], prompt_name=prompt_name).float().cpu()
                for first in range(0, len(texts) or 1, _TEXTS_ON_A_DEVICE)
            ]
        return torch.cat(batches).numpy()

    def forward(
        self,
        input_ids: torch.Tensor | Sequence[str],
        offsets: torch.Tensor | None = None,
        *,
        attention_mask: torch.Tensor | None = None,
        prompt_name: str | None = None,
    ) -> torch.Tensor:
        """The vectors of `encode` as a tensor with gradients: `model(["a", "b"])`.

        It also takes ids without special tokens: a matrix and its `attention_mask`, or as `nn.EmbeddingBag`
        does, the ids of all texts end to end and the `offsets` at which each starts.
        """
        encoder, device = self._encoder(), self.weight.device
        if not isinstance(input_ids, torch.Tensor):
            flat = encoder.ids([input_ids] if isinstance(input_ids, str) else input_ids, prompt_name)
            input_ids = torch.from_numpy(flat.ids.astype(np.int64)).to(device)
            offsets = torch.from_numpy(flat.bounds[:-1]).to(device)
        elif prompt_name is not None:
            raise TypeError("prompt_name goes with texts, and these are ids")
        counted = input_ids != (-1 if encoder.skipped is None else encoder.skipped)
        if attention_mask is not None:
            counted &= attention_mask.bool()
        if offsets is not None and not len(offsets):
            return torch.zeros(0, self.embedding_dim, device=device)[:, : self.pooling.truncate_dim]
        table = self.weight if self.weight.dtype.itemsize >= 4 else self.weight.float()
        shares = counted.to(table.dtype)
        # Summing a table of one 1 counts the tokens of each text.
        counts = F.embedding_bag(
            torch.zeros_like(input_ids), table.new_ones(1, 1), offsets, mode="sum", per_sample_weights=shares
        )
        if self.token_weights is not None:
            shares = shares * self.token_weights[input_ids].to(table.dtype)
        rows = input_ids if self.mapping is None else self.mapping[input_ids].long()
        sums = F.embedding_bag(
            rows, table, offsets, mode="sum", sparse=self.sparse, per_sample_weights=shares
        )
        means = sums / counts.clamp(min=1)
        return (F.normalize(means) if self.pooling.normalize else means)[:, : self.pooling.truncate_dim]

    def select(self, kept: Sequence[int], tokenizer: Tokenizer) -> Self:
        """A new model for a trimmed `tokenizer`, whose id i was id `kept[i]` of this one."""
        rows, mapping, weights = self._arrays()[:3]
        ids = np.asarray(kept, np.int64)
        if mapping is None:
            rows = rows[ids]
        else:
            used, mapping = np.unique(mapping[ids], return_inverse=True)
            rows = rows[used]
        table = static_folder.checked_table(rows, mapping, None if weights is None else weights[ids])
        return self._of(table, tokenizer, self.pooling)

    def write(self, folder: Path) -> None:
        """The model's files, without a card, straight into a folder. `save_pretrained` is the safe way."""
        self._check_fit()
        write_static(folder, self._arrays(), self.tokenizer, self.pooling)

    def save_pretrained(self, save_directory: str | os.PathLike[str]) -> None:  # type: ignore[override]
        """Write a folder that model2vec and sentence-transformers also load."""
        folder = Path(save_directory)
        if (folder / static_folder.WEIGHTS_FILE).exists() and not static_folder.is_static(find(folder)):
            raise FileExistsError(f"{folder}: saving would overwrite the model there; choose another folder")
        with staged(folder) as stage:
            self.write(stage)
            # Nothing loads without the table, so old and new files are never read together.
            table = folder / static_folder.WEIGHTS_FILE
            publish(stage, table.name, before=lambda: table.unlink(missing_ok=True))

    def push_to_hub(self, repo_id: str, **options: Any) -> str:
        """Upload the model and a card: `model.push_to_hub("me/fast", private=True)`."""

        def fill(folder: Path, name: str) -> None:
            self.write(folder)
            licence = licence_of(self.place) if self.place else Licence()
            for file, content in licence.files.items():
                (folder / file).write_bytes(content)
            cards.write_card(folder, "static.md", name, CARD_METADATA | licence.metadata, model=self)

        return uploading.push(repo_id, fill, **options)

    def __getstate__(self) -> dict[str, Any]:
        """A place may hold a Hub token."""
        return super().__getstate__() | {"place": None, "_kept_encoder": None}

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, normalize={self.pooling.normalize}"

    def _encoder(self) -> TextEncoder:
        """Made again after the tokenizer or the settings change."""
        kept, engine = self._kept_encoder, engine_of(self.tokenizer)
        if kept is None or kept.engine is not engine or kept.pooling is not self.pooling:
            self._check_fit()
            kept = self._kept_encoder = TextEncoder(engine, self.pooling)
        return kept

    def _check_fit(self) -> None:
        if (tokens := engine_of(self.tokenizer).id_limit) > self.num_embeddings:
            raise ValueError(_misfit(tokens, self.num_embeddings))

    def _arrays(self) -> Table:
        """On the CPU, these share the tensors' memory."""
        rows = self.weight if self.weight.dtype in _CORE_TYPES else self.weight.float()
        weights = None if self.token_weights is None else self.token_weights.float()
        mapping, scales = (
            None if part is None else part.numpy(force=True) for part in (self.mapping, weights)
        )
        return Table(rows.numpy(force=True), mapping, scales)

    def _table(self) -> torch.Tensor:
        if self.mapping is None and self.token_weights is None:
            return self.weight.detach()
        return torch.from_numpy(static_folder.plain_rows(self._arrays()))


def _misfit(tokens: int, rows: int) -> str:
    return (
        f"the tokenizer and the table do not match: there are {tokens:,} tokens and {rows:,} rows; "
        "take both from one model"
    )
