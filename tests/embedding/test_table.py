import json
import pickle
import subprocess
import sys

import pytest
import torch
from safetensors.torch import save_file
from torch.nn import functional
from transformers import AutoModelForCausalLM, Gemma2Config

import hf_ext
from hf_ext import TokenEmbedding
from hf_ext.embedding.checkpoint import read_table
from tests.tiny_model import placement_options, save_tiny_model


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("model"), rows=420)


@pytest.fixture(scope="module")
def table(folder):
    return TokenEmbedding.from_pretrained(folder)


def stock_table(folder):
    return AutoModelForCausalLM.from_pretrained(folder).get_input_embeddings().weight


@pytest.mark.parametrize(
    ("kind", "dtype"), [("llama", torch.bfloat16), ("llama", torch.float16), ("gpt2", torch.float32)]
)
def test_the_table_of_a_checkpoint_equals_the_models(tmp_path, kind, dtype):
    expected = stock_table(save_tiny_model(tmp_path, kind, dtype=dtype))
    table = TokenEmbedding.from_pretrained(tmp_path)

    assert table.weight.dtype == dtype
    assert torch.equal(table.weight, expected)
    assert torch.equal(torch.from_numpy(read_table(tmp_path)), expected.float())
    assert len(table.tokenizer) == 400


def test_only_the_shard_that_holds_the_table_is_needed(tmp_path):
    expected = stock_table(save_tiny_model(tmp_path, tied=False, max_shard_size="30KB")).clone()
    shards = json.loads((tmp_path / "model.safetensors.index.json").read_text())["weight_map"]
    needed = shards["model.embed_tokens.weight"]
    for other in set(shards.values()) - {needed}:
        (tmp_path / other).unlink()
    assert torch.equal(TokenEmbedding.from_pretrained(tmp_path).weight, expected)

    (tmp_path / needed).unlink()
    with pytest.raises(FileNotFoundError, match=needed):
        TokenEmbedding.from_pretrained(tmp_path)


def test_reading_a_table_does_not_import_torch(folder):
    code = (
        "import sys; from hf_ext.embedding import checkpoint, geometry;"
        "print(checkpoint.read_table(sys.argv[1]).shape, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, folder], text=True) == "(420, 32) False\n"


def test_a_saved_table_comes_back_with_its_tokenizer_and_spares_the_model_beside_it(tmp_path, table):
    weights = (save_tiny_model(tmp_path) / "model.safetensors").read_bytes()
    table.save_pretrained(tmp_path)
    again = TokenEmbedding.from_pretrained(tmp_path, freeze=False)

    assert torch.equal(again.weight, table.weight)
    assert again.weight.requires_grad
    assert again.tokenizer.get_vocab() == table.tokenizer.get_vocab()
    assert (tmp_path / "model.safetensors").read_bytes() == weights


def test_a_text_stands_for_the_mean_of_its_rows(table):
    ids = table.tokenizer.encode(" zupchok")
    expected = functional.cosine_similarity(table.weight[ids].mean(0), table.weight[7], dim=0)
    assert len(ids) > 1
    assert table.cosine(" zupchok", 7) == pytest.approx(expected.item(), abs=1e-6)


def test_neighbours_are_sorted_and_leave_out_the_token_itself_and_spare_rows(table):
    (token,) = table.tokenizer.encode(" the")
    cosines = functional.cosine_similarity(table.weight[:400], table.weight[token])
    found = table.neighbours(" the", 1000)

    assert [neighbour.id for neighbour in found[:20]] == cosines.argsort(descending=True)[1:21].tolist()
    assert len(found) == 399
    assert found[0].text == table.tokenizer.decode([found[0].id])


def test_the_projection_has_a_point_for_each_token(table):
    assert table.project().shape == (400, 2)
    assert table.project([" the", " bridge", 5]).shape == (3, 2)


def test_an_offloaded_table_answers_too(tmp_path, folder, table):
    model, _ = hf_ext.load(folder, **placement_options("all on disk", tmp_path))
    assert model.get_input_embeddings().neighbours(" the") == table.neighbours(" the")
    assert model.get_input_embeddings().weight.is_meta


def test_a_table_pickles_with_its_tokenizer(table):
    assert pickle.loads(pickle.dumps(table)).cosine(" the", " to") == table.cosine(" the", " to")


def test_attach_keeps_the_forward_of_a_scaled_table():
    sizes = {"hidden_size": 16, "intermediate_size": 16, "head_dim": 4, "num_hidden_layers": 1}
    model = AutoModelForCausalLM.from_config(Gemma2Config(vocab_size=20, **sizes))
    ids = torch.tensor([[3, 4, 5]])
    expected = model(ids).logits

    assert isinstance(hf_ext.attach(model).get_input_embeddings(), TokenEmbedding)
    assert torch.equal(model(ids).logits, expected)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda table: table.cosine(1, 420), ValueError, "id 420 is outside"),
        (lambda table: table.cosine(-1, 2), ValueError, "id -1 is outside"),
        (lambda table: table.cosine("", 2), ValueError, "has no tokens"),
        (lambda table: table.cosine(1.5, 2), TypeError, "not float"),
        (lambda table: table.neighbours(1, 0), ValueError, "at least 1"),
        (lambda table: table.project(" the"), TypeError, "list of tokens"),
        (lambda table: table.project([1]), ValueError, "at least 2 rows"),
        (lambda _: TokenEmbedding(3, 2).cosine("a", 1), ValueError, "no tokenizer"),
        (lambda table: TokenEmbedding(3, 2, tokenizer=table.tokenizer), ValueError, "do not match"),
        (lambda _: TokenEmbedding.from_pretrained(torch.ones(3)), ValueError, "2 dimensions"),
        (lambda _: TokenEmbedding.from_pretrained(3), TypeError, "not int"),
        (lambda _: hf_ext.attach("gpt2"), TypeError, "transformers model, not str"),
    ],
)
def test_bad_input_gets_a_clear_error(table, call, error, message):
    with pytest.raises(error, match=message):
        call(table)


def test_a_folder_without_a_readable_table_is_refused_with_the_reason(tmp_path):
    with pytest.raises(FileNotFoundError, match="found none of"):
        TokenEmbedding.from_pretrained(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(ValueError, match="not a readable safetensors file"):
        TokenEmbedding.from_pretrained(tmp_path)
    save_file({"other.weight": torch.ones(2, 2)}, tmp_path / "model.safetensors")
    with pytest.raises(ValueError, match="no tensor is named like an input table"):
        TokenEmbedding.from_pretrained(tmp_path)
