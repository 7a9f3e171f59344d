"""Cosines, nearest rows and a flat projection of an embedding matrix, in numpy."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.float32]


def unit(rows: Rows) -> Rows:
    """Scale each row to length 1. A row of zeros stays zero, so its cosine with anything is 0."""
    scaled: Rows = rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), np.float32(1e-12))
    return scaled


def cosine(a: Rows, b: Rows) -> float:
    """The cosine of the angle between two vectors."""
    return float(unit(a) @ unit(b))


def nearest(table: Rows, vector: Rows, count: int, skip: Collection[int] = ()) -> list[tuple[int, float]]:
    """The `count` rows with the highest cosine to `vector`, best first, as (id, cosine)."""
    if count < 1:
        raise ValueError(f"the number of neighbours must be at least 1, not {count}")
    cosines = unit(table) @ unit(vector)
    best = np.argsort(-cosines, kind="stable")[: count + len(skip)].tolist()
    return [(row, float(cosines[row])) for row in best if row not in skip][:count]


def project(rows: Rows) -> Rows:
    """Place rows in the plane, along the two principal components of their directions."""
    if len(rows) < 2 or rows.shape[1] < 2:
        raise ValueError(f"a projection needs at least 2 rows of 2 numbers, not shape {rows.shape}")
    centred = unit(rows)
    centred -= centred.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, [-1, -2]]
    # An eigenvector's sign is arbitrary. Fixing it gives the same picture on every machine.
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), [0, 1]])
    points: Rows = centred @ axes
    return points
