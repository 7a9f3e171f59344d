"""Guesses which tokens other text in a corpus's languages would use."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from hf_ext.engine.engine import Engine

# Chosen on Portuguese and Chinese news, where it loses 5% to 20% fewer tokens than a weight of 0.
_LIKENESS_WEIGHT = 3.0
_ENOUGH_TOKENS = 4000  # in use. The fewer a corpus has, the less its likeness counts
_CODE_BITS = 21


def likeliest_first(engine: Engine, texts: Mapping[int, bytes], uses: NDArray[np.int64]) -> list[int]:
    """By the vocabulary's own order, which is that of all its languages, and by likeness to the corpus."""
    ids, rank = np.array(list(texts), np.int64), _own_ranks(engine, texts)
    likeness = _likeness([text.decode(errors="replace").lower() for text in texts.values()], uses[ids] > 0)
    weight = _LIKENESS_WEIGHT * min(np.count_nonzero(uses) / _ENOUGH_TOKENS, 1)
    order: list[int] = ids[np.argsort(np.log1p(rank) - weight * likeness, kind="stable")].tolist()
    return order


def commonest_characters(engine: Engine, texts: Mapping[int, bytes]) -> list[int]:
    """The tokens of one character, by the vocabulary's own order. `é` and `##é` stand together."""
    forms: dict[bytes, list[int]] = {}
    for _, id_ in sorted(zip(_own_ranks(engine, texts).tolist(), texts, strict=True)):
        if len(texts[id_].decode(errors="replace")) == 1:
            forms.setdefault(texts[id_], []).append(id_)
    return [id_ for ids in forms.values() for id_ in ids]


def _own_ranks(engine: Engine, ids: Iterable[int]) -> NDArray[np.int64]:
    """By score, or else by id."""
    order = np.array(list(ids), np.int64)
    if engine.vocabulary.kind == "Unigram":
        order = -np.array([score for _, score in engine.vocabulary.model["vocab"]])[order]
    return np.argsort(np.argsort(order, kind="stable"))


def _likeness(texts: list[str], used: NDArray[np.bool_]) -> NDArray[np.float64]:
    """For each token, the mean over its trigrams of the log share of their tokens that the corpus uses."""
    padded = [f"\0{text}\0\0" for text in texts]
    codes = np.frombuffer("".join(padded).encode("utf-32-le"), np.uint32).astype(np.int64)
    owners = np.repeat(np.arange(len(texts)), list(map(len, padded)))
    inside = owners[:-2] == owners[2:]
    trigrams = codes[:-2] << 2 * _CODE_BITS | codes[1:-1] << _CODE_BITS | codes[2:]
    trigrams, owners = np.unique(trigrams[inside], return_inverse=True)[1], owners[2:][inside]
    usual = (used.sum() + 1) / (len(used) + 1)
    share = (np.bincount(trigrams, used[owners]) + usual) / (np.bincount(trigrams) + 1)
    return np.bincount(owners, np.log(share[trigrams])) / np.bincount(owners)
