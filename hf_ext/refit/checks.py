"""Refuses a model, a tokenizer or an option that cannot work, before anything is changed."""

from __future__ import annotations

import math
from pathlib import Path

import torch
from accelerate.utils import has_offloaded_params
from torch import nn
from transformers import PreTrainedModel

from hf_ext.embedding.dependents import find_dependents
from hf_ext.embedding.placement import input_table
from hf_ext.embedding.table import check_fit, rows_needed
from hf_ext.model.reading import source_of
from hf_ext.refit.train.body import blocks
from hf_ext.refit.train.checkpoints import STATE_FILE
from hf_ext.storage.staging import check_output_folder
from hf_ext.tokenizer import Tokenizer

BY_HAND = "call tokenizer.train_more and hf_ext.grow_embeddings, and then fine-tune it"
# Tables are padded to a round size by a few hundred rows. Many more mean a tokenizer from another model.
_MOST_SPARE_ROWS = 8192


def check_model(model: PreTrainedModel, tokenizer: Tokenizer) -> None:
    """What any change of vocabulary needs."""
    name = type(model).__name__
    if getattr(model, "peft_config", None):
        raise ValueError(f"{name} has a PEFT adapter; load it by PeftModel, and pass its merge_and_unload()")
    if isinstance(model, nn.Sequential):
        raise TypeError(f"a {name} is a chain of modules; pass what hf_ext.load gives for its folder")
    rows = input_table(model).num_embeddings
    if model.main_input_name != "input_ids":
        raise TypeError(
            f"{name} reads {model.main_input_name}, and hf-ext changes only a model that reads text"
        )
    check_fit(rows, tokenizer)
    for key, value in source_of(model).unused.items():
        if rows in value.shape:
            raise ValueError(
                f"{model.name_or_path}: {key}, of shape {tuple(value.shape)}, seems to depend on the "
                "vocabulary, but "
                f'{name} has no place for it. Name its class in "architectures" of config.json, or load the '
                "model with transformers, which leaves it out"
            )
    # DeBERTa names as its head a layer before the real one, which is as wide as the states.
    widths = rows, getattr(model.config.get_text_config(), "hidden_size", None)
    if isinstance(head := model.get_output_embeddings(), nn.Linear) and head.out_features not in widths:
        raise ValueError(
            f"{name} reads {rows:,} tokens and writes {head.out_features:,}; hf-ext needs one vocabulary"
        )
    find_dependents(model)


def check_amounts(new_tokens: int, minutes: float | None, steps: int | None, batch_size: int | None) -> None:
    counts = {"new_tokens": (new_tokens, 1), "steps": (steps or 0, 0)}
    counts["batch_size"] = (1 if batch_size is None else batch_size, 1)
    for name, (value, least) in counts.items():
        if not isinstance(value, int):
            raise TypeError(f"{name} must be a whole number, not {value!r}")
        if value < least:
            raise ValueError(f"{name} must be at least {least}, not {value}")
    if minutes is not None and steps is not None:
        raise ValueError("give minutes or steps, not both")
    if minutes is not None and not 0 <= minutes < math.inf:
        raise ValueError(f"minutes must be a finite number from 0 up, not {minutes}")


def check_output(output: Path | None, resume: bool) -> None:
    """The folder must be writable, and must hold nothing that saving could destroy."""
    if output is None:
        if resume:
            raise ValueError("resume needs the output folder of the unfinished run")
        return
    if resume and not (output / STATE_FILE).is_file():
        raise FileNotFoundError(
            f"nothing to resume: {output} has no {STATE_FILE}, which an unfinished run leaves"
        )
    if not resume and (output / STATE_FILE).exists():
        raise FileExistsError(f"{output} holds an unfinished run; pass --resume, or name a new folder")
    check_output_folder(output, overwrite=resume)


def why_frozen(model: PreTrainedModel) -> str | None:
    """What keeps the body from learning, with the way out."""
    if any(has_offloaded_params(module) for module in model.modules()):
        return "offloaded layers cannot be trained; load the model without offloading"
    if getattr(model, "is_quantized", False) or any(map(_is_packed, model.parameters())):
        return "quantized weights cannot be trained; load the model in 16 or 32 bits"
    if not any(value.requires_grad for value in blocks(model).parameters()):
        return "every layer is frozen; call model.requires_grad_()"
    return None


def _is_packed(weight: torch.Tensor) -> bool:
    return not weight.is_floating_point() or weight.element_size() < 2


def check_match(model: PreTrainedModel, tokenizer: Tokenizer) -> None:
    table = input_table(model)
    rows, needed = table.num_embeddings, rows_needed(tokenizer)
    stop = getattr(model.config.get_text_config(), "eos_token_id", None)
    own = getattr(table, "tokenizer", None)
    if isinstance(stop, int) and needed <= stop < rows:
        reason = f"the model stops at id {stop:,}, but the tokenizer has only {needed:,} tokens"
    elif rows - needed > _MOST_SPARE_ROWS:
        reason = f"the table has {rows:,} rows, but the tokenizer has only {needed:,} tokens"
    elif own is not None and not own.get_vocab().items() <= tokenizer.get_vocab().items():
        reason = "the model was loaded with a tokenizer that has other ids"
    else:
        return
    raise ValueError(f"the tokenizer and the model do not match: {reason}; load both from one place")
