"""The C core's byte-level BPE encoder: texts in, rows of ids out, on several cores when that pays."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from hf_ext.core import _core
from hf_ext.core.base.packed import Packed, uint32s
from hf_ext.core.base.threads import MOST_THREADS, thread_count
from hf_ext.core.text.pretokenizer import Pretokenizer

# The widths of core/pairs.h.
MOST_TOKENS = 2**21 - 1
MOST_MERGES = 2**22 - 1

_NO_TOKEN = 2**32 - 1
# With fewer characters than this to encode, a thread takes longer to start than it saves.
_SHARE_OF_A_THREAD = 24_000
_SAMPLE = 256  # texts; measuring more would only delay the threads


class RowOptions(NamedTuple):
    limit: int = -1  # ids kept from each text; -1 keeps all
    keep_last: bool = False
    with_offsets: bool = False
    with_ones: bool = False
    split_special_tokens: bool = False
    prefix: bytes = b""  # ids around each row, as uint32
    suffix: bytes = b""


class Rows(NamedTuple):
    ids: Any  # a list for each text, or all end to end as uint32
    offsets: list[list[tuple[int, int]]] | None  # None if not asked for, or if NFC or a drop changed a text
    ones: list[list[int]] | None  # the attention mask before padding
    lengths: bytes  # int64
    dropped_bytes: bool


class MergedWords(NamedTuple):
    """Word i is `ids[bounds[i] : bounds[i + 1]]`. The ids are uint32, the bounds uint64."""

    ids: bytes
    bounds: bytes


class Encoder:
    """Merges are `left, right, merged` ids, flat. A word that spells one of `whole_words` is not merged."""

    def __init__(
        self, tokens: Packed, byte_ids: Sequence[int | None], merges: bytes, whole_words: Sequence[int] = ()
    ) -> None:
        known = uint32s(_NO_TOKEN if id_ is None else id_ for id_ in byte_ids)
        self._model = _core.new_model(tokens, known, merges, uint32s(whole_words))
        self._numbers = _core.new_numbers(len(tokens.bounds) // 8)
        self._idle: list[_core.Encoder] = []

    def encode(
        self, pretokenizer: Pretokenizer, texts: tuple[str, ...], options: RowOptions, as_lists: bool
    ) -> Rows:
        shares = _estimated_size(texts) // _SHARE_OF_A_THREAD if len(texts) > 1 else 1
        workers = [self._take() for _ in range(min(shares, thread_count()))] if shares > 1 else [self._take()]
        numbers = self._numbers if as_lists else None
        try:
            return Rows._make(_core.encode(workers, pretokenizer.core, texts, numbers, *options))
        finally:
            self._give_back(workers)

    def merge_words(self, words: Packed) -> MergedWords:
        """The words may hold any bytes."""
        worker = self._take()
        merged = MergedWords(*_core.merge_words(worker, words))
        self._give_back([worker])
        return merged

    def _take(self) -> "_core.Encoder":
        try:
            return self._idle.pop()
        except IndexError:
            return _core.new_encoder(self._model)

    def _give_back(self, workers: list["_core.Encoder"]) -> None:
        """The first, which has the warmest cache, is the next to be taken."""
        self._idle += workers[::-1]
        del self._idle[:-MOST_THREADS]


def _estimated_size(texts: tuple[str, ...]) -> int:
    step = len(texts) // _SAMPLE + 1
    return sum(map(len, texts[::step])) * step
