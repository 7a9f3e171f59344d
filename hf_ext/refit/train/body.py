"""Runs the body of a model, the layers between its table and its head, and reads their states."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

import torch
from torch import nn
from torch.nn import functional
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_ext.embedding.placement import input_device

# Each of these overrides a setting that a model's generation_config.json may hold.
_PLAIN_SAMPLING = {
    "do_sample": True,
    "temperature": 1.0,
    "top_k": 0,
    "top_p": 1.0,
    "repetition_penalty": 1.0,
    "num_beams": 1,
    "pad_token_id": 0,
    "use_cache": True,
}


class _DeepEnough(Exception):
    """Ends a forward pass whose remaining blocks nobody reads."""


def final_states(model: PreTrainedModel, ids: torch.Tensor) -> torch.Tensor:
    """What the head reads after each of the `b x t` ids."""
    output = model.base_model(input_ids=ids.to(input_device(model)), use_cache=False)
    states: torch.Tensor = output.last_hidden_state.float()
    return states


def block_states(model: PreTrainedModel, ids: torch.Tensor, depths: Sequence[float]) -> torch.Tensor:
    """Normalized states at each depth, given as a share of the blocks: `depths x b x t x width`."""
    with recorded_blocks(model, depths, stop=True) as states, suppress(_DeepEnough):
        final_states(model, ids)
    return torch.stack(states)


@contextmanager
def recorded_blocks(
    model: PreTrainedModel, depths: Sequence[float], stop: bool = False
) -> Iterator[list[torch.Tensor]]:
    """A list that one forward pass fills with its normalized states at each depth."""
    layers = blocks(model)
    wanted = sorted({max(round(depth * (len(layers) - 1)), 1) - 1 for depth in depths})
    device = input_device(model)
    states: list[torch.Tensor] = []

    def record(_: nn.Module, __: object, output: torch.Tensor | tuple[torch.Tensor, ...]) -> None:
        state = (output[0] if isinstance(output, tuple) else output).float().to(device)
        states.append(functional.rms_norm(state, state.shape[-1:]))
        if stop and len(states) == len(wanted):
            raise _DeepEnough

    with ExitStack() as hooks:
        for index in wanted:
            hooks.enter_context(layers[index].register_forward_hook(record))
        yield states


def blocks(model: PreTrainedModel) -> nn.ModuleList:
    """The stack of transformer blocks."""
    count = getattr(model.config.get_text_config(), "num_hidden_layers", None)
    for module in model.base_model.modules():
        if isinstance(module, nn.ModuleList) and len(module) == count:
            return module
    raise TypeError(
        f"{type(model).__name__} has no list of num_hidden_layers blocks, so it cannot be extended"
    )


def output_head(model: PreTrainedModel) -> nn.Linear:
    """The layer that turns states into logits."""
    head = model.get_output_embeddings()
    if not isinstance(head, nn.Linear):
        raise TypeError(f"{type(model).__name__} has no linear head; load it with AutoModelForCausalLM")
    return head


def capping(model: PreTrainedModel) -> Callable[[torch.Tensor], torch.Tensor]:
    """What the model does to its head's output: Gemma 2 squeezes it into a range."""
    cap = getattr(model.config.get_text_config(), "final_logit_softcapping", None)
    return lambda logits: cap * torch.tanh(logits / cap) if cap else logits


def old_logits(model: PreTrainedModel, states: torch.Tensor, vocabulary: int) -> torch.Tensor:
    """Of the ids below `vocabulary`, with a row for each state."""
    head = output_head(model)
    return capping(model)(head(states.flatten(0, -2).to(head.weight.dtype))[:, :vocabulary]).float()


class Sample(NamedTuple):
    """Text that the model wrote."""

    ids: torch.Tensor  # b x t, without the prompts
    states: torch.Tensor  # b x t x width: what the head read to choose each id
    times: list[float]  # when each of the t steps reached the head


def sample(model: PreTrainedModel, prompts: torch.Tensor, length: int, vocabulary: int) -> Sample:
    """Continue each prompt for `length` ids below `vocabulary`, from the model's unaltered distribution."""
    head, length = output_head(model), min(length, context_length(model) - prompts.shape[1])
    prompts = prompts.to(input_device(model))
    states, times = [], []

    def record(_: nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        states.append(inputs[0][:, -1].float().cpu())
        times.append(time.perf_counter())

    with head.register_forward_pre_hook(record):
        ids = model.generate(
            prompts,
            attention_mask=torch.ones_like(prompts),
            max_new_tokens=length,
            min_new_tokens=length,
            suppress_tokens=list(range(vocabulary, head.out_features)) or None,
            **_PLAIN_SAMPLING,
        )
    return Sample(ids[:, prompts.shape[1] :].cpu(), torch.stack(states, dim=1), times)


def context_length(model: PreTrainedModel) -> int:
    """The most positions that the model takes."""
    return getattr(model.config.get_text_config(), "max_position_embeddings", None) or 2048


def start_id(tokenizer: PreTrainedTokenizerBase) -> int:
    """The token that stands before a text, as it did when the model was trained."""
    for token in (tokenizer.bos_token_id, tokenizer.eos_token_id):
        if isinstance(token, int):
            return token
    raise ValueError("the tokenizer has neither a bos_token nor an eos_token to put before a text; set one")
