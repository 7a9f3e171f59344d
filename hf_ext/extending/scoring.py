"""Measures a model and its tokenizer together, in units that do not depend on the vocabulary."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch.nn import functional
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_ext.embedding.placement import input_device
from hf_ext.embedding.table import rows_needed
from hf_ext.extending.body import context_length, sample, start_id
from hf_ext.extending.texts import encode

_PROMPT_TOKENS = 16
_GENERATED_TOKENS = 24


@dataclass(frozen=True)
class Score:
    """What a text costs. Lower is better in both."""

    tokens_per_byte: float
    bits_per_byte: float


@torch.no_grad()
def score(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, chunks: Sequence[str]) -> Score:
    """Score each chunk after one unscored start token, with the full softmax."""
    device, start = input_device(model), start_id(tokenizer)
    nats, tokens = 0.0, 0
    for ids in encode(tokenizer, chunks):
        tokens += len(ids)
        for part in torch.tensor(ids, device=device).split(context_length(model)) if ids else ():
            logits = model(functional.pad(part[None, :-1], (1, 0), value=start), use_cache=False).logits[0]
            nats += functional.cross_entropy(logits.float(), part.to(logits.device), reduction="sum").item()
    size = sum(len(chunk.encode()) for chunk in chunks)
    return Score(tokens / size, nats / math.log(2) / size)


def generation_speed(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, chunks: Sequence[str]
) -> float:
    """Bytes a second when sampling a continuation of one chunk's opening.

    It is the bytes of a token, averaged over continuations of all the chunks in one batch, over the median
    time of a token when generating alone. That is far steadier than timing a few texts from end to end.
    """
    encoded = encode(tokenizer, chunks)
    length = min(_PROMPT_TOKENS, context_length(model) // 2, max(map(len, encoded)))
    prompts = torch.tensor([[start_id(tokenizer), *ids[:length]] for ids in encoded if len(ids) >= length])
    vocabulary = rows_needed(tokenizer)
    written = sample(model, prompts, _GENERATED_TOKENS, vocabulary).ids.flatten()
    tokens = tokenizer.convert_ids_to_tokens(written.tolist())
    size = statistics.mean(len(tokenizer._engine.spelling.text_bytes(token)) for token in tokens)
    times = sample(model, prompts[:1], _GENERATED_TOKENS, vocabulary).times
    return size / statistics.median(end - start for start, end in pairwise(times))
