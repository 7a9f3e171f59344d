"""Puts `TokenEmbedding` into a loaded model."""

from __future__ import annotations

from functools import cache
from typing import TypeVar

from torch import nn
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_ext.adapters.accelerate import change_class
from hf_ext.embedding.placement import input_table
from hf_ext.embedding.table import TokenEmbedding, check_fit
from hf_ext.tokenizer import Tokenizer

Model = TypeVar("Model", bound=PreTrainedModel)


def attach(model: Model, tokenizer: PreTrainedTokenizerBase | None = None) -> Model:
    """Make the model's input embeddings a `TokenEmbedding`, in place, and return the model.

    No weight is copied or moved, so tied weights stay tied and offloaded ones stay offloaded.

    >>> attach(model, tokenizer).get_input_embeddings().neighbours(" cat")  # doctest: +SKIP
    """
    table = input_table(model)
    check_fit(table.num_embeddings, tokenizer)
    if not isinstance(table, TokenEmbedding):
        cls: type = type(table)
        change_class(table, _with_our_methods(cls))
    if tokenizer is not None:
        vars(table)["tokenizer"] = tokenizer
    if isinstance(tokenizer, Tokenizer) and table.num_embeddings > len(tokenizer):
        tokenizer.model_vocab_size = table.num_embeddings
    return model


@cache
def _with_our_methods(cls: type[nn.Embedding]) -> type[TokenEmbedding]:
    """Some models subclass the table (Gemma scales its rows), and their forward has to stay."""
    return TokenEmbedding if cls is nn.Embedding else type(cls.__name__, (TokenEmbedding, cls), {})
