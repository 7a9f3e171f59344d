"""Runs a model to see what a trimmed vocabulary costs it, and that the tokens kept mean what they did."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from inspect import signature
from itertools import accumulate, pairwise

import numpy as np
import torch
from torch.nn import functional
from transformers import PreTrainedModel

from hf_ext.embedding.id_map import IdMap, applying
from hf_ext.embedding.placement import input_device, input_table
from hf_ext.engine.engine import Engine
from hf_ext.engine.options import EncodeOptions
from hf_ext.refit.choose.renumbering import renumbered
from hf_ext.storage.origin import Origin
from hf_ext.refit.trim_report import Costs, Trial
from hf_ext.tokenizer import Tokenizer

_RUN_BYTES = 12_000  # the model reads this much of the text set aside
_LONGEST_INPUT = 256  # tokens
_PROBE_TOKENS = 12


def try_out(
    model: PreTrainedModel | None, tokenizer: Tokenizer, id_map: IdMap, lines: Sequence[str], origin: Origin
) -> Trial:
    """The model is not changed: it reads the new cuts in its own ids, and predicts only the tokens kept."""
    engine, old_ids = tokenizer._engine, np.array(id_map.kept)
    trimmed, sizes = renumbered(engine, id_map.new_ids), [len(line.encode()) for line in lines]

    def cuts(texts: Sequence[str], wrapped: bool) -> tuple[list[list[int]], list[list[int]]]:
        new = [old_ids[ids].tolist() for ids in _cuts(trimmed, texts, wrapped)]
        return _cuts(engine, texts, wrapped), new

    before, after = cuts(lines, False)
    bits: Sequence[float | None] = (None, None)
    cosines = []
    if model is not None and _is_causal(model) and not origin.sentence_files:
        count = _affordable(sizes)
        start = next(
            (id_ for id_ in (tokenizer.bos_token_id, tokenizer.eos_token_id) if id_ is not None), None
        )
        nats = [
            _nats(model, start, *pair, id_map) for pair in zip(before[:count], after[:count], strict=True)
        ]
        bits = (np.sum(nats, axis=0) / math.log(2) / sum(sizes[:count])).tolist()
    elif model is not None:
        count = _affordable(
            [size * (old != new) for size, old, new in zip(sizes, before, after, strict=True)]
        )
        pairs = zip(*cuts(lines[:count], True), strict=True)
        cosines = [_cosine(model, *pair, origin.pooled_position) for pair in pairs]

    def costs(rows: list[list[int]], bits_per_byte: float | None) -> Costs:
        tokens, unknown_id = sum(map(len, rows)), engine.vocabulary.unknown_id
        unknown = 0 if unknown_id is None else sum(ids.count(unknown_id) for ids in rows)
        return Costs(tokens / sum(sizes), unknown / max(tokens, 1), bits_per_byte)

    return Trial(
        lines=len(lines),
        cut_as_before=sum(old == new for old, new in zip(before, after, strict=True)) / len(lines),
        before=costs(before, bits[0]),
        after=costs(after, bits[1]),
        mean_cosine=float(np.mean(cosines)) if cosines else None,
        lowest_cosine=min(cosines, default=None),
    )


@contextmanager
def applying_checked(model: PreTrainedModel, id_map: IdMap) -> Iterator[None]:
    """`applying`, unless the model then computes something else: it holds ids where nothing shows them."""
    new = np.linspace(0, id_map.size - 1, _PROBE_TOKENS).astype(int).tolist()
    before = _output(model, [id_map.kept[id_] for id_ in new])
    rows = input_table(model).num_embeddings
    refusal = f"{type(model).__name__} depends on its token ids in a way that hf-ext cannot follow"
    with applying(model, id_map):
        try:
            after = _output(model, new)
        except (RuntimeError, IndexError) as error:
            raise ValueError(f"{refusal}: once trimmed it fails ({error})") from None
        if before.shape != after.shape and before.shape[-1] == rows:
            before = before[..., list(id_map.kept)]
        tolerance = max(1e-3, 4 * torch.finfo(model.dtype).eps) * before.norm()
        if before.shape != after.shape or (after - before).norm() > tolerance:
            raise ValueError(f"{refusal}: once trimmed it gives other outputs for the same tokens")
        yield


def _cuts(engine: Engine, texts: Sequence[str], wrapped: bool) -> list[list[int]]:
    options = EncodeOptions(add_special_tokens=wrapped, missing_bytes="ignore")
    ids, bounds = engine.encode_flat(tuple(texts), options)
    return [ids[start:end].tolist() for start, end in pairwise(bounds)]


def _affordable(sizes: list[int]) -> int:
    """How many of the first lines to measure, given the bytes that the model must read for each."""
    return sum(read < _RUN_BYTES for read in accumulate(sizes[:-1], initial=0))


def _is_causal(model: PreTrainedModel) -> bool:
    return model.can_generate() and not model.config.is_encoder_decoder


@contextmanager
def _reading(model: PreTrainedModel) -> Iterator[None]:
    modes = [(module, module.training) for module in model.modules()]
    model.train(False)
    try:
        with torch.no_grad():
            yield
    finally:
        for module, training in modes:
            module.training = training


def _longest_input(model: PreTrainedModel) -> int:
    """Some models spend two positions on an offset."""
    positions = getattr(model.config.get_text_config(), "max_position_embeddings", None) or 0
    return min(_LONGEST_INPUT, positions - 2) if positions > 2 else _LONGEST_INPUT


def _output(model: PreTrainedModel, ids: list[int]) -> torch.Tensor:
    """The logits, or the states of a model that has no head."""
    row = torch.tensor([ids], device=input_device(model))
    inputs = {"input_ids": row, "attention_mask": torch.ones_like(row)}
    if model.config.is_encoder_decoder and "decoder_input_ids" in signature(model.forward).parameters:
        inputs["decoder_input_ids"] = row
    with _reading(model):
        output: torch.Tensor = model(**inputs)[0]
    return output.float().cpu()


def _cosine(model: PreTrainedModel, before: list[int], after: list[int], position: int | None) -> float:
    if before == after or not (before and after):
        return float(before == after)
    encoder = model.get_encoder() if model.config.is_encoder_decoder else model.base_model
    vectors = []
    for ids in (before, after):
        row = torch.tensor([ids[: _longest_input(model)]], device=input_device(model))
        with _reading(model):
            states = encoder(input_ids=row, attention_mask=torch.ones_like(row))[0][0].float()
        vectors.append(states.mean(0) if position is None else states[position])
    return functional.cosine_similarity(vectors[0], vectors[1], dim=0).item()


def _nats(
    model: PreTrainedModel, start: int | None, before: list[int], after: list[int], id_map: IdMap
) -> tuple[float, float]:
    """Each window follows an unscored start token. Where there is none, its first token serves."""
    length, totals = _longest_input(model), [0.0, 0.0]
    for ids in [before] if before == after else [before, after]:
        for at in range(0, len(ids), length):
            window = [*([] if start is None else [start]), *ids[at : at + length]]
            logits = _output(model, window)[0, :-1]
            chosen = logits[range(len(logits)), window[1:]].sum()
            if ids == before:
                totals[0] += (logits.logsumexp(-1).sum() - chosen).item()
            if ids == after:
                totals[1] += (logits[:, list(id_map.kept)].logsumexp(-1).sum() - chosen).item()
    return totals[0], totals[1]
