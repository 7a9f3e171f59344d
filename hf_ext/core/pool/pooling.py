"""The C core's mean pooling, of ready ids or of texts as it tokenizes them."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hf_ext.core import _core
from hf_ext.core.base.threads import map_in_threads, thread_count
from hf_ext.core.encode.encoder import Encoder
from hf_ext.core.text.pretokenizer import Pretokenizer

Vectors = NDArray[np.float32]

PRECISIONS = ("float32", "float16", "int8")
_CHARACTERS_OF_A_JOB = 1 << 17


class Table(NamedTuple):
    """The row of id i is `rows[mapping[i]] * weights[i]`."""

    rows: NDArray[Any]  # in one of the PRECISIONS
    mapping: NDArray[np.integer[Any]] | None = None
    weights: NDArray[np.floating[Any]] | None = None
    skipped: int | None = None  # an id that is left out of the mean
    normalize: bool = False

    def for_core(self, portable: bool = False) -> tuple[Any, ...]:
        if self.rows.dtype.name not in PRECISIONS:
            raise TypeError(f"the core sums {', '.join(PRECISIONS)}, and not {self.rows.dtype}")
        mapping = None if self.mapping is None else np.ascontiguousarray(self.mapping, np.uint32)
        weights = None if self.weights is None else np.ascontiguousarray(self.weights, np.float32)
        skipped = -1 if self.skipped is None else self.skipped
        shape = self.rows.shape[1], self.rows.itemsize
        return np.ascontiguousarray(self.rows), *shape, mapping, weights, skipped, self.normalize, portable


def pool_flat(table: Table, ids: NDArray[Any], bounds: NDArray[Any], portable: bool = False) -> Vectors:
    """Row i of the result pools `ids[bounds[i] : bounds[i + 1]]`."""
    vectors = np.empty((len(bounds) - 1, table.rows.shape[1]), np.float32)
    flat = np.require(ids, np.uint32, ("C", "A")), np.require(bounds, np.int64, ("C", "A"))
    _core.pool_flat(table.for_core(portable), *flat, vectors)
    return vectors


def pool_texts(
    table: Table,
    encoder: Encoder,
    pretokenizer: Pretokenizer,
    texts: tuple[str, ...],
    lengths: NDArray[np.int64],
    limit: int = -1,
    keep_last: bool = False,
) -> tuple[Vectors, list[int]]:
    """The vectors of the first or last `limit` ids of each text, and the texts that the core refuses."""
    vectors = np.empty((len(texts), table.rows.shape[1]), np.float32)
    for_core = table.for_core()

    def pool(job: tuple[int, int]) -> list[int]:
        first, end = job
        queue = encoder._take()
        try:
            refused = _core.encode_and_pool(
                for_core, queue, pretokenizer.core, texts[first:end], limit, keep_last, vectors[first:end]
            )
        finally:
            encoder._give_back([queue])
        return [first + row for row in memoryview(refused).cast("I")]

    if lengths.sum() <= _CHARACTERS_OF_A_JOB:
        return vectors, pool((0, len(texts)))
    jobs = _jobs(lengths)
    refused = map_in_threads(pool, jobs, min(len(jobs), thread_count()))
    return vectors, [row for rows in refused for row in rows]


def _jobs(lengths: NDArray[np.int64]) -> Sequence[tuple[int, int]]:
    """Runs of texts with about the same number of characters."""
    firsts = np.flatnonzero(np.diff(lengths.cumsum() // _CHARACTERS_OF_A_JOB, prepend=-1))
    return list(pairwise([*firsts.tolist(), len(lengths)]))
