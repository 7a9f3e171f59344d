"""Gives a model rows for new tokens, each started from the old tokens that spell it."""

from __future__ import annotations

import json

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_ext.embedding.id_map import IdMap, apply_id_map
from hf_ext.embedding.placement import input_table
from hf_ext.embedding.table import TokenEmbedding, rows_needed
from hf_ext.spec.spelling import BYTE_TOKENS
from hf_ext.training.pieces import cutter


def grow_embeddings(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, first_new_id: int) -> None:
    """Start the row of every token from `first_new_id` on at the mean of its old pieces, in table and head.

    It takes causal, masked and encoder-decoder models. Spare rows are used first, and no table shrinks.

    >>> first_new_id = len(tokenizer)  # doctest: +SKIP
    >>> tokenizer.add_tokens(["<|tool|>"])  # doctest: +SKIP
    >>> grow_embeddings(model, tokenizer, first_new_id)  # doctest: +SKIP
    """
    model = model.get_base_model() if hasattr(model, "get_base_model") else model  # inside a PeftModel
    table = input_table(model)
    limit = min(table.num_embeddings, rows_needed(tokenizer))
    if not 0 < first_new_id <= limit:
        raise ValueError(f"first_new_id is the old size of the vocabulary, 1 to {limit}, not {first_new_id}")
    pieces = dict(enumerate(old_pieces(tokenizer, first_new_id), first_new_id))
    apply_id_map(model, IdMap(range(table.num_embeddings), pieces))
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
    if stages["model"].get("byte_fallback"):
        for char in (token for token, id_ in vocab.items() if id_ >= first_new_id and len(token) == 1):
            parts[vocab[char]] = [
                vocab[BYTE_TOKENS[byte]] for byte in char.encode() if BYTE_TOKENS[byte] in vocab
            ]
    if stages["model"]["type"] in ("WordPiece", "Unigram"):
        cut = cutter(stages["model"], first_new_id)
        parts |= {id_: cut(token) for token, id_ in vocab.items() if id_ >= first_new_id}
    for added in stages["added_tokens"]:
        if added["id"] >= first_new_id:
            text, splitter = added["content"], backend.pre_tokenizer
            text = backend.normalizer.normalize_str(text) if backend.normalizer else text
            words = [word for word, _ in splitter.pre_tokenize_str(text)] if splitter else [text]
            ids = [token.id for word in words for token in backend.model.tokenize(word)]
            parts[added["id"]] = [part for part in ids if part != added["id"]] or parts.get(added["id"], [])

    spelled: dict[int, list[int]] = {}
    new_ids = range(first_new_id, rows_needed(tokenizer))
    for token in new_ids:
        spelled[token] = [
            piece
            for part in parts.get(token, ())
            for piece in ([part] if part < first_new_id else spelled.get(part, ()))
        ]
    return [spelled[token] for token in new_ids]
