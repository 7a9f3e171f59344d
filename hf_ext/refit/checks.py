"""Refuses what cannot be extended, before anything is changed."""

from __future__ import annotations

import math
from pathlib import Path

import torch
from accelerate import Accelerator
from accelerate.utils import has_offloaded_params
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_ext.adapters.transformers import tied_weights
from hf_ext.embedding.extended import check_plain_layers
from hf_ext.embedding.placement import input_device, input_table
from hf_ext.embedding.table import check_fit, rows_needed
from hf_ext.refit.train.body import blocks, capping, final_states, output_head, start_id
from hf_ext.refit.train.checkpoints import STATE_FILE
from hf_ext.refit.train.device import ready_to_run
from hf_ext.storage.staging import check_output_folder
from hf_ext.tokenizer import ByteBPETokenizer, CharBPETokenizer, Tokenizer

# Tables are padded to a round size by a few hundred rows. Many more mean a tokenizer from another model.
_MOST_SPARE_ROWS = 8192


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


def check_tokenizer(tokenizer: PreTrainedTokenizerBase) -> ByteBPETokenizer | CharBPETokenizer:
    if not isinstance(tokenizer, Tokenizer):
        raise TypeError(
            f"expected a tokenizer from hf_ext.load or hf_ext.load_tokenizer, not {type(tokenizer).__name__}"
        )
    if isinstance(tokenizer, ByteBPETokenizer | CharBPETokenizer) and tokenizer._engine.spelling.byte_tokens:
        return tokenizer
    raise ValueError(
        "only a byte-level BPE tokenizer, or BPE with byte fallback, can be extended, "
        f"and this is a {type(tokenizer).__name__}"
    )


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


def check_model(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, train_body: bool, accelerator: Accelerator
) -> None:
    if accelerator.num_processes > 1:
        raise ValueError("extending runs in one process; spread a large model over devices with device_map")
    _check_match(model, tokenizer)
    check_plain_layers(model)
    blocks(model)
    if train_body and (obstacle := why_frozen(model)):
        raise ValueError(f"{obstacle} to train its body, or leave out train_body and train only the new rows")
    head = output_head(model)
    with ready_to_run(model, accelerator), torch.no_grad():
        ids = torch.tensor([[start_id(tokenizer)]], device=input_device(model))
        logits = model(ids).logits
        plain = capping(model)(head(final_states(model, ids).to(head.weight.dtype)))
    if not torch.allclose(logits.float().cpu(), plain.float().cpu(), rtol=0.01, atol=0.01):
        raise TypeError(f"{type(model).__name__} scales its logits, which extending does not support")


def check_choices(model: PreTrainedModel, train_body: bool, freeze_body: bool, keep_tied: bool) -> None:
    if train_body and freeze_body:
        raise ValueError("give train_body or freeze_body, not both")
    if keep_tied and not tied_weights(model):
        raise ValueError("this model's head is not tied to its table; leave out keep_tied")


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


def _check_match(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
    table = input_table(model)
    rows, needed = table.num_embeddings, rows_needed(tokenizer)
    check_fit(rows, tokenizer)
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
