"""Memory-maps the tensors of a safetensors file, without torch."""

import json
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from hf_ext.corpus.files import LFS_POINTER

_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"} | {
    f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "IU" for size in (1, 2, 4, 8)
}


def tensor_names(path: str | os.PathLike[str]) -> list[str]:
    """Opening the file also checks that every tensor lies inside it."""
    try:
        with safe_open(path, framework="numpy") as file:
            return list(file.keys())
    except SafetensorError as error:
        with open(path, "rb") as start:
            if start.read(len(LFS_POINTER)) == LFS_POINTER.encode():
                raise ValueError(
                    f"{path}: this is a Git LFS pointer, not the file; run `git lfs pull`"
                ) from None
        raise ValueError(f"{path}: not a readable safetensors file ({error})") from None


def map_tensor(path: str | os.PathLike[str], name: str) -> NDArray[Any]:
    """Processes share the array's pages until one writes to them. The file never changes.

    numpy has no bfloat16, so such a tensor is copied to float32.
    """
    tensor_names(path)
    with open(path, "rb") as file:
        entry = json.loads(file.read(int.from_bytes(file.read(8), "little")))[name]
        start = file.tell() + entry["data_offsets"][0]
    if entry["dtype"] not in _TYPES:
        raise ValueError(
            f"{path}: {name} is stored as {entry['dtype']}; use a checkpoint that is not quantized"
        )
    dtype, shape = np.dtype(_TYPES[entry["dtype"]]), tuple(entry["shape"])
    if 0 in shape:
        return np.empty(shape, dtype)
    stored = np.asarray(np.memmap(path, dtype, "c", start, shape))
    return (stored.astype(np.uint32) << 16).view(np.float32) if entry["dtype"] == "BF16" else stored
