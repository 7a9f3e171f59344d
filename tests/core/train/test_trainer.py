import random
from collections import Counter
from itertools import islice

import pytest

from hf_ext import ByteBPETokenizer, CharBPETokenizer
from hf_ext.core.base.packed import uint32s, uint64s
from hf_ext.core.models.bpe import twin
from hf_ext.core.models.bpe.alphabet import to_printable
from hf_ext.core.text.patterns import Pattern
from hf_ext.core.text.pretokenizer import Pretokenizer
from hf_ext.core.text.twin import split
from hf_ext.core.train.counting import count_words
from hf_ext.core.train.trainer import LONGEST_LEARNED, learn_merges
from tests.awkward import awkward_texts

BYTES = [bytes([byte]) for byte in range(256)]


def random_counts(seed):
    rng = random.Random(seed)
    alphabet = rng.choice(["a", "ab", "abc", "abcdeé中"])
    words = ("".join(rng.choices(alphabet, k=rng.randint(1, 14))) for _ in range(rng.choice([1, 10, 60])))
    return {word: rng.choice([1, 1, 2, 7, 2**40]) for word in words}


def in_bytes(counts):
    return {tuple(BYTES[byte] for byte in word.encode()): count for word, count in counts.items()}


def core_merges(counts, allow=None):
    words = [word.encode() for word in counts]
    bounds = uint64s(len(b"".join(words[:at])) for at in range(len(words) + 1))
    return learn_merges(BYTES, uint32s(iter(b"".join(words))), bounds, uint64s(counts.values()), allow)


@pytest.mark.parametrize("seed", range(40))
def test_the_core_learns_the_twins_merges_and_counts(seed):
    counts = random_counts(seed)
    assert list(islice(core_merges(counts), 60)) == twin.train(in_bytes(counts), 60)


@pytest.mark.filterwarnings("ignore:the corpus fills")
@pytest.mark.parametrize("seed", range(15))
def test_end_of_word_training_equals_the_twins(seed):
    counts = random_counts(seed)
    merges = CharBPETokenizer.train(counts, 50).merges
    expected = twin.train({(*word, "</w>"): count for word, count in counts.items()}, len(merges))
    assert merges and merges == [(left, right) for left, right, _ in expected]


@pytest.mark.filterwarnings("ignore:the corpus fills")
@pytest.mark.parametrize("seed", range(15))
def test_training_on_from_earlier_merges_equals_the_twins(seed):
    old, new = random_counts(seed), random_counts(seed + 100) | {"abcabcabcdeé中": 3}
    earlier = [(left, right) for left, right, _ in twin.train(in_bytes(old), 8)]
    later = [(left, right) for left, right, _ in twin.train(in_bytes(new), 5, earlier)]
    merges = ByteBPETokenizer.train(old, 259 + 8, min_frequency=1).train_more(new, 5, min_frequency=1).merges
    assert merges == [(to_printable(left), to_printable(right)) for left, right in earlier + later]


def test_a_refused_pair_is_passed_over():
    merges = core_merges({"abc": 5, "ab": 1}, allow=lambda left, right: (left, right) != (b"a", b"b"))
    assert list(merges) == [(b"b", b"c", 5), (b"a", b"bc", 5)]


def test_a_huge_word_makes_no_huge_token():
    assert max(len(left + right) for left, right, _ in core_merges({"a" * 1_000_000: 1})) == LONGEST_LEARNED


def test_words_are_counted_as_the_twin_splits_them():
    texts = awkward_texts(seed=3, count=500)
    expected = Counter(word.encode() for text in texts for word in split(text, Pattern.QWEN))
    counts = count_words(texts * 40, Pretokenizer(Pattern.QWEN)).as_dict()
    assert counts == {word: 40 * count for word, count in expected.items()}
