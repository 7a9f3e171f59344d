import logging
import subprocess
import sys

import pytest
from transformers import AutoProcessor, AutoTokenizer, BertTokenizer, GPT2Tokenizer, WhisperTokenizer

import hf_ext
from tests.stock_classes import build


@pytest.mark.parametrize("name", ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"])
def test_the_gpt2_override_is_opt_in_and_can_be_undone(name):
    assert type(AutoTokenizer.from_pretrained(name)) is GPT2Tokenizer
    hf_ext.override_gpt2_tokenizer()
    try:
        ours = AutoTokenizer.from_pretrained(name, padding_side="left")
    finally:
        hf_ext.override_gpt2_tokenizer(False)
    stock = AutoTokenizer.from_pretrained(name)
    assert (type(ours), type(stock)) == (hf_ext.ByteBPETokenizer, GPT2Tokenizer)
    assert ours.padding_side == "left"
    for setting in ("special_tokens_map", "model_max_length", "chat_template"):
        assert getattr(ours, setting) == getattr(stock, setting)


@pytest.mark.parametrize(
    "imports",
    [
        "import hf_ext; from transformers import AutoTokenizer",
        "from transformers import AutoTokenizer; import hf_ext",
        "from hf_ext import CharTokenizer; from transformers import AutoTokenizer",
    ],
)
def test_auto_tokenizer_knows_our_classes_in_any_import_order(tmp_path, imports):
    hf_ext.CharTokenizer().save_pretrained(tmp_path)
    code = f"{imports}; print(type(AutoTokenizer.from_pretrained('.')).__name__)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "CharTokenizer\n"


SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def overridden():
    hf_ext.override_auto_tokenizer()
    yield
    hf_ext.override_auto_tokenizer(False)


def test_the_override_keeps_the_ids_of_the_class_and_can_be_undone(overridden):
    hf_ext.override_auto_tokenizer()
    ours = AutoTokenizer.from_pretrained(SMOLLM2, padding_side="left")
    hf_ext.override_auto_tokenizer(False)
    stock = AutoTokenizer.from_pretrained(SMOLLM2)
    assert (type(ours), ours.engine, type(stock)) == (hf_ext.ByteBPETokenizer, "native", GPT2Tokenizer)
    assert ours.encode("row  7") == stock.encode("row  7") == [720, 216, 216, 39]
    assert (ours.padding_side, ours.name_or_path) == ("left", SMOLLM2)


def test_the_gpt2_override_gives_the_ids_of_the_file_beside_the_general_one(overridden):
    hf_ext.override_gpt2_tokenizer()
    try:
        assert AutoTokenizer.from_pretrained(SMOLLM2).encode("row  7") == [720, 256, 39]
    finally:
        hf_ext.override_gpt2_tokenizer(False)


def test_a_folder_without_tokenizer_json_loads_under_both_overrides(overridden, tmp_path):
    (tmp_path / "vocab.json").write_text('{"a": 0, "aa": 1}')
    (tmp_path / "merges.txt").write_text("a a")
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "GPT2Tokenizer"}')
    hf_ext.override_gpt2_tokenizer()
    try:
        for load in (AutoTokenizer.from_pretrained, hf_ext.load_tokenizer):
            assert (type(tok := load(tmp_path)), tok.encode("aaa")) == (hf_ext.ByteBPETokenizer, [1, 0])
    finally:
        hf_ext.override_gpt2_tokenizer(False)


def test_processors_get_our_class_with_their_arguments(overridden, tmp_path):
    build(BertTokenizer).save_pretrained(tmp_path)
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    ours = AutoProcessor.from_pretrained(tmp_path, do_lower_case=False)
    assert type(ours) is hf_ext.WordPieceTokenizer
    assert ours.encode("The the") == BertTokenizer.from_pretrained(tmp_path, do_lower_case=False).encode(
        "The the"
    )


def test_a_class_with_logic_of_its_own_stays_stock_and_the_log_says_why(overridden, tmp_path, caplog):
    build(WhisperTokenizer).save_pretrained(tmp_path)
    with caplog.at_level(logging.INFO, "hf_ext"):
        assert type(AutoTokenizer.from_pretrained(tmp_path)) is WhisperTokenizer
    assert "stays stock: WhisperTokenizer" in caplog.text
