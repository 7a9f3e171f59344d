"""The recipe of `distill`: whiten the teacher's vectors, weigh tokens by rarity, and fit to the corpus."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional as F

from hf_ext.engine.engine import FlatIds

RARE = 3e-4  # a token with this share of the corpus has half the weight of one that never occurs
LEARNING_RATE = 3e-3
SPANS_IN_A_STEP, PASSAGES_IN_A_STEP = 256, 128
PASSES, MOST_STEPS = 16, 600  # over the passages
CLOZE_WEIGHT, TEMPERATURE = 0.05, 0.1
QUERY_TOKENS = 6, 20


def whitening(tokens: torch.Tensor, spans: torch.Tensor, dim: int) -> torch.Tensor:
    """A projection onto the main directions, with equal variance in each. Both sets count the same."""
    covariance = tokens.T @ tokens / tokens.square().sum() + spans.T @ spans / spans.square().sum()
    variances, directions = torch.linalg.eigh(covariance)
    # A last layer norm leaves one direction with no variance but rounding errors.
    projection: torch.Tensor = directions * variances.clamp(min=variances.mean() / 20).rsqrt()
    return projection.flip(1)[:, :dim]


@torch.enable_grad()
def fit(
    tokens: torch.Tensor,
    counts: NDArray[np.int64],
    spans: FlatIds,
    targets: torch.Tensor,
    passages: FlatIds,
    dim: int,
    time_used: Callable[[float], float],
) -> torch.Tensor:
    """The table. `tokens` and `targets` are the teacher's centered vectors, of the tokens and of the spans.

    Two losses train each token's row and weight. A span's vector should point as the teacher's does. And a
    few words taken out of a passage should find the rest of it (the inverse cloze task), which needs no
    teacher and learns the corpus's own terms. `time_used` gets the share of the steps that is done.
    """
    projection = whitening(tokens, targets, dim)
    rows, targets = F.normalize(tokens @ projection).requires_grad_(), F.normalize(targets @ projection)
    smooth_inverse_frequency = RARE / (RARE + counts / counts.sum())
    log_weights = torch.tensor(smooth_inverse_frequency, dtype=torch.float32).log()[:, None].requires_grad_()

    def sums(ids: NDArray[np.uint32], starts: NDArray[np.int64], ends: NDArray[np.int64]) -> torch.Tensor:
        offsets = np.cumsum(lengths := ends - starts) - lengths
        used, places = np.unique(
            ids[np.repeat(starts - offsets, lengths) + np.arange(lengths.sum())], return_inverse=True
        )
        index = torch.from_numpy(used.astype(np.int64))
        table = F.embedding(index, rows, sparse=True) * F.embedding(index, log_weights, sparse=True).exp()
        return F.embedding_bag(torch.from_numpy(places), table, torch.from_numpy(offsets), mode="sum")

    random, optimizer = np.random.default_rng(0), torch.optim.SparseAdam([rows, log_weights])
    long_enough = np.flatnonzero(np.diff(passages.bounds) >= 2 * QUERY_TOKENS[1])
    steps = min(-(-PASSES * (len(passages.bounds) - 1) // PASSAGES_IN_A_STEP), MOST_STEPS)
    for step in range(steps):
        if (done := max(step / steps, time_used(step / steps))) >= 1:
            break
        picked = random.integers(len(targets), size=SPANS_IN_A_STEP)
        vectors = sums(spans.ids, spans.bounds[picked], spans.bounds[picked + 1])
        loss = 1 - F.cosine_similarity(vectors, targets[picked]).mean()
        if len(
            picked := random.choice(long_enough, min(PASSAGES_IN_A_STEP, len(long_enough)), replace=False)
        ):
            starts, ends = passages.bounds[picked], passages.bounds[picked + 1]
            firsts = random.integers(starts, ends - (lengths := random.integers(*QUERY_TOKENS, len(picked))))
            queries, wholes = sums(passages.ids, np.r_[firsts, starts], np.r_[firsts + lengths, ends]).chunk(
                2
            )
            scores = F.normalize(queries) @ F.normalize(wholes - queries).T / TEMPERATURE
            loss = loss + CLOZE_WEIGHT * F.cross_entropy(scores, torch.arange(len(picked)))
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - done)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return (rows * log_weights.exp()).detach()
