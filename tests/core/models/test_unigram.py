import random

import pytest

from hf_ext.core.base.packed import pack_texts
from hf_ext.core.models import kinds
from hf_ext.core.models.unigram import twin
from tests.core.running import tokens_of


def test_a_tie_goes_to_the_longest_last_piece_and_unknown_neighbours_fuse():
    assert twin.cut("aaa", {"a": -1, "aa": -1.5}) == ["a", "aa"]
    assert twin.cut("axya", {"a": -1}) == ["a", "xy", "a"]


@pytest.mark.parametrize("seed", range(20))
def test_the_core_cuts_as_the_twin_does(seed):
    rng = random.Random(seed)

    def word(alphabet, longest):
        return "".join(rng.choices(alphabet, k=rng.randint(1, longest)))

    scores = (
        {"?": 0.0}
        | {word("abé中", 3): -rng.randint(1, 6) / 2 for _ in range(40)}
        | dict.fromkeys("abé中", -3.0)
    )
    tokens, words = list(scores), [word("aabbé中文", 50) for _ in range(100)]
    model = kinds.unigram(pack_texts(tokens), scores.values(), 0, [None] * 256)
    expected = [[piece if piece in scores else "?" for piece in twin.cut(word, scores)] for word in words]
    assert tokens_of(model, tokens, [word.encode() for word in words]) == expected
