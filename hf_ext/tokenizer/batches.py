"""What a call returns: columns of ids as a BatchEncoding, in lists or tensors."""

from collections.abc import Callable, Sequence
from functools import cache, wraps
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
from transformers import tokenization_utils_base as stock

from hf_ext.engine.alignments import Alignments
from hf_ext.engine.engine import Engine
from hf_ext.engine.options import Columns, EncodeOptions
from hf_ext.forks import lazy

if TYPE_CHECKING:
    import torch

JAGGED = "jagged"
_INTEGERS = (int, np.integer)


class LazyEncodings(Sequence[Any]):
    """The library's Encodings, as `batch.encodings` and `batch.tokens()` need them, made on first use."""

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


class CoreEncodings(LazyEncodings):
    """Of a call that the core ran. It answers `word_ids()` and the like too, without the library."""

    def __init__(self, count: int, engine: Engine, inputs: tuple[Any, ...], options: EncodeOptions) -> None:
        self._count, self._arguments = count, (engine, inputs, options)

    @lazy
    def _encodings(self) -> list[Any]:
        engine, inputs, options = self._arguments
        firsts = engine.encodings(inputs, options)
        return (
            [row for first in firsts for row in (first, *first.overflowing)] if options.overflow else firsts
        )

    @lazy
    def alignments(self) -> Alignments:
        return Alignments(self._count, *self._arguments)

    @lazy
    def aligned_batch(self) -> stock.BatchEncoding | None:
        """A batch that looks things up in the alignments. None if only the library can."""
        return stock.BatchEncoding(None, self.alignments, n_sequences=1) if self.alignments.has_rows else None


def _on_core(method: Callable[..., Any]) -> Callable[..., Any]:
    """One of BatchEncoding's lookups, on the core's alignments. Odd arguments get the library's errors."""

    @wraps(method)
    def look_up(batch: "BatchEncoding", *args: Any, **kwargs: Any) -> Any:
        encodings = batch._encodings
        for number in (*args, *kwargs.values()):
            if not (isinstance(number, _INTEGERS) and 0 <= number < 2**32):
                return method(batch, *args, **kwargs)
        aligned = encodings.aligned_batch if type(encodings) is CoreEncodings else None
        return method(batch if aligned is None else aligned, *args, **kwargs)

    return look_up


class BatchEncoding(stock.BatchEncoding):
    """transformers' class, with its lookups answered by the core. It pickles as transformers' own."""

    def word_ids(self, batch_index: int = 0) -> list[int | None]:
        if type(encodings := self._encodings) is not CoreEncodings:
            return super().word_ids(batch_index)
        return encodings.alignments.column("word_ids")[batch_index].copy()

    def sequence_ids(self, batch_index: int = 0) -> list[int | None]:
        if type(encodings := self._encodings) is not CoreEncodings:
            return super().sequence_ids(batch_index)
        return encodings.alignments.column("sequence_ids")[batch_index].copy()

    token_to_sequence = _on_core(stock.BatchEncoding.token_to_sequence)
    token_to_word = _on_core(stock.BatchEncoding.token_to_word)
    token_to_chars = _on_core(stock.BatchEncoding.token_to_chars)
    word_to_tokens = _on_core(stock.BatchEncoding.word_to_tokens)
    word_to_chars = _on_core(stock.BatchEncoding.word_to_chars)
    char_to_token = _on_core(stock.BatchEncoding.char_to_token)
    char_to_word = _on_core(stock.BatchEncoding.char_to_word)

    def __reduce__(self) -> tuple[Any, ...]:
        return stock.BatchEncoding, (None, None, None, False, self.n_sequences), self.__getstate__()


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
    batch = object.__new__(BatchEncoding)  # the constructor takes longer than encoding a prompt
    batch.data, batch._encodings, batch._n_sequences = columns, encodings, 2 if pairs else 1
    if tensor_type is None:
        return batch
    if tensor_type == "pt":
        from_numpy = _torch().from_numpy
        batch.data = {
            name: from_numpy(rows if type(rows) is np.ndarray else _matrix(name, rows))
            for name, rows in columns.items()
        }
    elif tensor_type == JAGGED:
        batch.data = {name: _jagged(rows) for name, rows in columns.items()}
    elif tensor_type != "np" or list in map(type, columns.values()):
        batch.convert_to_tensors(tensor_type)
    return batch


@cache
def _torch() -> Any:
    """An import statement costs a hundredth of a small batch, each time."""
    import torch

    return torch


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
