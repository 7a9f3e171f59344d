"""Mean pooling as it is defined. The tests hold the C core against it."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from hf_ext.core.pool.pooling import Table


def pool(table: Table, ids: Iterable[int]) -> NDArray[np.float64]:
    """A text without tokens has the zero vector."""
    kept = [id_ for id_ in ids if id_ != table.skipped]
    total = np.zeros(table.rows.shape[1])
    for id_ in kept:
        row = table.rows[id_ if table.mapping is None else table.mapping[id_]]
        total += row.astype(np.float64) * (1 if table.weights is None else float(table.weights[id_]))
    mean = total / max(len(kept), 1)
    return mean / max(float(np.linalg.norm(mean)), 1e-12) if table.normalize else mean
