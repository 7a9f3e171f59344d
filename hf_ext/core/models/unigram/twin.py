"""Unigram as on a whiteboard. The tests hold the C core against it."""

from collections.abc import Mapping
from itertools import groupby

UNKNOWN_PENALTY = 10


def cut(word: str, scores: Mapping[str, float]) -> list[str]:
    """The cut whose scores add up highest: `cut("ab", {"a": -1, "b": -1, "ab": -3})` is `["a", "b"]`.

    Characters that have no token come back in runs, each of which stands for one unknown token.
    """
    unknown = min(scores.values()) - UNKNOWN_PENALTY
    best: list[tuple[float, list[str]]] = [(0.0, [])]  # for each start of the word: its score and its pieces
    for end in range(1, len(word) + 1):
        ways = [
            (score + scores.get(last, unknown), [*pieces, last])
            for start, (score, pieces) in enumerate(best)
            if (last := word[start:end]) in scores or len(last) == 1
        ]
        best.append(max(ways, key=lambda way: way[0]))  # of equals the first, whose last piece is longest
    runs = groupby(best[-1][1], lambda piece: piece in scores)
    return [piece for known, run in runs for piece in (run if known else ["".join(run)])]
