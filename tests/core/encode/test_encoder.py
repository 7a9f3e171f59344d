import random
from itertools import pairwise

import pytest

from hf_ext.core.base.packed import pack, uint32s
from hf_ext.core.encode.encoder import Encoder
from hf_ext.core.models.bpe import twin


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
    rows = Encoder(pack(tokens), range(256), merge_ids, whole_words).merge_words(pack(words))
    ids, bounds = memoryview(rows.ids).cast("I").tolist(), memoryview(rows.bounds).cast("Q")
    return [[tokens[id_] for id_ in ids[start:end]] for start, end in pairwise(bounds)]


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
