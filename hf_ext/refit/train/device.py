"""Puts a model on the device and in the precision that training needs, and puts it back afterwards."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from accelerate import Accelerator
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import PreTrainedModel

from hf_ext.embedding.placement import input_device
from hf_ext.model.load import was_placed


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
