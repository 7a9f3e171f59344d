"""The C core's encoder: texts in, rows of ids out, on several cores when that pays."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hf_ext.core import _core
from hf_ext.core.base.packed import Packed, uint32s
from hf_ext.core.base.threads import MOST_THREADS, thread_count
from hf_ext.core.text.pretokenizer import Pretokenizer

# As in rows.h and python/lists.h.
TEXT_PLACES = (1 << 30, (1 << 30) + 1)
STRATEGIES = ("longest_first", "only_first", "only_second")
COLUMNS = (
    "input_ids",
    "offset_mapping",
    "attention_mask",
    "token_type_ids",
    "special_tokens_mask",
    "sequence_ids",
    "word_ids",
)

# With fewer characters than this to encode, a thread takes longer to start than it saves.
_SHARE_OF_A_THREAD = 24_000
_CHARACTERS_OF_A_WORD = 16  # as in python/encode.c
_SAMPLE = 256  # texts; measuring more would only delay the threads


class RowOptions(NamedTuple):
    template: bytes = uint32s((TEXT_PLACES[0], 0))  # an id or a text's place, and a type id, for each part
    limit: int = -1  # ids kept of a row's texts together; -1 keeps all
    strategy: int = 0
    keep_last: bool = False
    split_special_tokens: bool = False
    margins: bytes = b""  # to trim offsets: by id, the spaces that the token starts and ends with
    spares_prefix_space: bool = False
    stride: int = -1  # ids that overflow windows share; -1 makes no windows
    overflow_type_id: int = 1  # of the second text, in its later windows
    split_into_words: bool = False  # each text is a tuple of words
    has_no_words: bool = False  # the file has no pre-tokenizer that cuts words


class Rows(NamedTuple):
    columns: tuple[
        Any, ...
    ]  # in the order of COLUMNS; or else just the ids and offsets, end to end as uint32
    shapes: bytes  # the ids that each row has of its first text and of its second, as uint32
    refused: list[int]  # the inputs that only the library can encode
    dropped_bytes: bool
    shortest: int  # of the rows, with their special tokens
    longest: int
    windows: bytes  # with a stride, two uint32 for each row: see the two methods below

    def inputs(self) -> list[int]:
        """With a stride, the number of the input that each row comes from."""
        return memoryview(self.windows).cast("I")[::2].tolist()

    def text_lengths(self) -> NDArray[np.int64]:
        shapes = np.frombuffer(self.shapes, np.uint32)
        return np.add(shapes[::2], shapes[1::2], dtype=np.int64)


class Encoder:
    """Runs one model, of models/kinds.py. It keeps a queue, with its cache, for each thread."""

    def __init__(self, model: "_core.Model", token_count: int) -> None:
        self._model = model
        self._numbers = _core.new_numbers(token_count)
        self._idle: list[_core.Queue] = []

    def encode(
        self,
        pretokenizer: Pretokenizer,
        texts: tuple[Any, ...],
        options: RowOptions,
        columns: int = 0,
        flat: bool = False,
    ) -> Rows:
        """`columns` has a bit for each of the COLUMNS to make as lists. The texts of pairs come in turn.

        With `flat`, or no columns, the ids come as one array, and so do offsets that were asked for.
        """
        threads = _threads_for(texts, options) if len(texts) > 1 else 1
        queues = [self._take() for _ in range(threads)] if threads > 1 else [self._take()]
        numbers = self._numbers if columns and not flat else None
        try:
            return Rows._make(_core.encode(queues, pretokenizer.core, texts, options, numbers, columns))
        finally:
            self._give_back(queues)

    def short_encoder(
        self,
        pretokenizer: Pretokenizer,
        options: RowOptions,
        fills: Mapping[str, int],
        padding: tuple[int, int, bool] | None = None,
    ) -> Callable[[Any], dict[str, Any] | None]:
        """A function from one text to its lists, or with `padding`, from a tuple of texts to matrices.

        `fills` names the COLUMNS to make, each with the value to pad it with. `padding` is the width (-1 for
        the longest row's), a number to round it up to a multiple of, and whether to pad on the left.
        The function returns None where `encode` is needed: for much text, a bad or refused one, a dropped
        byte, a row past the width, or a new queue.
        """
        columns = tuple((name, COLUMNS.index(name), fill) for name, fill in fills.items())
        matrices = (np.empty, np.dtype(np.int64), *padding) if padding else None
        most = 2 * _SHARE_OF_A_THREAD
        return _core.short_encoder(
            self._idle, pretokenizer.core, options, self._numbers, most, columns, matrices
        )

    def encode_words(self, words: Packed) -> tuple[bytes, bytes]:
        """uint32 ids and uint64 bounds, of bare words: word i is `ids[bounds[i] : bounds[i + 1]]`."""
        queue = self._take()
        ids, shapes = _core.encode_words(queue, words)
        self._give_back([queue])
        return ids, bytes(8) + np.frombuffer(shapes, np.uint32)[::2].cumsum(dtype=np.uint64).tobytes()

    def _take(self) -> "_core.Queue":
        try:
            return self._idle.pop()
        except IndexError:
            return _core.new_queue(self._model)

    def _give_back(self, queues: list["_core.Queue"]) -> None:
        """The first, which has the warmest cache, is the next to be taken."""
        self._idle += queues[::-1]
        del self._idle[:-MOST_THREADS]


def _threads_for(texts: tuple[Any, ...], options: RowOptions) -> int:
    step = len(texts) // _SAMPLE + 1 | 1  # odd, so that it meets both texts of pairs
    size = sum(map(len, texts[::step])) * step * (_CHARACTERS_OF_A_WORD if options.split_into_words else 1)
    shares = size // _SHARE_OF_A_THREAD
    return min(shares, thread_count()) if shares > 1 else 1
