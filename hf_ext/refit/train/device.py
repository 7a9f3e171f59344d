"""Puts a model on the device and in the precision that training needs, and puts it back afterwards."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial

import torch
from accelerate import Accelerator
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import PreTrainedModel

from hf_ext.embedding.placement import input_device
from hf_ext.model.reading import was_placed
from hf_ext.refit.train.body import final_states, old_logits, output_head

LARGEST_TENSOR = 200_000_000  # elements, of what a run may keep beside the model
_HARMLESS_ROUNDING = 0.003  # nats a token; bfloat16 costs SmolLM2 a tenth of that, and Pythia ten times it


@contextmanager
def ready_to_run(
    model: PreTrainedModel, accelerator: Accelerator, train_body: bool = False
) -> Iterator[None]:
    """Inside the block the model is on accelerate's device, unless it was placed already, with dropout off.

    It runs in float32: most processors are several times slower in half precision, and small updates and
    float16 gradients round away. Only a frozen bfloat16 model on an accelerator stays as it is.
    """
    moved = not was_placed(model)
    device = accelerator.device if moved else input_device(model)
    stored = {name: value.dtype for name, value in model.named_parameters(remove_duplicate=False)}
    narrow = {torch.float16, torch.bfloat16} if device.type == "cpu" or train_body else {torch.float16}
    was_training = model.training
    try:
        if moved:
            torch.nn.Module.to(model, accelerator.device)
        _cast(model, {name: torch.float32 for name, dtype in stored.items() if dtype in narrow})
        model.train(False)
        yield
    finally:
        model.train(was_training)
        _cast(model, stored)
        if moved:
            torch.nn.Module.to(model, "cpu")


@contextmanager
def quick_products() -> Iterator[None]:
    """Let oneDNN multiply float32 matrices, on processors that have bfloat16 instructions.

    It may round the factors, which training does not mind. On a Zen 5 it is 2.3 times as fast as MKL.
    On an Ice Lake, which lacks them, a step would take a third longer.
    """
    products = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    usual = products.fp32_precision
    products.fp32_precision = "bf16" if _has_bfloat16() else usual
    try:
        yield
    finally:
        products.fp32_precision = usual


@contextmanager
def quick_body(model: PreTrainedModel) -> Iterator[None]:
    """Run the body's layers in bfloat16 on a processor that has instructions for it.

    On a Zen 4 that halves the body's time. Without such instructions it would be six times as slow.
    """
    if input_device(model).type == "cpu" and _has_bfloat16():
        # The fused attention kernel would lose a third of the gain.
        with torch.autocast("cpu", torch.bfloat16), sdpa_kernel(SDPBackend.MATH):
            yield
    else:
        yield


@torch.no_grad()
def quickest_precision(
    model: PreTrainedModel, ids: torch.Tensor
) -> Callable[[], AbstractContextManager[None]]:
    """`quick_body`, unless its errors on these ids are so large that training would learn to offset them."""
    with quick_body(model):
        rounded = final_states(model, ids)
    size = output_head(model).out_features
    now, exact = (
        old_logits(model, states, size).log_softmax(1) for states in (rounded, final_states(model, ids))
    )
    harm = functional.kl_div(now, exact, reduction="batchmean", log_target=True)
    return partial(quick_body, model) if harm < _HARMLESS_ROUNDING else nullcontext


def runs_on_cpu(model: PreTrainedModel) -> bool:
    """Whether any of it does, or is offloaded."""
    return any(value.device.type in ("cpu", "meta") for value in model.parameters())


def _has_bfloat16() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _cast(model: PreTrainedModel, dtypes: Mapping[str, torch.dtype]) -> None:
    """Parameters only: `model.to(dtype)` would also round the rotary frequencies, which are buffers."""
    for name, value in model.named_parameters(remove_duplicate=False):
        if name in dtypes:
            value.data = value.data.to(dtypes[name])
