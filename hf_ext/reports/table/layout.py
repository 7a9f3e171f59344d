"""Projecting embeddings to two dimensions, by t-SNE."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from hf_ext.embedding.geometry import Rows, project

# Steps of early exaggeration, which form the clusters, and then plain steps.
_STEPS = (100, 200)
_ROOM = 0.3  # between two points, as a share of what an even grid would give them
_NUDGES = 20


def lay_out(rows: Rows, ids: NDArray[np.int64], cosines: Rows, on_progress: Callable[[float], None]) -> Rows:
    from openTSNE import TSNEEmbedding, affinity, initialization, nearest_neighbors

    known = nearest_neighbors.PrecomputedNeighbors(ids, np.maximum(1 - cosines.astype(float), 0))
    affinities = affinity.Uniform(knn_index=known, symmetrize="mean")
    start = project(rows).astype(float)
    # The noise parts rows that are equal, such as those of tokens that were never trained.
    start += np.random.default_rng(0).normal(0, 1e-3, start.shape)
    # On SmolLM2, a grid half as fine as the default saves a third of this time, and keeps 34% of each
    # token's ten nearest among its ten nearest points, against 35%.
    layout = TSNEEmbedding(
        initialization.rescale(start),
        affinities,
        random_state=0,
        negative_gradient_method="auto",
        ints_in_interval=2,
    )
    done = 0
    for steps, exaggeration in zip(_STEPS, (12, 1), strict=True):

        def report(step: int, *_: object, before: int = done) -> None:
            on_progress((before + step) / sum(_STEPS))

        layout.optimize(
            steps, exaggeration=exaggeration, inplace=True, callbacks=report, callbacks_every_iters=25
        )
        done += steps
    return _unclumped(np.array(layout))


def _unclumped(points: NDArray[np.float64]) -> Rows:
    """t-SNE squeezes a tight group, such as the weekdays, onto one spot. This makes room for their labels."""
    from scipy.spatial import KDTree

    room = _ROOM * np.ptp(points) / np.sqrt(len(points))
    points = points + np.random.default_rng(0).normal(0, room / 10, points.shape)
    for _ in range(_NUDGES):
        distances, others = KDTree(points).query(points, k=[2, 3, 4])
        overlaps = np.maximum(room - distances, 0) / distances
        points += ((points[:, None] - points[others]) * overlaps[..., None]).sum(axis=1) / 2
    return points.astype(np.float32)
