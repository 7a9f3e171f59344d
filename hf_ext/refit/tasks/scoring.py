"""Measures a causal model and its tokenizer together, in units that do not depend on the vocabulary."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch.nn import functional
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_ext.embedding.placement import input_device
from hf_ext.embedding.table import rows_needed
from hf_ext.refit.extend_report import Score
from hf_ext.refit.texts import encode
from hf_ext.refit.train.body import context_length, sample, start_id
from hf_ext.tokenizer import engine_of

_LONGEST_WINDOW = 2048
_PROMPT_TOKENS = 16
_GENERATED_TOKENS = 24
_COPIED_BYTES = 200


def score(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, chunks: Sequence[str]) -> Score:
    rows, size = encode(tokenizer, chunks), sum(len(chunk.encode()) for chunk in chunks)
    return Score(sum(map(len, rows)) / size, bits(model, rows, start_id(tokenizer)) / size)


@torch.no_grad()
def bits(
    model: PreTrainedModel, rows: list[list[int]], start: int | None, among: Sequence[int] | None = None
) -> float:
    """The cost of the rows, each after an unscored `start`. The softmax is over all ids, or `among` some."""
    nats, length = 0.0, min(context_length(model), _LONGEST_WINDOW)
    for ids in rows:
        for at in range(0, len(ids), length):
            window = torch.tensor([*([] if start is None else [start]), *ids[at : at + length]])
            if len(window) > 1:
                logits = model(window[None, :-1].to(input_device(model)), use_cache=False).logits[0].float()
                chosen = logits.gather(1, window[1:, None].to(logits.device))
                nats += (
                    (logits if among is None else logits[:, list(among)]).logsumexp(1).sum() - chosen.sum()
                ).item()
    return nats / math.log(2)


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
    return statistics.mean(len(engine_of(tokenizer).spelling.text_bytes(token)) for token in tokens)


def seconds_per_token(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> float:
    """The median when generating alone. That is far steadier than timing a few texts from end to end."""
    times = sample(
        model, torch.tensor([[start_id(tokenizer)]]), _GENERATED_TOKENS, rows_needed(tokenizer)
    ).times
    return statistics.median(end - start for start, end in pairwise(times))
