"""Gives a model rows for new tokens, each started from the old tokens that spell it."""

from __future__ import annotations

import json
from collections.abc import Sequence

import torch
from torch import nn
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_ext.embedding.extended import ExtendedEmbedding
from hf_ext.embedding.placement import input_table, resident_tables
from hf_ext.embedding.table import TokenEmbedding, rows_needed


def grow_embeddings(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, first_new_id: int) -> None:
    """Start the row of every token from `first_new_id` on at the mean of its old pieces, in table and head.

    Spare rows are used first, and the table never shrinks.

    >>> first_new_id = len(tokenizer)  # doctest: +SKIP
    >>> tokenizer.add_tokens(["<|tool|>"])  # doctest: +SKIP
    >>> grow_embeddings(model, tokenizer, first_new_id)  # doctest: +SKIP
    """
    if isinstance(input_table(model), ExtendedEmbedding):
        raise ValueError("the table cannot grow inside train_new_rows; grow it before the with block")
    limit = min(input_table(model).num_embeddings, rows_needed(tokenizer))
    if not 0 < first_new_id <= limit:
        raise ValueError(f"first_new_id is the old size of the vocabulary, 1 to {limit}, not {first_new_id}")
    pieces = old_pieces(tokenizer, first_new_id)
    table, head = resident_tables(model)
    tied = head is not None and head.weight is table.weight
    table.weight = _grown(table.weight, pieces, first_new_id)
    table.num_embeddings = model.config.get_text_config().vocab_size = len(table.weight)
    if head is not None:
        head.weight = table.weight if tied else _grown(head.weight, pieces, first_new_id)
        head.out_features = len(head.weight)
        if head.bias is not None:
            head.bias = _grown(head.bias, pieces, first_new_id)
    if "vocab_size" in vars(model):
        vars(model)["vocab_size"] = table.num_embeddings
    if isinstance(table, TokenEmbedding):
        table.tokenizer = tokenizer


def old_pieces(tokenizer: PreTrainedTokenizerBase, first_new_id: int) -> list[list[int]]:
    """For each id from `first_new_id` on, the older ids that spell it. A new byte has none."""
    backend = tokenizer.backend_tokenizer
    stages = json.loads(backend.to_str())
    vocab = backend.get_vocab(with_added_tokens=False)
    parts: dict[int, list[int]] = {}
    for left, right in stages["model"].get("merges", ()):
        if (joined := vocab.get(left + right, -1)) >= first_new_id:
            parts.setdefault(joined, [vocab[left], vocab[right]])
    for added in stages["added_tokens"]:
        if added["id"] >= first_new_id:
            text, splitter = added["content"], backend.pre_tokenizer
            words = [word for word, _ in splitter.pre_tokenize_str(text)] if splitter else [text]
            ids = [token.id for word in words for token in backend.model.tokenize(word)]
            parts[added["id"]] = [part for part in ids if part != added["id"]]

    spelled: dict[int, list[int]] = {}
    new_ids = range(first_new_id, rows_needed(tokenizer))
    for token in new_ids:
        spelled[token] = [
            piece
            for part in parts.get(token, ())
            for piece in ([part] if part < first_new_id else spelled.get(part, ()))
        ]
    return [spelled[token] for token in new_ids]


def _grown(values: torch.Tensor, pieces: Sequence[Sequence[int]], first_new_id: int) -> nn.Parameter:
    old = values.detach()[:first_new_id]
    grown = values.new_empty(max(len(values), first_new_id + len(pieces)), *values.shape[1:]).detach()
    grown[: len(values)] = values.detach()
    # A token without pieces starts near the mean row, with a little noise to tell it from its like.
    mean, spread = old.mean(0).float(), old.std(0).float().nan_to_num() / 10
    generator = torch.Generator().manual_seed(0)
    for token, ids in enumerate(pieces, first_new_id):
        if ids:
            grown[token] = old[list(ids)].float().mean(0)
        else:
            grown[token] = mean + spread * torch.randn(mean.shape, generator=generator).to(mean.device)
    return nn.Parameter(grown, values.requires_grad)
