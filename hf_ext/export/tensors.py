"""Reads a checkpoint's tensors in blocks of rows, under llama.cpp's names and in its layout."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import gguf
import torch
from safetensors import SafetensorError, safe_open
from transformers import AutoModel
from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

from hf_ext.export.families import head_size
from hf_ext.export.planning import Plan
from hf_ext.model.reading import weight_files

_BLOCK = 1 << 20  # numbers read at a time
_HEAD = "lm_head.weight"
_FLOATS = ("F16", "BF16", "F32", "F64")
# Buffers that older releases of transformers saved, and Gemma 3's vision tower.
_NOT_WEIGHTS = re.compile(r"rotary_emb\.inv_freq|vision_tower\.|multi_modal_projector\.")


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    blocks: Callable[[], Iterator[torch.Tensor]]  # float32 rows, in order


@dataclass(frozen=True)
class _Stored:
    file: Path
    key: str
    shape: tuple[int, ...]
    dtype: str

    def blocks(self, first_row: int = 0, multiple: int = 1) -> Iterator[torch.Tensor]:
        step = max(_BLOCK // math.prod(self.shape[1:]) // multiple, 1) * multiple
        for start in range(first_row, self.shape[0], step):
            # The file is memory-mapped. Closing it after each block releases the pages that were read.
            with safe_open(self.file, "pt") as file:
                rows = file.get_slice(self.key)[start : min(start + step, self.shape[0])]
                block = rows.to(torch.float32, copy=True)
            yield block


def read_tensors(plan: Plan) -> tuple[list[Tensor], bool]:
    """Also whether the weights are stored as bfloat16. Every name and shape is checked against the config."""
    stored = _stored_tensors(plan)
    is_bfloat16 = Counter(tensor.dtype for tensor in stored.values()).most_common(1)[0][0] == "BF16"
    with torch.device("meta"):
        expected = AutoModel.from_config(plan.config).state_dict()
    shapes = {key: tuple(value.shape) for key, value in expected.items() if not key.startswith("pooler.")}
    table_key = next(iter(shapes))
    if not plan.embeds and (_HEAD in stored or not plan.config.tie_word_embeddings):
        shapes[_HEAD] = shapes[table_key]
    _check_fit(plan, stored, shapes)
    # llama.cpp ties the head where there is none. Some tied checkpoints store a copy all the same.
    if _HEAD in shapes and all(map(torch.equal, stored[_HEAD].blocks(), stored[table_key].blocks())):
        del shapes[_HEAD]

    architecture = next(
        key for key, name in gguf.MODEL_ARCH_NAMES.items() if name == plan.family.architecture
    )
    names = gguf.get_tensor_name_map(architecture, plan.config.num_hidden_layers)
    tensors = []
    for key in shapes:
        known_as = key if plan.family.is_encoder or key == _HEAD else f"model.{key}"
        if not (name := names.get_name(known_as, (".weight", ".bias"))):
            raise ValueError(f"{plan.place.name}: llama.cpp has no place for the tensor {key}")
        tensors.append(_converted(plan, name, stored[key]))
    return tensors + _rope_factors(plan), is_bfloat16


def _stored_tensors(plan: Plan) -> dict[str, _Stored]:
    """By their names in the base model."""
    prefix = re.compile("|".join(map(re.escape, sorted(plan.family.prefixes, key=len, reverse=True))))
    stored = {}
    for path in weight_files(plan.place):
        try:
            with safe_open(path, "pt") as file:
                for key in file.keys():  # noqa: SIM118
                    part, found = file.get_slice(key), prefix.match(key)
                    name = key[found.end() :] if found else key
                    stored[name] = _Stored(path, key, tuple(part.get_shape()), part.get_dtype())
        except SafetensorError as error:
            raise ValueError(f"{path}: not a readable safetensors file ({error})") from None
    if not stored:
        raise FileNotFoundError(
            f"{plan.place.name}: found no model.safetensors. Load the model in Python, and pass it to "
            "hf_ext.export_gguf"
        )
    return stored


def _check_fit(plan: Plan, stored: dict[str, _Stored], shapes: dict[str, tuple[int, ...]]) -> None:
    problem = f"{plan.place.name}: the weights do not fit config.json:"
    for key, shape in shapes.items():
        if key not in stored:
            raise ValueError(f"{problem} {key} is missing")
        if stored[key].shape != shape or stored[key].dtype not in _FLOATS:
            found = f"{stored[key].dtype} {stored[key].shape}"
            raise ValueError(f"{problem} {key} is {found}, where floats of shape {shape} are expected")
    # An embedding model does not use the heads that its checkpoint may still hold.
    unused = [key for key in stored if key not in shapes and not _NOT_WEIGHTS.search(key)]
    if unused and not plan.embeds:
        raise ValueError(f"{problem} llama.cpp would not use {unused[0]}")


def _converted(plan: Plan, name: str, stored: _Stored) -> Tensor:
    family, size = plan.family, head_size(plan.config)
    first_row = family.first_position(plan.config) if name == "position_embd.weight" else 0
    interleaves = family.interleaves_rope and (".attn_q." in name or ".attn_k." in name)

    def blocks() -> Iterator[torch.Tensor]:
        for block in stored.blocks(first_row, size if interleaves else 1):
            if interleaves:
                block = block.unflatten(0, (-1, 2, size // 2)).transpose(1, 2).reshape(block.shape)
            if name.endswith("norm.weight"):
                block += family.norm_offset
            if name.endswith("attn_q_norm.weight"):
                block *= family.query_scale(plan.config)
            yield block

    return Tensor(name, (stored.shape[0] - first_row, *stored.shape[1:]), blocks)


def _rope_factors(plan: Plan) -> list[Tensor]:
    """Llama 3's rope scaling, as the number by which llama.cpp divides each frequency."""
    rope = getattr(plan.config, "rope_parameters", None) or {}
    if rope.get("rope_type") != "llama3":
        return []
    scaled, _ = ROPE_INIT_FUNCTIONS["llama3"](plan.config)
    factors = rope["rope_theta"] ** -(torch.arange(len(scaled)) / len(scaled)) / scaled
    return [Tensor("rope_freqs.weight", tuple(factors.shape), partial(iter, [factors]))]
