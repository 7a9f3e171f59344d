import itertools
import json
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import tokenizers
from tokenizers import AddedToken

import hf_ext
from hf_ext.spec.stages import steps
from tests.awkward import awkward_texts

CONTENTS = ["<x>", "<x>y", "x>", "plan", "an", "中文", "a b", "e\u0301!", "\n<", "K"]


def stock_copy(tok, folder):
    tok.save_pretrained(folder)
    return tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))


@pytest.mark.parametrize("seed", range(40))
def test_every_mix_of_flags_matches_as_in_the_library(seed):
    rng = random.Random(seed)
    reference = hf_ext.ByteBPETokenizer.train(awkward_texts(0, 50), 330).backend_tokenizer
    reference.normalizer = rng.choice([None, tokenizers.normalizers.NFC()])
    flags = ("single_word", "lstrip", "rstrip", "normalized", "special")
    tokens = [
        AddedToken(text, **{flag: rng.random() < 0.4 for flag in flags}) for text in rng.sample(CONTENTS, 4)
    ]
    reference.add_tokens(tokens)
    ours = hf_ext.ByteBPETokenizer(tokenizer_object=reference)
    reference.encode_special_tokens = split = seed % 3 == 0
    for text in awkward_texts(seed, 150, [token.content for token in tokens] + [" ", "_", "\u212a"]):
        expected = reference.encode(text)
        assert ours.encode(text, split_special_tokens=split) == expected.ids, (text, tokens)
        assert (
            ours(text, split_special_tokens=split, return_offsets_mapping=True).offset_mapping
            == expected.offsets
        )


@pytest.mark.parametrize("word", ["jalapeño", "kuća", "ação", "שלום", "a+é(", "jalapeÃ±o"])
def test_an_added_word_comes_back_here_and_in_the_library(smollm2, tmp_path, word):
    smollm2.add_tokens(["jalapeño", "jalapeÃ±o"])
    smollm2.add_tokens(word)
    text = f"one {word}, é"
    ids = smollm2.encode(text)
    assert smollm2.engine == "native"
    assert smollm2.convert_tokens_to_ids(word) in ids
    assert smollm2.decode(ids) == smollm2.convert_tokens_to_string(smollm2.tokenize(text)) == text
    stock = stock_copy(smollm2, tmp_path)
    assert (stock.encode(text).ids, stock.decode(ids)) == (ids, text)
    assert hf_ext.load_tokenizer(tmp_path).decode(ids) == text


@pytest.mark.parametrize("token", ["é", "Ġthe", "Ą"])
def test_an_addition_that_would_take_the_id_of_other_bytes_is_refused_whole(smollm2, token):
    with pytest.raises(ValueError, match=f"cannot add '{token}'.*one id"):
        smollm2.add_tokens(["<fine>", token])
    with pytest.raises(ValueError, match="cannot add"):
        smollm2.add_special_tokens({"pad_token": token})
    assert (len(smollm2), smollm2.pad_token) == (49_152, "<|im_end|>")


def test_an_added_token_cuts_other_words_as_in_stock(smollm2):
    smollm2.add_tokens("plan")
    assert smollm2.tokenize("the planet") == ["the", "Ġ", "plan", "et"]


def test_adding_counts_what_is_new(smollm2):
    assert smollm2.add_tokens(["<a>", "<b>", "<a>", ""]) == 2
    assert smollm2.add_tokens(["<a>", "<|im_end|>"]) == 0
    assert smollm2.convert_tokens_to_ids(["<a>", "<b>"]) == [49_152, 49_153]
    assert (len(smollm2), smollm2.vocab_size) == (49_154, 49_152)


@pytest.mark.parametrize("kind", [hf_ext.ByteBPETokenizer, hf_ext.CharBPETokenizer])
def test_an_id_once_given_never_moves(kind, tmp_path):
    tok = kind.train(awkward_texts(1, 200), 500)
    given = {}
    for round_ in range(2):
        tok.add_tokens([f"<ñ{round_}>"])
        given |= tok.get_vocab()
        tok = tok.train_more(["שלום עולם, בוקר טוב", "olá mundo, bom dia"][round_:][:1] * 2, 8)
        stock = stock_copy(tok, tmp_path)
        tok = hf_ext.load_tokenizer(tmp_path)
        assert given.items() <= tok.get_vocab().items()
        assert sorted(tok.get_vocab().values()) == list(range(len(given) + 8))
        text = "שלום <ñ0> עולם"
        assert tok.encode(text) == stock.encode(text).ids
        assert tok.decode(tok.encode(text), skip_special_tokens=True) == text


