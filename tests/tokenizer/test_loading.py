"""Every argument of a load applies, or is named."""

import warnings

import pytest
from transformers import (
    AutoTokenizer,
    BertTokenizer,
    GemmaTokenizer,
    GPT2Tokenizer,
    NllbTokenizer,
    WhisperTokenizer,
)

import hf_ext
from tests.stock_classes import behaviour, build


@pytest.fixture
def saved(tmp_path):
    def save(cls):
        build(cls).save_pretrained(tmp_path / cls.__name__)
        return tmp_path / cls.__name__

    return save


@pytest.mark.parametrize(
    "arguments", [{"do_lower_case": False}, {"strip_accents": False}, {"tokenize_chinese_chars": False}]
)
@pytest.mark.parametrize("load", [hf_ext.load_tokenizer, hf_ext.WordPieceTokenizer.from_pretrained])
def test_an_argument_of_the_stock_class_applies(saved, load, arguments):
    folder = saved(BertTokenizer)
    ours = behaviour(load(folder, padding_side="left", **arguments))
    assert ours == behaviour(AutoTokenizer.from_pretrained(folder, padding_side="left", **arguments))
    assert ours["texts"] != behaviour(load(folder))["texts"]


def test_the_class_of_a_models_type_takes_arguments_too():
    cased = hf_ext.load_tokenizer("google-bert/bert-base-uncased", do_lower_case=False)
    assert cased.tokenize("Hello hello") == ["[UNK]", "hello"]


@pytest.mark.parametrize(
    ("cls", "argument"), [(WhisperTokenizer, {"language": "pt"}), (NllbTokenizer, {"src_lang": "por_Latn"})]
)
def test_a_class_with_logic_of_its_own_is_refused_but_for_its_pipeline(saved, cls, argument):
    folder = saved(cls)
    ids = hf_ext.load_tokenizer(folder / "tokenizer.json").encode("the")
    assert hf_ext.explain(folder, "the").ids == ids
    for arguments in ({}, argument):
        with pytest.raises(ValueError, match=f"{cls.__name__} has logic of its own.*AutoTokenizer"):
            hf_ext.load_tokenizer(folder, **arguments)


def test_an_argument_of_another_class_is_refused(saved):
    folder = saved(GPT2Tokenizer)
    file = folder / "tokenizer.json"
    for load, source in (
        (hf_ext.load_tokenizer, folder),
        (hf_ext.load_tokenizer, file),
        (hf_ext.ByteBPETokenizer, file),
    ):
        with pytest.raises(TypeError, match="do_lower_case cannot apply"):
            load(source, do_lower_case=True)


def test_an_argument_that_nothing_knows_gets_a_warning(saved):
    with pytest.warns(match="does not use padding_sied"):
        hf_ext.load_tokenizer(saved(GPT2Tokenizer), padding_sied="left")


def test_our_own_save_takes_the_argument_that_it_was_built_with_and_no_other(saved, tmp_path):
    hf_ext.load_tokenizer(saved(BertTokenizer), do_lower_case=False).save_pretrained(
        ours := tmp_path / "ours"
    )
    with warnings.catch_warnings(action="error"):
        assert AutoTokenizer.from_pretrained(ours, do_lower_case=False).tokenize("Ж") == ["[UNK]"]
    with pytest.raises(TypeError, match=r"do_lower_case cannot apply.*tokenizer_class"):
        hf_ext.load_tokenizer(ours, do_lower_case=True)
    with pytest.warns(match="does not use do_lower_case"):
        AutoTokenizer.from_pretrained(ours, do_lower_case=True)
    lower = hf_ext.load_tokenizer(ours, do_lower_case=True, tokenizer_class="BertTokenizer")
    assert lower.tokenize("THE") == ["the"]


def test_what_the_config_leaves_to_the_class_is_the_classs_default(saved):
    folder = saved(GemmaTokenizer)
    (folder / "tokenizer_config.json").write_text(
        '{"tokenizer_class": "GemmaTokenizer", "eos_token": "<eos>"}'
    )
    ours, stock = hf_ext.load_tokenizer(folder), GemmaTokenizer.from_pretrained(folder)
    assert (ours.padding_side, ours.mask_token) == ("left", "<mask>")
    assert (ours.special_tokens_map, ours.model_input_names) == (
        stock.special_tokens_map,
        stock.model_input_names,
    )
