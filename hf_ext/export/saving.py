"""Writes a header and a stream of tensors into a GGUF file, through llama.cpp's `gguf` package."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import gguf
import numpy as np

from hf_ext.export.header import Header
from hf_ext.export.tensors import Tensor

Type = gguf.GGMLQuantizationType
# llama.cpp adds these to float32 activations, and has no kernels that mix types there.
_FLOAT32_TABLES = ("position_embd.weight", "token_types.weight")
_FROM_NAMES = {
    "token_types": lambda names: [gguf.TokenType[name].value for name in names],
    "pooling_type": gguf.PoolingType.__getitem__,
    "rope_scaling_type": gguf.RopeScalingType,
}


def save_gguf(file: Path, architecture: str, header: Header, tensors: list[Tensor], dtype: str) -> None:
    writer = gguf.GGUFWriter(file, architecture)
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{dtype.upper()}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    for key, value in header.fields.items():
        if value is not None:
            getattr(writer, f"add_{key}")(_FROM_NAMES[key](value) if key in _FROM_NAMES else value)
    wanted = getattr(Type, dtype.upper())
    streams: list[Any] = [_Stream(tensor, _type_of(tensor, wanted)) for tensor in tensors]
    for tensor, stream in zip(tensors, streams, strict=True):
        writer.add_tensor_info(tensor.name, tensor.shape, np.dtype("float32"), stream.nbytes, stream.type)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for stream in streams:
            writer.write_tensor_data(stream)
    finally:
        writer.close()


def _type_of(tensor: Tensor, wanted: Type) -> Type:
    if len(tensor.shape) == 1 or tensor.name in _FLOAT32_TABLES:
        return Type.F32
    numbers_in_block, _ = gguf.GGML_QUANT_SIZES[wanted]
    return Type.F16 if tensor.shape[-1] % numbers_in_block else wanted


@dataclass(frozen=True)
class _Stream:
    """Stands in for an array, so that no whole tensor is ever in memory."""

    tensor: Tensor
    type: Type

    @property
    def nbytes(self) -> int:
        return math.prod(gguf.quant_shape_to_byte_shape(self.tensor.shape, self.type))

    def tofile(self, file: IO[bytes]) -> None:
        largest = float(np.finfo(np.float32 if self.type in (Type.F32, Type.BF16) else np.float16).max)
        for block in self.tensor.blocks():
            if not math.isfinite(peak := block.abs().max().item()):
                raise ValueError(f"the weights of {self.tensor.name} hold NaN or infinity")
            if peak > largest:
                raise ValueError(f"{self.tensor.name} holds {peak:g}, too large for float16; use dtype bf16")
            file.write(gguf.quantize(block.numpy(), self.type).tobytes())