class TestWordEnds:
    @pytest.fixture
    def tok(self):
        return hf_ext.CharBPETokenizer.train(["a</w>b </w> x</w> bar red " * 9, "barred bared <w/>"], 30)

    def test_the_text_of_the_symbol_is_ordinary_text(self, tok):
        text = "a</w>b </w> x</w>"
        assert tok.decode(tok.encode(text), skip_special_tokens=True) == text
        assert tok.convert_tokens_to_ids(tok.tokenize(text)) == tok.encode(text, add_special_tokens=False)

    @pytest.mark.parametrize("normalized", [True, False])
    def test_words_beside_an_added_token_stay_apart(self, tok, tmp_path, normalized):
        tok.add_tokens(AddedToken("rab", normalized=normalized))
        ids = tok.encode("bar rab red", add_special_tokens=False)
        assert tok.convert_tokens_to_ids("rab") in ids
        assert tok.decode(ids) == stock_copy(tok, tmp_path).decode(ids) == "bar rab red"

    def test_a_piece_of_other_words_cannot_become_a_word(self, tok):
        with pytest.raises(ValueError, match="already a piece"):
            tok.add_tokens("r")

    def test_the_reserved_mark_is_refused(self, tok):
        with pytest.raises(ValueError, match="U\\+FDD0"):
            tok("a\ufdd0b")
        assert tok.encode("a\ufdd0b", missing_bytes="ignore") == tok.encode("a b")


def test_many_accented_words_added_singly_cost_the_decoder_no_more_steps_than_one(smollm2, tmp_path):
    def decoder_steps():
        return len(steps(json.loads(smollm2.backend_tokenizer.to_str()), "decoder"))

    smollm2.add_tokens("café0")
    for_one = decoder_steps()
    words = [f"café{number}" for number in range(2000)]
    assert sum(smollm2.add_tokens([word]) for word in words) == 1999
    assert decoder_steps() == for_one
    ids, text = list(range(49_152, 51_152)), "".join(words)
    assert smollm2.decode(ids) == stock_copy(smollm2, tmp_path).decode(ids) == text
    again = hf_ext.load_tokenizer(tmp_path)
    assert (again.engine, again.decode(ids)) == ("native", text)


def test_no_token_is_lost_when_threads_add_at_once():
    tok = hf_ext.CharTokenizer()
    size, interval = len(tok), sys.getswitchinterval()

    def add(name):
        return sum(tok.add_tokens([f"<{name}{number}>"]) for number in range(300))

    def add_special(name):
        extra = ({"extra_special_tokens": [f"<{name}{number}>"]} for number in range(300))
        return sum(tok.add_special_tokens(tokens, replace_extra_special_tokens=False) for tokens in extra)

    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(3) as pool:
            counts = [pool.submit(add, "a"), pool.submit(add, "b"), pool.submit(add_special, "c")]
    finally:
        sys.setswitchinterval(interval)
    assert [count.result() for count in counts] == [300] * 3
    assert sorted(tok.get_vocab().values()) == list(range(size + 900))


@pytest.mark.parametrize("seed", range(24))
def test_a_token_that_a_file_lists_twice_is_read_as_the_library_reads_it(seed, tmp_path):
    rng = random.Random(seed)
    spec = json.loads(hf_ext.ByteBPETokenizer.train(["ab abc"], 261).backend_tokenizer.to_str())
    spec["normalizer"] = rng.choice([None, {"type": "Lowercase"}])
    content = rng.choice(["<Zz>", "ab"])
    for special in (True, False) if seed % 2 else (False, True):
        flags = {flag: rng.random() < 0.4 for flag in ("single_word", "lstrip", "rstrip", "normalized")}
        spec["added_tokens"].append({"id": 261, "content": content, "special": special, **flags})
    spec["added_tokens"].append({**spec["added_tokens"][0], "id": 262, "content": "<after>"})
    (tmp_path / "tokenizer.json").write_text(json.dumps(spec))
    ours, reference = hf_ext.load_tokenizer(tmp_path), tokenizers.Tokenizer.from_str(json.dumps(spec))
    text = f"a {content} b{content}c {content.lower()}<after>"
    for tok, split in itertools.product((ours, stock_copy(ours, tmp_path / "saved")), (False, True)):
        reference.encode_special_tokens = split
        ids = reference.encode(text).ids
        if tok is ours:
            assert ours.encode(text, split_special_tokens=split) == ids
        elif not split:
            assert tok.encode(text).ids == ids
        for skip in (False, True):
            assert tok.decode(ids, skip_special_tokens=skip) == reference.decode(ids, skip)
