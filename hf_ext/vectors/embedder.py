"""Cuts documents into chunks that fit a model, static or not, and gives their vectors."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from hf_ext.chunking.chunks import Chunker
from hf_ext.chunking.corpora import json_line
from hf_ext.embedding.static_folder import is_static
from hf_ext.static.embedding import TextEmbedding
from hf_ext.storage.downloading import Place
from hf_ext.storage.prompts import prompts_by_role
from hf_ext.vectors.sentence_model import SentenceModel
from hf_ext.vectors.writing import Batch

STATIC_MAX_TOKENS = 256  # a static model has no limit, but the mean of a long text says little


class Embedder:
    """`prefix` goes before each chunk. By default it is the model's prompt for documents."""

    def __init__(
        self, place: Place, max_tokens: int | None = None, overlap: int = 0, prefix: str | None = None
    ) -> None:
        self._model: TextEmbedding | SentenceModel
        if is_static(place):
            static = self._model = TextEmbedding.from_pretrained(place)
            pooling = static.pooling
            prompts = prompts_by_role(pooling.prompts, pooling.default_prompt_name, None)
            prompts |= {} if prefix is None else {"document": prefix}
            # Chunking bounds a text, so the model's own limit could only cut off the end of a chunk.
            static.pooling = replace(pooling, max_length=None, prompts=prompts, default_prompt_name=None)
            counted, limit = static.tokenizer, max_tokens or STATIC_MAX_TOKENS
            self._characters = 1 << 20
        else:
            model = self._model = SentenceModel(place, document_prompt=prefix)
            prompts, counted = model.prompts, model.model
            if (limit := max_tokens or counted.max_seq_length) > counted.max_seq_length:
                raise ValueError(
                    f"max_tokens is {limit:,}, but {place.name} reads only {counted.max_seq_length:,} tokens"
                )
            self._characters = 1 << 17
        self.chunker = Chunker(counted, limit, overlap=overlap, prefix=prompts["document"])
        self.settings = {
            "model": place.name,
            "revision": place.options.get("revision"),
            "max_tokens": limit,
            "overlap": overlap,
            "query_prompt": prompts["query"],
            "document_prompt": prompts["document"],
        }

    def embed(self, chunks: Iterable[dict[str, Any]]) -> Iterator[Batch]:
        """Chunks with their "text" and "tokens", a batch at a time."""
        batch: list[dict[str, Any]] = []
        held = 0
        for chunk in chunks:
            batch.append(chunk)
            # However short its text, a chunk has a vector and a place to hold.
            held += len(chunk["text"]) + 100
            if held >= self._characters:
                yield self._embedded(batch)
                batch, held = [], 0
        if batch:
            yield self._embedded(batch)

    def _embedded(self, chunks: list[dict[str, Any]]) -> Batch:
        texts = [chunk["text"] for chunk in chunks]
        lines = "".join(map(json_line, chunks)).encode()
        if isinstance(self._model, TextEmbedding):
            return Batch(self._model.encode(texts, "document"), lines)
        return Batch(self._model.encode(texts, [chunk["tokens"] for chunk in chunks], "document"), lines)
