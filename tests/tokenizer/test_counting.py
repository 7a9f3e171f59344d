import random

import pytest
import regex

import hf_ext
from tests.awkward import awkward_texts
from tests.documents import document
from tests.families import TOKENIZER_KINDS, library_tokenizer, our_tokenizer

pytestmark = pytest.mark.filterwarnings("ignore:the text already starts")


@pytest.mark.parametrize("kind", TOKENIZER_KINDS)
@pytest.mark.parametrize("special", [False, True])
def test_a_count_is_the_number_of_ids(kind, special):
    ours, library, texts = (
        our_tokenizer(kind),
        library_tokenizer(kind),
        awkward_texts(0, 200, ["<s>", "<end>"]),
    )
    for ours.split_special_tokens in (False, True):
        library.encode_special_tokens = ours.split_special_tokens
        expected = [len(library.encode(text, add_special_tokens=special)) for text in texts]
        assert ours.count_tokens(iter(texts), special) == expected
        assert [ours.count_tokens(text, special) for text in texts] == expected


def test_a_tokenizer_that_the_library_runs_counts_too():
    ours = hf_ext.CharTokenizer()
    assert ours.engine == "tokenizers"
    assert (ours.count_tokens("abc"), ours.count_tokens(["", "ab"], True), ours.count_tokens([])) == (
        3,
        [2, 4],
        [],
    )


def test_counting_refuses_what_encoding_does(smollm2):
    with pytest.raises(ValueError, match=r"row 1: .*no token for byte 0x04"):
        smollm2.count_tokens(["a", "\x04"])
    with pytest.raises(TypeError, match="row 1: expected a str, got int"):
        smollm2.count_tokens(["a", 1])
    with pytest.raises(TypeError, match="got bytes"):
        smollm2.count_tokens(b"a")


@pytest.mark.parametrize("kind", TOKENIZER_KINDS)
@pytest.mark.parametrize("side", ["right", "left"])
def test_truncating_keeps_whole_graphemes_that_fit(kind, side):
    ours, library, rng = our_tokenizer(kind), library_tokenizer(kind), random.Random(0)
    ours.truncation_side = side
    for text in [*(document(rng, 2) for _ in range(40)), *awkward_texts(1, 40)]:
        limit = rng.randint(2, 40)
        kept, graphemes = ours.truncate(text, limit, add_special_tokens=True), regex.findall(r"\X", text)
        splits = range(len(graphemes) + 1)
        assert kept in ("".join(graphemes[:at] if side == "right" else graphemes[at:]) for at in splits)
        assert len(library.encode(kept)) <= limit
        assert (kept == text) == (len(library.encode(text)) <= limit)


def test_truncating_keeps_as_much_as_fits(smollm2):
    assert [smollm2.truncate("Hello world, again", n) for n in range(5)] == [
        *("", "Hello", "Hello world", "Hello world,", "Hello world, again")
    ]
    smollm2.truncation_side = "left"
    assert smollm2.truncate("Hello world, again", 2) == ", again"
    with pytest.raises(ValueError, match="max_tokens is 1, but the special tokens take 2"):
        our_tokenizer("WordPiece").truncate("a", 1, add_special_tokens=True)
