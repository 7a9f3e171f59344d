import pytest
import torch
from transformers import AutoModelForCausalLM

import hf_ext
from hf_ext.embedding.growth import old_pieces
from tests.tiny_model import PLACEMENTS, invented_text, placement_options, save_tiny_model

WORDS = ["zupchok", "<|tool call|>", "whale"]


def with_words(folder, **options):
    model, tokenizer = hf_ext.load(folder, **options)
    pieces = [tokenizer.encode(word) for word in WORDS]
    tokenizer.add_tokens(WORDS)
    hf_ext.grow_embeddings(model, tokenizer, 400)
    return model, pieces


@pytest.mark.parametrize(("kind", "tied"), [("llama", True), ("gpt2", True), ("phi", False)])
def test_each_row_starts_from_its_own_pieces(tmp_path, kind, tied):
    old = AutoModelForCausalLM.from_pretrained(save_tiny_model(tmp_path, kind, tied=tied)).state_dict()
    model, pieces = with_words(tmp_path)

    assert (model.get_output_embeddings().weight is model.get_input_embeddings().weight) == tied
    assert model.config.vocab_size == 403
    grown = {name: value for name, value in model.state_dict().items() if len(old[name]) == 400}
    assert len(grown) == (3 if kind == "phi" else 2)
    for name, value in grown.items():
        assert torch.equal(value[:400], old[name])
        torch.testing.assert_close(value[400:], torch.stack([old[name][ids].mean(0) for ids in pieces]))


@pytest.mark.parametrize(("rows", "expected"), [(448, 448), (402, 403)])
def test_spare_rows_are_used_first_and_the_table_never_shrinks(tmp_path, rows, expected):
    old = hf_ext.TokenEmbedding.from_pretrained(save_tiny_model(tmp_path, rows=rows)).weight
    model, pieces = with_words(tmp_path)
    table = model.get_input_embeddings().weight

    assert len(table) == model.config.vocab_size == expected
    torch.testing.assert_close(table[400], old[pieces[0]].mean(0))
    assert torch.equal(table[403:], old[403:])


@pytest.mark.filterwarnings("ignore:Attempting to save a model with offloaded")
@pytest.mark.parametrize("placement", PLACEMENTS[2:])
@pytest.mark.parametrize("tied", [True, False])
def test_an_offloaded_model_grows_runs_and_saves(tmp_path, placement, tied):
    folder = save_tiny_model(tmp_path / "model", tied=tied)
    source = (folder / "model.safetensors").read_bytes()
    ids = torch.tensor([[5, 400, 402, 9]])
    expected = with_words(folder)[0](ids).logits
    model, _ = with_words(folder, **placement_options(placement, tmp_path / "offload"))
    model.save_pretrained(tmp_path / "saved")

    assert torch.equal(model(ids).logits, expected)
    assert (model.lm_head.weight is model.get_input_embeddings().weight) == tied
    assert torch.equal(AutoModelForCausalLM.from_pretrained(tmp_path / "saved")(ids).logits, expected)
    assert (folder / "model.safetensors").read_bytes() == source


def test_learned_tokens_are_spelled_by_their_pieces_and_new_bytes_get_rows_of_their_own(tmp_path):
    model, old = hf_ext.load(save_tiny_model(tmp_path))
    new = old.train_more(iter([invented_text()]), 60)
    pieces = old_pieces(new, 400)
    hf_ext.grow_embeddings(model, new, 400)
    table = model.get_input_embeddings()

    assert pieces[:2] == [[], []]
    assert [old.decode_bytes(ids) for ids in pieces[2:]] == [new.decode_bytes([at]) for at in range(402, 460)]
    assert not torch.equal(table.weight[400], table.weight[401])
    assert table.tokenizer is new


@pytest.mark.parametrize("first_new_id", [0, 401])
def test_a_first_new_id_that_is_not_the_old_size_is_refused(tmp_path, first_new_id):
    model, tokenizer = hf_ext.load(save_tiny_model(tmp_path))
    tokenizer.add_tokens(WORDS)
    with pytest.raises(ValueError, match=f"1 to 400, not {first_new_id}"):
        hf_ext.grow_embeddings(model, tokenizer, first_new_id)
