"""What the file holds, and how it comes to be there."""

import copy
import json
import os
import subprocess
import sys

import gguf
import pytest
import torch
from safetensors.torch import load_file, save_file

import hf_ext
from tests.export.models import random_model, save_decoder, trained, update_json


def fields(file):
    return {name: field.contents() for name, field in gguf.GGUFReader(file).fields.items()}


def tensors(file):
    return {tensor.name: tensor for tensor in gguf.GGUFReader(file).tensors}


def numbers(tensor):
    return torch.tensor(gguf.dequantize(tensor.data, tensor.tensor_type))


def edit_weights(folder, edit):
    edit(weights := load_file(folder / "model.safetensors"))
    save_file({key: value.clone() for key, value in weights.items()}, folder / "edited")
    (folder / "edited").replace(folder / "model.safetensors")


@pytest.fixture
def folder(tmp_path):
    return save_decoder(tmp_path / "model", intermediate_size=80)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "out.gguf"


@pytest.mark.parametrize(
    ("dtype", "kind", "error"), [(None, "F16", 3e-4), ("bf16", "BF16", 3e-3), ("Q8_0", "Q8_0", 4e-3)]
)
def test_weights_are_stored_in_the_type_that_was_asked_for(folder, file, dtype, kind, error, monkeypatch):
    monkeypatch.setattr("hf_ext.export.tensors._BLOCK", 1000)
    hf_ext.export_gguf(folder, file, dtype=dtype)
    found, source = tensors(file), load_file(folder / "model.safetensors")
    assert found["token_embd.weight"].tensor_type.name == kind
    assert torch.allclose(numbers(found["token_embd.weight"]), source["model.embed_tokens.weight"], 0, error)
    assert torch.equal(numbers(found["output_norm.weight"]), source["model.norm.weight"])
    # Q8_0 packs rows in blocks of 32, and these have 80 numbers.
    assert found["blk.0.ffn_down.weight"].tensor_type.name == kind.replace("Q8_0", "F16")


def test_bfloat16_weights_in_shards_are_kept_exactly(file, tmp_path):
    model = random_model("llama", len(trained())).to(torch.bfloat16)
    model.save_pretrained(tmp_path / "shards", max_shard_size="40KB")
    trained().save_pretrained(tmp_path / "shards")
    assert hf_ext.export_gguf(tmp_path / "shards", file).dtype == "bf16"
    assert torch.equal(numbers(tensors(file)["output.weight"]), model.lm_head.weight.float())


@pytest.mark.parametrize(("shift", "has_head"), [(0, False), (1, True)])
def test_a_stored_head_is_dropped_only_if_it_equals_the_embeddings(file, tmp_path, shift, has_head):
    folder = save_decoder(tmp_path / "tied", tie_word_embeddings=True)
    edit_weights(folder, lambda all: all.update({"lm_head.weight": all["model.embed_tokens.weight"] + shift}))
    hf_ext.export_gguf(folder, file)
    assert ("output.weight" in tensors(file)) == has_head


def test_a_loaded_model_gives_the_tensors_and_tokens_of_its_folder(folder, file, tmp_path):
    hf_ext.export_gguf(folder, file)
    model, _ = hf_ext.load(folder)
    hf_ext.export_gguf(model, tmp_path / "loaded.gguf")
    assert fields(tmp_path / "loaded.gguf")["tokenizer.ggml.tokens"] == fields(file)["tokenizer.ggml.tokens"]
    for ours, theirs in zip(tensors(tmp_path / "loaded.gguf").values(), tensors(file).values(), strict=True):
        assert (ours.name, ours.data.tobytes()) == (theirs.name, theirs.data.tobytes())
    assert sorted(os.listdir(tmp_path)) == ["loaded.gguf", "model", "out.gguf"]
    with pytest.raises(TypeError, match="pass tokenizer="):
        hf_ext.export_gguf(random_model("llama", 600), file)


