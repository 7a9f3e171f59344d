import pytest
import torch
from transformers import AutoModelForCausalLM

import hf_ext
from tests.tiny_model import PLACEMENTS, placement_options, save_tiny_model


def greedy(model, ids):
    return model.generate(
        ids, attention_mask=torch.ones_like(ids), max_new_tokens=12, do_sample=False
    ).tolist()


@pytest.mark.parametrize("placement", PLACEMENTS)
@pytest.mark.parametrize("tied", [True, False])
def test_greedy_generation_equals_stock(tmp_path, placement, tied):
    folder = save_tiny_model(tmp_path / "model", tied=tied)
    model, tokenizer = hf_ext.load(folder, **placement_options(placement, tmp_path / "offload"))
    ids = tokenizer("The city council", return_tensors="pt")["input_ids"]

    assert type(tokenizer) is hf_ext.ByteBPETokenizer
    assert type(model.get_input_embeddings()) is hf_ext.TokenEmbedding
    assert model.get_input_embeddings().tokenizer is tokenizer
    assert model.model.layers[0].mlp.up_proj.weight.is_meta == ("disk" in placement)
    assert model.get_input_embeddings().weight.is_meta == (placement == "all on disk")
    assert greedy(model, ids) == greedy(AutoModelForCausalLM.from_pretrained(folder), ids)


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_tied_weights_stay_tied_and_save_as_stock(tmp_path, kind):
    folder = save_tiny_model(tmp_path / "model", kind)
    model, _ = hf_ext.load(folder)
    model.save_pretrained(tmp_path / "saved")

    assert model.get_output_embeddings().weight is model.get_input_embeddings().weight
    assert (tmp_path / "saved/model.safetensors").read_bytes() == (folder / "model.safetensors").read_bytes()


def test_options_reach_transformers_and_the_tokenizer(tmp_path):
    save_tiny_model(tmp_path / "inner")
    model, tokenizer = hf_ext.load(tmp_path, subfolder="inner", dtype=torch.bfloat16)
    assert model.dtype == torch.bfloat16
    assert len(tokenizer) == 400


def test_a_tokenizer_with_more_ids_than_the_table_is_refused(tmp_path):
    with pytest.raises(ValueError, match="needs 400 rows and the table has 300"):
        hf_ext.load(save_tiny_model(tmp_path, rows=300))


def test_broken_weights_are_named(tmp_path):
    (save_tiny_model(tmp_path) / "model.safetensors").write_bytes(b"not weights")
    with pytest.raises(ValueError, match="weights are not a readable safetensors file"):
        hf_ext.load(tmp_path)


def test_missing_weights_are_named(tmp_path):
    (save_tiny_model(tmp_path) / "model.safetensors").unlink()
    with pytest.raises(OSError, match=r"model\.safetensors"):
        hf_ext.load(tmp_path)
