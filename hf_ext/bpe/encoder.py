"""The C core's byte-level BPE encoder: texts in, rows of ids out, on several cores when that pays."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from hf_ext.bpe import _core
from hf_ext.bpe.packed import Packed, uint32s
from hf_ext.bpe.pretokenizer import Pretokenizer
from hf_ext.bpe.threads import MOST_THREADS, map_in_threads, thread_count

Result = TypeVar("Result")

# The widths of core/pairs.h.
MOST_TOKENS = 2**21 - 1
MOST_MERGES = 2**22 - 1

_NO_TOKEN = 2**32 - 1
# A job of this many characters outlasts the start of a thread several times over.
_JOB_SIZE = 1 << 17


class RowOptions(NamedTuple):
    limit: int = -1  # ids kept from each text; -1 keeps all
    keep_last: bool = False
    with_offsets: bool = False
    split_special_tokens: bool = False
    prefix: bytes = b""  # ids around each row, as uint32
    suffix: bytes = b""


class Rows(NamedTuple):
    """Row i is `ids[bounds[i] : bounds[i + 1]]`. The bounds are uint64, the rest uint32."""

    ids: bytes
    bounds: bytes
    offsets: bytes | None  # None if not asked for, or if NFC changed a text
    dropped_bytes: bool


class Encoder:
    """Merges are `left, right, merged` ids, flat. A word that spells one of `whole_words` is not merged."""

    def __init__(
        self, tokens: Packed, byte_ids: Sequence[int | None], merges: bytes, whole_words: Sequence[int] = ()
    ) -> None:
        known = uint32s(_NO_TOKEN if id_ is None else id_ for id_ in byte_ids)
        self._model = _core.new_model(tokens, known, merges, uint32s(whole_words))
        self._idle: list[_core.Encoder] = []

    def encode(self, pretokenizer: Pretokenizer, texts: tuple[str, ...], options: RowOptions) -> Rows:
        worker = self._take()
        rows = _core.encode(worker, pretokenizer.core, texts, *options)
        self._give_back(worker)
        return Rows._make(rows)

    def encode_in_parts(
        self,
        pretokenizer: Pretokenizer,
        texts: tuple[str, ...],
        options: RowOptions,
        finish: Callable[[Rows], Result],
    ) -> list[Result]:
        """`finish(rows)` for each run of texts. It holds the GIL while other threads go on encoding."""
        jobs = min(sum(map(len, texts)) // _JOB_SIZE, len(texts))
        if jobs < 2:
            return [finish(self.encode(pretokenizer, texts, options))]

        def encode_part(job: int) -> Result:
            part = texts[job * len(texts) // jobs : (job + 1) * len(texts) // jobs]
            return finish(self.encode(pretokenizer, part, options))

        return map_in_threads(encode_part, range(jobs), min(jobs, thread_count()))

    def merge_words(self, words: Packed) -> Rows:
        """A row for each word, which may hold any bytes."""
        worker = self._take()
        rows = _core.merge_words(worker, words)
        self._give_back(worker)
        return Rows._make(rows)

    def _take(self) -> "_core.Encoder":
        try:
            return self._idle.pop()
        except IndexError:
            return _core.new_encoder(self._model)

    def _give_back(self, worker: "_core.Encoder") -> None:
        if len(self._idle) < MOST_THREADS:
            self._idle.append(worker)