def test_special_ids_stop_tokens_spare_rows_templates_and_licence(file, tmp_path):
    tokenizer = copy.deepcopy(trained())
    tokenizer.add_tokens(["<turn>", "<call>", "<fourth>"], special_tokens=True)
    tokenizer.add_tokens(["<think>"])
    tokenizer.chat_template = {"default": "<turn>{{ eos_token }}", "tool_use": "{{ pad_token }}"}
    folder = save_decoder(tmp_path / "chat", tokenizer, vocab_size=608)
    update_json(folder / "generation_config.json", eos_token_id=[601, 600, 602])
    (folder / "README.md").write_text("---\nlicense: mit\n---\n")

    report = hf_ext.export_gguf(folder, file)
    found = {
        key.removeprefix("tokenizer.").removeprefix("ggml."): value for key, value in fields(file).items()
    }
    assert [found[f"{role}_token_id"] for role in ("eos", "eot", "eom")] == [tokenizer.eos_token_id, 600, 601]
    assert report.notes == [
        "GGUF holds three stop tokens, so llama.cpp may not stop at <fourth>",
        "llama.cpp starts a chat with <bos>, which the chat template does not write",
    ]
    assert (found["add_bos_token"], found["add_eos_token"]) == (True, False)
    types = [gguf.TokenType(kind).name for kind in found["token_type"][599:]]
    assert types == ["NORMAL", *["CONTROL"] * 3, "USER_DEFINED", *["UNUSED"] * 4]
    assert found["chat_template"] == "<turn>{{ eos_token }}"
    assert found["chat_template.tool_use"] == '{%- set pad_token = "<pad>" %}{{ pad_token }}'
    assert found["general.license"] == "mit"


def test_a_sliding_window_that_llama_cpp_lacks_limits_the_context(file, tmp_path):
    report = hf_ext.export_gguf(save_decoder(tmp_path / "mistral", kind="mistral", sliding_window=256), file)
    assert fields(file)["llama.context_length"] == 256
    assert "no sliding window" in str(report)


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda all: all["model.layers.1.mlp.up_proj.weight"][3].fill_(torch.nan), "NaN or infinity"),
        (lambda all: all["lm_head.weight"][3].fill_(1e6), "too large for float16; use dtype bf16"),
        (lambda all: all.pop("lm_head.weight"), "lm_head.weight is missing"),
        (lambda all: all.update({"model.norm.weight": torch.ones(3)}), r"norm.weight is F32 \(3,\)"),
        (lambda all: all.update({"lm_head.bias": torch.ones(600)}), "would not use lm_head.bias"),
    ],
)
def test_bad_weights_are_named_and_leave_the_old_file(folder, file, edit, words):
    file.write_bytes(b"GGUF of yesterday")
    edit_weights(folder, edit)
    with pytest.raises(ValueError, match=words):
        hf_ext.export_gguf(folder, file)
    assert file.read_bytes() == b"GGUF of yesterday"
    assert sorted(os.listdir(file.parent)) == ["model", "out.gguf"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-o", "model/config.json"], "only a GGUF file is replaced"),
        (["-o", "model"], "must be a file"),
        (["-o", "absent/out.gguf"], "there is no folder"),
        (["-o", "out.gguf", "--dtype", "q4_k_m"], "run llama.cpp's llama-quantize"),
        (["-o", "out.gguf", "--eval", "model/config.json"], "llama-tokenize is not on the PATH"),
        (["-o", "out.gguf", "--field", "body"], "eval files, and there are none"),
    ],
)
def test_bad_arguments_are_refused_before_the_work(folder, run, monkeypatch, arguments, words):
    monkeypatch.chdir(folder.parent)
    outcome = run("export", "model", *arguments)
    assert (outcome.status, os.listdir()) == (1, ["model"])
    assert words in outcome.err


def test_the_command_ends_with_the_line_that_runs_the_model(folder, run, monkeypatch):
    monkeypatch.chdir(folder.parent)
    lines = run("export", "model", "-o", "my model.gguf").out.splitlines()
    assert "The ids were not compared: that needs llama.cpp's llama-tokenize on the PATH." in lines
    assert lines[-1] == "  llama-completion -m 'my model.gguf' -n 64 -p 'Once upon a time'"
    (folder / "chat_template.jinja").write_text("{{ messages }}")
    report = json.loads(run("export", "model", "-o", "my model.gguf", "--json").out)
    assert report["command"] == "llama-cli -m 'my model.gguf'"
    assert report["bytes"] == os.path.getsize("my model.gguf")


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak memory from /proc")
def test_memory_grows_by_less_than_the_largest_tensor(folder, tmp_path):
    large = save_decoder(tmp_path / "large", num_hidden_layers=1)
    update_json(large / "config.json", intermediate_size=(rows := 1 << 18))
    shapes = {"up": (rows, 64), "gate": (rows, 64), "down": (64, rows)}
    wide = {f"model.layers.0.mlp.{name}_proj.weight": torch.zeros(shape) for name, shape in shapes.items()}
    edit_weights(large, lambda all: all.update(wide))
    script = """if True:
        import re, sys, hf_ext
        for folder in sys.argv[1:]:
            hf_ext.export_gguf(folder, folder + ".gguf")
            print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
    """
    before, after = map(int, subprocess.check_output([sys.executable, "-c", script, folder, large]).split())
    assert (after - before) * 1024 < rows * 64 * 4
