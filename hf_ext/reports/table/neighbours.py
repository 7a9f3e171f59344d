"""The exact nearest neighbours of every embedding. For a whole vocabulary this is most of a map's work."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from hf_ext.embedding.geometry import Rows, unit

_TILE = 1024


def all_nearest(
    rows: Rows, count: int, on_progress: Callable[[float], None]
) -> tuple[NDArray[np.int64], Rows]:
    """The ids and the cosines of each row's `count` nearest other rows, best first.

    Cosines are symmetric, so each tile of them is computed once and serves its rows and its columns. Only
    those that beat a row's worst so far are kept, which takes far less time than partitioning every tile.
    """
    rows = unit(rows)
    ids = np.zeros((len(rows), count), np.int64)
    best = np.full((len(rows), count), -np.inf, np.float32)
    blocks = [slice(start, min(start + _TILE, len(rows))) for start in range(0, len(rows), _TILE)]

    def keep(block: slice, owners: NDArray[np.int64], others: NDArray[np.int64], cosines: Rows) -> None:
        """Merges candidates into the block's best. `owners` are their rows within the block, sorted."""
        slots = count + np.arange(len(owners)) - np.searchsorted(owners, owners)
        room = ((0, 0), (0, int(slots.max(initial=count)) + 1 - count))
        wide, wide_ids = np.pad(best[block], room, constant_values=-np.inf), np.pad(ids[block], room)
        wide[owners, slots], wide_ids[owners, slots] = cosines, others
        order = np.argsort(-wide, axis=1)[:, :count]
        best[block], ids[block] = np.take_along_axis(wide, order, 1), np.take_along_axis(wide_ids, order, 1)

    for done, block in enumerate(blocks):
        for other in blocks[done:]:
            tile = rows[block] @ rows[other].T
            if other == block:
                np.fill_diagonal(tile, -np.inf)
            down, across = np.divmod(np.flatnonzero(tile > best[block, -1:]), tile.shape[1])
            keep(block, down, across + other.start, tile[down, across])
            if other != block:
                down, across = np.divmod(np.flatnonzero(tile > best[other, -1].copy()), tile.shape[1])
                order = np.argsort(across.astype(np.uint16), kind="stable")
                keep(other, across[order], down[order] + block.start, tile[down, across][order])
        on_progress(1 - (1 - (done + 1) / len(blocks)) ** 2)
    return ids, best
