"""The C core's encoder: texts in, rows of ids out, on several cores when that pays."""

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
COLUMNS = ("input_ids", "offset_mapping", "attention_mask", "token_type_ids", "special_tokens_mask")

# With fewer characters than this to encode, a thread takes longer to start than it saves.
_SHARE_OF_A_THREAD = 24_000
_SAMPLE = 256  # texts; measuring more would only delay the threads


class RowOptions(NamedTuple):
    template: bytes = uint32s((TEXT_PLACES[0], 0))  # an id or a text's place, and a type id, for each part
    limit: int = -1  # ids kept of a row's texts together; -1 keeps all
    strategy: int = 0
    keep_last: bool = False
    split_special_tokens: bool = False
    margins: bytes = b""  # to trim offsets: by id, the spaces that the token starts and ends with
    spares_prefix_space: bool = False


class Rows(NamedTuple):
    columns: tuple[Any, ...]  # in the order of COLUMNS; or else just the ids, end to end as uint32
    shapes: bytes  # the ids that each row has of its first text and of its second, as uint32
    refused: list[int]  # the rows that only the library can give
    dropped_bytes: bool
    shortest: int  # of the rows, with their special tokens
    longest: int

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
        self, pretokenizer: Pretokenizer, texts: tuple[str, ...], options: RowOptions, lists: int = 0
    ) -> Rows:
        """`lists` has a bit for each of the COLUMNS to make. The texts of pairs come in turn."""
        shares = _estimated_size(texts) // _SHARE_OF_A_THREAD if len(texts) > 1 else 1
        queues = [self._take() for _ in range(min(shares, thread_count()))] if shares > 1 else [self._take()]
        numbers = self._numbers if lists else None
        try:
            return Rows._make(_core.encode(queues, pretokenizer.core, texts, options, numbers, lists))
        finally:
            self._give_back(queues)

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


def _estimated_size(texts: tuple[str, ...]) -> int:
    step = len(texts) // _SAMPLE + 1 | 1  # odd, so that it meets both texts of pairs
    return sum(map(len, texts[::step])) * step
