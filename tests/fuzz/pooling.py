"""Random tables and ids, often out of range: the core gives a ValueError, or its twin's vectors."""

from itertools import accumulate

import numpy as np
import pytest

from hf_ext.core.pool import twin
from hf_ext.core.pool.pooling import PRECISIONS, Table, pool_flat


def random_table(rng):
    numbers = np.random.default_rng(rng.randrange(2**32))
    count, width = rng.choice([1, 3, 40, 5000]), rng.choice([1, 7, 8, 9, 24, 67])
    values = (numbers.normal(size=(count, width)) * 30).clip(-128, 127).astype(rng.choice(PRECISIONS))
    # At an odd address, and ending where its block ends, as a tensor in a file may.
    rows = np.frombuffer(bytes(1) + values.tobytes(), values.dtype, offset=1).reshape(values.shape)
    ids = rng.choice([count, count, count + 2, max(count - 1, 1)])
    mapping = numbers.integers(-(rng.random() < 0.1), count + (rng.random() < 0.1), ids)
    weights = numbers.normal(size=rng.choice([ids, count])).astype(np.float32)
    skipped = rng.choice([None, 0, rng.randrange(count)])
    return Table(rows, rng.choice([None, mapping]), rng.choice([None, weights]), skipped, rng.random() < 0.5)


def has_row(table, id_):
    if any(array is not None and id_ >= len(array) for array in (table.mapping, table.weights)):
        return False
    return 0 <= (id_ if table.mapping is None else table.mapping[id_]) < len(table.rows)


def check(rng):
    table = random_table(rng)
    highest = rng.choice([len(table.rows)] * 8 + [len(table.rows) + 3, 2**32])
    texts = [
        [rng.randrange(highest) for _ in range(rng.choice([0, 1, 2, 9, 30, 700]))]
        for _ in range(rng.randrange(4))
    ]
    ids = np.array([id_ for text in texts for id_ in text], np.uint32)
    bounds = np.array([0, *accumulate(map(len, texts))])
    if texts and rng.random() < 0.05:
        bounds[rng.randrange(len(bounds))] = rng.choice([-1, len(ids) + 1, 2**40])
    elif all(has_row(table, id_) for id_ in ids if id_ != table.skipped):
        sums = table._replace(normalize=False)
        expected = np.reshape([twin.pool(sums, text) for text in texts], (len(texts), table.rows.shape[1]))
        for portable in (False, True):
            np.testing.assert_allclose(pool_flat(sums, ids, bounds, portable), expected, 1e-5, 1e-4)
        for text, vector, mean in zip(texts, pool_flat(table, ids, bounds), expected, strict=True):
            if np.linalg.norm(mean) > 1:  # the direction of a shorter one is mostly rounding
                np.testing.assert_allclose(vector, twin.pool(table, text), 1e-5, 1e-4)
        return
    with pytest.raises(ValueError, match="no row"):
        pool_flat(table, ids, bounds)
