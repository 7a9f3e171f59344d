import random

import pytest

from hf_ext.core.base.packed import pack_texts
from hf_ext.core.models import kinds
from hf_ext.core.models.wordpiece import twin
from tests.core.running import tokens_of


def test_the_longest_piece_wins_even_where_it_leads_nowhere():
    vocabulary = {"un", "unl", "##like", "##s"}
    assert twin.cut("uns", vocabulary, "?") == ["un", "##s"]
    assert twin.cut("unlike", vocabulary, "?") == ["?"]


@pytest.mark.parametrize("seed", range(20))
def test_the_core_cuts_as_the_twin_does(seed):
    rng = random.Random(seed)

    def word(longest):
        return "".join(rng.choices("abé中#", k=rng.randint(1, longest)))

    tokens = list(dict.fromkeys(["?", *(rng.choice(["", "##"]) + word(3) for _ in range(150))]))
    words = [word(14) for _ in range(300)]
    found = tokens_of(
        kinds.wordpiece(pack_texts(tokens), "##", 0, 12), tokens, [word.encode() for word in words]
    )
    assert found == [twin.cut(word, tokens, "?", longest=12) for word in words]
