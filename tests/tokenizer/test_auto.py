import subprocess
import sys

import pytest
from transformers import AutoTokenizer, GPT2Tokenizer

import hf_ext


@pytest.mark.parametrize("name", ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"])
def test_the_override_is_opt_in_and_can_be_undone(name):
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
