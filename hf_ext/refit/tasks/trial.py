"""Runs a model to see what a trimmed vocabulary costs it, and that the tokens kept mean what they did."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from inspect import signature
from itertools import accumulate

import numpy as np
import torch
from transformers import PreTrainedModel

from hf_ext.embedding.id_map import IdMap, apply_id_map
from hf_ext.embedding.placement import input_device, input_table
from hf_ext.refit.choose.renumbering import renumbered
from hf_ext.refit.tasks.scoring import bits
from hf_ext.refit.tasks.task import is_causal
from hf_ext.refit.tasks.vectors import cosines
from hf_ext.refit.texts import encode
from hf_ext.refit.trim_report import Costs, Trial
from hf_ext.static.embedding import TextEmbedding
from hf_ext.storage.origin import Origin
from hf_ext.tokenizer import Tokenizer, engine_of
from hf_ext.tokenizer.engines import with_engine

_RUN_BYTES = 12_000  # the model reads this much of the text set aside
_PROBE_TOKENS = 12


def try_out(
    model: PreTrainedModel | TextEmbedding | None,
    tokenizer: Tokenizer,
    id_map: IdMap,
    lines: Sequence[str],
    origin: Origin,
) -> Trial:
    """The model is not changed: it reads the new cuts in its own ids, and predicts only the tokens kept."""
    engine, sizes = engine_of(tokenizer), [len(line.encode()) for line in lines]
    trimmed = with_engine(tokenizer, renumbered(engine, id_map.new_ids))

    def cuts(texts: Sequence[str], wrapped: bool) -> tuple[list[list[int]], list[list[int]]]:
        new = [[id_map.kept[id_] for id_ in ids] for ids in encode(trimmed, texts, wrapped)]
        return encode(tokenizer, texts, wrapped), new

    before, after = cuts(lines, False)
    costs: list[float | None] = [None, None]
    found = []
    if isinstance(model, TextEmbedding):
        old, new = (
            torch.from_numpy(each.encode(lines)) for each in (model, model.select(id_map.kept, trimmed))
        )
        found = torch.where((old == new).all(1), 1, torch.cosine_similarity(old, new)).tolist()
    elif model is not None and is_causal(model, origin):
        count, start = _affordable(sizes), tokenizer.bos_token_id
        start = tokenizer.eos_token_id if start is None else start
        with _reading(model):
            pairs = (before, None), (after, _with_rows(model, id_map).kept)
            costs = [bits(model, rows[:count], start, among) / sum(sizes[:count]) for rows, among in pairs]
    elif model is not None:
        count = _affordable(
            [size * (old != new) for size, old, new in zip(sizes, before, after, strict=True)]
        )
        with _reading(model):
            found = cosines(model, *cuts(lines[:count], True), origin.pooled_position)

    def costs_of(rows: list[list[int]], bits_per_byte: float | None) -> Costs:
        tokens, unknown_id = sum(map(len, rows)), engine.vocabulary.unknown_id
        unknown = 0 if unknown_id is None else sum(ids.count(unknown_id) for ids in rows)
        return Costs(tokens / sum(sizes), unknown / max(tokens, 1), bits_per_byte)

    return Trial(
        lines=len(lines),
        cut_as_before=sum(old == new for old, new in zip(before, after, strict=True)) / len(lines),
        before=costs_of(before, costs[0]),
        after=costs_of(after, costs[1]),
        mean_cosine=float(np.mean(found)) if found else None,
        lowest_cosine=min(found, default=None),
    )


def apply_checked(model: PreTrainedModel, id_map: IdMap, tokenizer: Tokenizer) -> None:
    """`apply_id_map`, and an error if the model then computes something else: it holds ids out of sight."""
    id_map, rows = _with_rows(model, id_map), input_table(model).num_embeddings
    old = [id_map.kept[id_] for id_ in np.linspace(0, id_map.size - 1, _PROBE_TOKENS).astype(int).tolist()]
    old += encode(tokenizer, [""], wrapped=True)[0]  # a classifier may look for the closing token
    before = _output(model, old)
    refusal = f"{type(model).__name__} depends on its token ids in a way that hf-ext cannot follow"
    apply_id_map(model, id_map)
    try:
        after = _output(model, [id_map.new_ids[id_] for id_ in old])
    except (RuntimeError, IndexError) as error:
        raise ValueError(f"{refusal}: once trimmed it fails ({error})") from None
    if before.shape != after.shape and before.shape[-1] == rows:
        before = before[..., list(id_map.kept)]
    tolerance = max(1e-3, 4 * torch.finfo(model.dtype).eps) * before.norm()
    if before.shape != after.shape or (after - before).norm() > tolerance:
        raise ValueError(f"{refusal}: once trimmed it gives other outputs for the same tokens")


def _with_rows(model: PreTrainedModel, id_map: IdMap) -> IdMap:
    """Without the special tokens that some tokenizers have past the end of their model's table."""
    rows = input_table(model).num_embeddings
    return IdMap([id_ for id_ in id_map.kept if id_ < rows])


def _affordable(sizes: list[int]) -> int:
    """How many of the first lines to measure, given the bytes that the model must read for each."""
    return sum(read < _RUN_BYTES for read in accumulate(sizes[:-1], initial=0))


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


def _output(model: PreTrainedModel, ids: list[int]) -> torch.Tensor:
    """The logits, or the states of a model that has no head."""
    row = torch.tensor([ids], device=input_device(model))
    inputs = {"input_ids": row, "attention_mask": torch.ones_like(row)}
    if model.config.is_encoder_decoder and "decoder_input_ids" in signature(model.forward).parameters:
        inputs["decoder_input_ids"] = row
    with _reading(model):
        output: torch.Tensor = model(**inputs)[0]
    return output.float().cpu()
