"""What goes around a text: the space before it, and special tokens that follow their roles."""

import copy

import pytest
from tokenizers import AddedToken

import hf_ext

BOS, EOS, A, B = 1, 2, 264, 287  # in mistral-v1


@pytest.fixture
def own(pair_of):
    return lambda name: copy.deepcopy(pair_of(name)[0])


@pytest.mark.parametrize("name", ["mistral-v1", "mistral-v1-legacy"])
def test_without_the_prefix_space_a_word_is_bare_and_a_leading_space_comes_back(own, name):
    tok = own(name)
    before = tok.backend_tokenizer.to_str()
    assert (tok.add_prefix_space, tok.tokenize("harbour")) == (True, ["▁har", "bour"])
    tok.add_prefix_space = False
    assert (tok.add_prefix_space, tok.tokenize("harbour")) == (False, ["har", "bour"])
    assert tok.decode(tok.encode(" harbour"), skip_special_tokens=True) == " harbour"
    tok.add_prefix_space = True
    assert tok.backend_tokenizer.to_str() == before


def test_a_prefix_space_that_lands_inside_the_text_gets_a_warning(own):
    tok = own("smollm2")
    with pytest.warns(match="each piece gets one"):
        tok.add_prefix_space = True
    assert tok.decode(tok.encode("a12")) == " a 1 2"


def test_the_appended_token_follows_eos_and_can_be_turned_off(own, tmp_path):
    tok = own("mistral-v1")
    tok.add_eos_token = True
    tok.add_special_tokens({"eos_token": "<end>"})
    assert tok.encode("a", "b") == [BOS, A, 32000, BOS, B, 32000]
    tok.save_pretrained(tmp_path)
    assert hf_ext.load_tokenizer(tmp_path, eos_token="</s>").encode("a") == [BOS, A, EOS]
    tok.eos_token_id = EOS
    assert tok.encode("a") == [BOS, A, EOS]
    tok.add_eos_token, tok.bos_token = False, None
    assert tok.encode("a", "b") == [A, B]


@pytest.mark.parametrize("name", ["bert", "roberta"])
@pytest.mark.parametrize("flag", ["add_bos_token", "add_eos_token"])
def test_turning_a_flag_off_and_on_keeps_type_ids_and_trimmed_offsets(own, name, flag):
    def call():
        return tok("a", " b", return_token_type_ids=True, return_offsets_mapping=True)

    tok = own(name)
    tok.bos_token, tok.eos_token = tok.cls_token, tok.sep_token
    before = call()
    setattr(tok, flag, False)
    assert len(call().input_ids) < len(before.input_ids)
    setattr(tok, flag, True)
    assert call() == before


def test_a_token_added_around_berts_halves_takes_their_type_ids(own):
    tok = own("bert")
    tok.eos_token = "[MASK]"
    tok.add_eos_token = True
    pair = tok("a", "b")
    assert pair.tokens() == ["[CLS]", "a", "[SEP]", "[MASK]", "b", "[SEP]", "[MASK]"]
    assert pair.token_type_ids == [0, 0, 0, 0, 1, 1, 1]


def test_asking_for_a_bos_that_is_not_there_is_a_warning(folder_of):
    with pytest.warns(match="add_bos_token is set, but the tokenizer has no bos_token"):
        tok = hf_ext.load_tokenizer(folder_of("bert"), add_bos_token=True)
    assert (tok.encode("a"), tok.add_bos_token) == ([101, 1037, 102], False)


@pytest.mark.parametrize(
    "role",
    [
        {"pad_token": "<zz>"},
        {"pad_token": AddedToken("<zz>")},
        {"image_token": "<zz>"},
        {"extra_special_tokens": ["<zz>"]},
        {"additional_special_tokens": ["<zz>"]},
    ],
)
def test_an_ordinary_added_token_that_is_loaded_with_a_role_is_skipped(role, tmp_path):
    tok = hf_ext.CharTokenizer()
    tok.add_tokens("<zz>")
    tok.save_pretrained(tmp_path)
    assert tok.decode(ids := tok.encode("a<zz>"), skip_special_tokens=True) == "a<zz>"
    assert hf_ext.load_tokenizer(tmp_path, **role).decode(ids, skip_special_tokens=True) == "a"


@pytest.mark.parametrize(
    ("role", "value"), [("pad_token", "<zz>"), ("image_token", "<zz>"), ("extra_special_tokens", ["<zz>"])]
)
def test_so_is_one_that_is_given_a_role(role, value):
    tok = hf_ext.CharTokenizer(image_token="<image>")
    tok.add_tokens("<zz>")
    setattr(tok, role, value)
    assert tok.decode(tok.encode("a<zz>"), skip_special_tokens=True) == "a"
