import random

import pytest

from hf_ext.core.base.packed import pack, pack_texts, uint32s
from hf_ext.core.models import kinds
from hf_ext.core.models.bpe import twin
from hf_ext.spec.spelling import BYTE_TOKENS
from tests.core.running import tokens_of


def random_vocabulary(rng, alphabet):
    """Merges in no sensible order, some of which spell the same token."""
    tokens, merges = [bytes([byte]) for byte in range(256)], []
    usable = [bytes([byte]) for byte in alphabet]
    for _ in range(rng.choice([3, 20, 120])):
        pair = (rng.choice(usable), rng.choice(usable))
        if pair not in merges and len(b"".join(pair)) < 9:
            merges.append(pair)
            if b"".join(pair) not in usable:
                usable.append(b"".join(pair))
                tokens.append(usable[-1])
    if rng.random() < 0.5:
        rng.shuffle(merges)
    return tokens, merges


def encode(tokens, merges, words, whole_words=()):
    merge_ids = uint32s(tokens.index(token) for pair in merges for token in (*pair, b"".join(pair)))
    return tokens_of(kinds.bpe(pack(tokens), range(256), merge_ids, whole_words), tokens, words)


@pytest.mark.parametrize("seed", range(40))
def test_the_core_merges_as_the_twin_does(seed):
    rng = random.Random(seed)
    alphabet = rng.choice([b"ab", b"abc\x00", b"a\xd7\x90\x91", b"\xe4\xb8\xad\xe5\x80 "])
    tokens, merges = random_vocabulary(rng, alphabet)
    sizes = [*range(20), 63, 64, 65, 128, 129, 200]
    words = [bytes(rng.choices(alphabet, k=size)) for size in sizes * 3] + tokens[256:]
    ranks = {pair: rank for rank, pair in enumerate(merges)}
    expected = [twin.merge([bytes([byte]) for byte in word], ranks) for word in words]
    assert encode(tokens, merges, words * 2) == expected * 2

    unmerged = [[word] if word in tokens else pieces for word, pieces in zip(words, expected, strict=True)]
    assert encode(tokens, merges, words[::-1] + words, range(len(tokens))) == unmerged[::-1] + unmerged


def test_a_cache_that_fills_up_and_starts_afresh_changes_nothing():
    tokens = [bytes([byte]) for byte in range(256)] + [b"00"]
    words = [b"%d" % number for number in range(400_000)] + [b"%040d" % number for number in range(50_000)]
    rows = encode(tokens, [(b"0", b"0")], words)
    assert [b"".join(row) for row in rows] == words
    assert [len(row) for row in rows] == [len(word) - word.count(b"00") for word in words]


@pytest.mark.parametrize("seed", range(20))
def test_over_characters_an_unknown_one_falls_back_to_its_bytes(seed):
    rng = random.Random(seed)
    tokens, merges = list("a é中"), []
    while len(merges) < 30:
        if "".join(pair := (rng.choice(tokens), rng.choice(tokens))) not in tokens and len("".join(pair)) < 7:
            merges.append(pair)
            tokens.append("".join(pair))
    tokens = BYTE_TOKENS + tokens
    merge_ids = uint32s(tokens.index(token) for pair in merges for token in (*pair, "".join(pair)))
    model = kinds.bpe(pack_texts(tokens), range(256), merge_ids, over_characters=True)
    words = ["".join(rng.choices("aaa é中中b文🦒", k=size)) for size in [*range(1, 40), 150]]
    ranks = {pair: rank for rank, pair in enumerate(merges)}
    expected = [twin.merge(twin.spell(word, tokens), ranks) for word in words]
    assert tokens_of(model, tokens, [word.encode() for word in words]) == expected
