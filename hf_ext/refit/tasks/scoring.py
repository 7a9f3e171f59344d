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
from hf_ext.refit.texts import encode
from hf_ext.refit.train.body import context_length, sample, start_id

_PROMPT_TOKENS = 16
_GENERATED_TOKENS = 24
_COPIED_BYTES = 200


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


@torch.no_grad()
def copying(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, chunks: Sequence[str]
) -> float | None:
    """Bits per byte of a line that the model has just read, with one other line between.

    That is what it takes to repeat a name from a prompt. None if the text has no two different lines.
    """
    # A byte is at most one token, so the same lines are cut the same way for every vocabulary.
    size = min(_COPIED_BYTES, (context_length(model) - 6) // 3)
    starts = (
        max(chunk.splitlines(), key=len).encode()[:size].decode(errors="ignore").strip() for chunk in chunks
    )
    lines = [line for line in dict.fromkeys(starts) if line]
    if len(lines) < 2:
        return None
    nats, rows = 0.0, encode(tokenizer, lines)
    (breaks,) = encode(tokenizer, ["\n"])
    for line, other in zip(rows, [*rows[1:], rows[0]], strict=True):
        ids = [start_id(tokenizer), *line, *breaks[-1:], *other, *breaks[-1:], *line[:-1]]
        logits = model(torch.tensor([ids], device=input_device(model)), use_cache=False).logits[
            0, len(ids) - len(line) :
        ]
        nats += functional.cross_entropy(
            logits.float(), torch.tensor(line, device=logits.device), reduction="sum"
        ).item()
    return nats / math.log(2) / sum(len(line.encode()) for line in lines)


def bytes_per_token(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, chunks: Sequence[str]
) -> float:
    """The mean size of a token that the model samples, continuing each chunk's opening."""
    encoded = encode(tokenizer, chunks)
    length = min(_PROMPT_TOKENS, context_length(model) // 2, max(map(len, encoded)))
    prompts = torch.tensor([[start_id(tokenizer), *ids[:length]] for ids in encoded if len(ids) >= length])
    written = sample(model, prompts, _GENERATED_TOKENS, rows_needed(tokenizer)).ids.flatten()
    tokens = tokenizer.convert_ids_to_tokens(written.tolist())
    return statistics.mean(len(tokenizer._engine.spelling.text_bytes(token)) for token in tokens)


def seconds_per_token(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> float:
    """The median when generating alone. That is far steadier than timing a few texts from end to end."""
    times = sample(
        model, torch.tensor([[start_id(tokenizer)]]), _GENERATED_TOKENS, rows_needed(tokenizer)
    ).times
    return statistics.median(end - start for start, end in pairwise(times))
