import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_ext import ByteBPETokenizer, compress, expand


@given(
    st.binary() | st.lists(st.sampled_from([b"a", b"b", b"ab", b"\0", b"aaaa"]), max_size=300).map(b"".join)
)
def test_any_bytes_expand_back_and_every_rule_pays(data):
    rules, shorter = compress(data)
    assert expand(rules, shorter) == data
    assert len(shorter) + 4 * len(rules) <= len(data)


def test_repeated_text_shrinks():
    rules, shorter = compress(b"the cat sat on the mat. " * 100)
    assert len(shorter) + 3 * len(rules) < 200


def test_data_that_uses_every_byte_leaves_no_symbol_for_a_rule():
    data = bytes(range(256)) * 9
    assert compress(data) == ([], data)


def test_text_is_refused():
    with pytest.raises(TypeError, match="bytes, not str"):
        compress("text")


def test_byte_level_bpe_round_trips_a_binary_file():
    tok = ByteBPETokenizer.train(["the cat sat on the mat"], 265)
    data = random.Random(0).randbytes(20_000) + b"<eos> the cat" + bytes(range(256))
    assert tok.decode_bytes(tok.encode_bytes(data)) == data
    assert tok.encode_bytes(b"the cat") == tok.encode("the cat", add_special_tokens=False)


def test_bytes_that_have_no_token_are_refused(smollm2):
    with pytest.raises(ValueError, match="0x04, 0xff"):
        smollm2.encode_bytes(b"a\xff\x04")
