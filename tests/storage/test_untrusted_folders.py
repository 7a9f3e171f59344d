"""Loading runs no code from a folder and unpickles nothing, whatever the folder asks for."""

import json
import pickle
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import hf_ext
from tests.tiny_model import save_tiny_model


class Touch:
    """Makes a file when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.fixture
def sign(tmp_path):
    """The file that the folder's code would make."""
    return tmp_path / "code-ran"


@pytest.fixture
def folder(tmp_path, sign, monkeypatch):
    """A sound model that also brings code, and a user who would agree to run it."""
    folder = save_tiny_model(tmp_path / "model")
    (folder / "custom_generate").mkdir()
    for name in ("own.py", "custom_generate/generate.py"):
        (folder / name).write_text(f"open({str(sign)!r}, 'w').close()\n")
    for name in ("tokenizer.pkl", "training_args.bin", "pytorch_model.bin"):
        (folder / name).write_bytes(pickle.dumps(Touch(sign)))
    edit(folder / "tokenizer_config.json", tokenizer_class="Own", auto_map={"AutoTokenizer": ["own.Own"] * 2})
    edit(folder / "config.json", auto_map={"AutoConfig": "own.Own", "AutoModelForCausalLM": "own.Own"})
    monkeypatch.setattr("builtins.input", lambda *_: "y")
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.syspath_prepend(tmp_path / "modules")
    return folder


@pytest.mark.parametrize(
    "tokenizer_of",
    [
        hf_ext.load_tokenizer,
        lambda folder: hf_ext.ByteBPETokenizer.from_pretrained(folder, trust_remote_code=True),
        lambda folder: hf_ext.TokenEmbedding.from_pretrained(folder).tokenizer,
        lambda folder: hf_ext.load(folder)[1],
    ],
    ids=["load_tokenizer", "from_pretrained", "TokenEmbedding", "load"],
)
def test_a_folder_loads_without_its_code_and_pickles(folder, sign, tokenizer_of):
    assert type(tokenizer_of(folder)) is hf_ext.ByteBPETokenizer
    assert not sign.exists()


def test_checking_a_folder_against_stock_runs_none_of_its_code(folder, sign):
    edit(folder / "config.json", model_type="own")
    assert str(hf_ext.check(folder))
    assert not sign.exists()


def test_a_model_that_needs_its_own_code_is_refused_without_a_question(folder, sign):
    edit(folder / "config.json", model_type="own")
    with pytest.raises(ValueError, match="trust_remote_code"):
        hf_ext.load(folder)
    assert not sign.exists()


@pytest.mark.parametrize("load", [hf_ext.load, hf_ext.TokenEmbedding.from_pretrained])
def test_weights_that_come_only_as_a_pickle_are_refused(folder, load):
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    with pytest.raises(OSError, match="safetensors"):
        load(folder)


def test_a_stock_class_builds_its_pipeline_without_the_folders_code(folder, sign):
    hf_ext.load_tokenizer(folder).backend_tokenizer.model.save(str(folder))
    (folder / "tokenizer.json").unlink()
    (folder / "tokenizer_config.json").write_text('{"auto_map": {"AutoTokenizer": ["own.Own", "own.Own"]}}')
    edit(folder / "tokenizer_config.json", tokenizer_class="Own", trust_remote_code=True)
    with pytest.raises(ValueError, match="no class 'Own', and hf-ext runs no code"):
        hf_ext.load_tokenizer(folder, trust_remote_code=True)
    edit(folder / "tokenizer_config.json", tokenizer_class="GPT2Tokenizer")
    assert type(hf_ext.load_tokenizer(folder, trust_remote_code=True)) is hf_ext.ByteBPETokenizer
    assert not sign.exists()
