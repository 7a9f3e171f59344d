"""What a call returns: columns of ids as a BatchEncoding, in lists or tensors."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
from transformers.tokenization_utils_base import BatchEncoding

from hf_ext.engine.options import Columns
from hf_ext.forks import lazy

if TYPE_CHECKING:
    import torch

JAGGED = "jagged"


class LazyEncodings(Sequence[Any]):
    """The library's Encodings behind `word_ids()`, `char_to_token()` and the like, made on first use."""

    def __init__(self, count: int, make: Callable[..., list[Any]], *arguments: Any) -> None:
        self._count, self._make, self._arguments = count, make, arguments

    @lazy
    def _encodings(self) -> list[Any]:
        return self._make(*self._arguments)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        return self._encodings[index]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self._encodings,)


class RespelledEncoding:
    """An Encoding whose tokens are shown otherwise than the file stores them."""

    def __init__(self, encoding: Any, tokens: list[str]) -> None:
        self._encoding, self.tokens = encoding, tokens

    def __getattr__(self, name: str) -> Any:
        return getattr(self._encoding, name)

    def __len__(self) -> int:
        return len(self.tokens)

    def __reduce__(self) -> tuple[Any, ...]:
        return RespelledEncoding, (self._encoding, self.tokens)


def to_batch(columns: Columns, encodings: Sequence[Any], pairs: bool, tensor_type: Any) -> BatchEncoding:
    batch = BatchEncoding(None, encodings, n_sequences=2 if pairs else 1)
    batch.data = columns
    if tensor_type == "pt":
        import torch

        batch.data = {name: torch.from_numpy(_matrix(name, rows)) for name, rows in columns.items()}
    elif tensor_type == JAGGED:
        batch.data = {name: _jagged(rows) for name, rows in columns.items()}
    elif tensor_type is not None:
        batch.convert_to_tensors(tensor_type)
    return batch


def _matrix(name: str, rows: Any) -> Any:
    try:
        return np.asarray(rows, np.int64)
    except ValueError:
        raise ValueError(
            f"the rows of {name} differ in length, so they make no tensor. "
            f'Pass padding=True (with truncation=True to cut long rows), or return_tensors="{JAGGED}"'
        ) from None


def _jagged(rows: list[Any]) -> "torch.Tensor":
    import torch

    if not rows or isinstance(rows[0], int):
        return torch.tensor(rows, dtype=torch.int64)
    lengths = list(map(len, rows))
    values = torch.from_numpy(np.array(list(chain.from_iterable(rows)), np.int64))
    offsets = torch.tensor([0, *lengths]).cumsum(0)
    return torch.nested.nested_tensor_from_jagged(
        values, offsets, min_seqlen=min(lengths), max_seqlen=max(lengths)
    )


def shift_window(window: "torch.Tensor", new_ids: "torch.Tensor") -> "torch.Tensor":
    """Appends new ids to each row, and drops as many: `[[1, 5, 6]]` and `[[7]]` give `[[5, 6, 7]]`."""
    import torch

    window = torch.as_tensor(window)
    new_ids = torch.as_tensor(new_ids, dtype=window.dtype, device=window.device)
    if not window.ndim or window.shape[:-1] != new_ids.shape[:-1] or window.ndim != new_ids.ndim:
        raise ValueError(
            f"the window has shape {tuple(window.shape)} and the new ids {tuple(new_ids.shape)}; "
            "all but the last dimension must agree"
        )
    return torch.cat((window, new_ids), dim=-1)[..., new_ids.shape[-1] :]
