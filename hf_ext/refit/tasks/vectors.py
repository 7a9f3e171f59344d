"""Runs an encoder: the final states of a batch of texts, and their pooled vectors."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedModel

from hf_ext.embedding.placement import input_device
from hf_ext.refit.train.body import context_length


def longest_input(model: PreTrainedModel) -> int:
    """Some models spend two positions on an offset."""
    return min(context_length(model) - 2, 512)


def encoded(
    model: PreTrainedModel, rows: Sequence[Sequence[int]], position: int | None
) -> tuple[torch.Tensor, torch.Tensor]:
    """The states, padded on the right, and each row's vector: its state at `position`, or else their mean."""
    device, encoder = (
        input_device(model),
        model.get_encoder() if model.config.is_encoder_decoder else model.base_model,
    )
    cut = [torch.tensor(row[: longest_input(model)]) for row in rows]
    ids = pad_sequence(cut, batch_first=True, padding_value=getattr(model.config, "pad_token_id", 0) or 0)
    lengths = torch.tensor([len(row) for row in cut])
    mask = torch.arange(ids.shape[1]) < lengths[:, None]
    states = encoder(input_ids=ids.to(device), attention_mask=mask.long().to(device))[0].float()
    if position is not None:
        return states, states[torch.arange(len(rows)), position % lengths]
    weights = (mask / lengths[:, None]).to(states.device)
    return states, (states * weights[..., None]).sum(1)


@torch.no_grad()
def cosines(
    model: PreTrainedModel, before: list[list[int]], after: list[list[int]], position: int | None
) -> list[float]:
    """Between the vectors of two tokenizations of each text."""
    return [
        functional.normalize(encoded(model, [old, new], position)[1]).prod(0).sum().item()
        if old != new and old and new
        else float(old == new)
        for old, new in zip(before, after, strict=True)
    ]
