import pytest
import torch
from transformers import GenerationConfig

import hf_ext
from hf_ext.embedding.id_map import IdMap, apply_id_map
from hf_ext.embedding.named_ids import named_ids
from hf_ext.refit.undo import undone_on_error
from tests.families import lines_in, outputs, reloaded, saved, snapshot, tiny

WITH_HEADS = [
    "BertForMaskedLM",
    "DistilBertForMaskedLM",
    "XLMRobertaForMaskedLM",
    "T5ForConditionalGeneration",
    "BartForConditionalGeneration",
    "LlamaForCausalLM",
    "PhiForCausalLM",
]
WORDS = ["badcab", "דגבא"]


def is_tied(model):
    return model.get_output_embeddings().weight is model.get_input_embeddings().weight


def every_third(model):
    return IdMap(sorted(named_ids(model) | set(range(0, model.config.vocab_size, 3))))


@pytest.mark.parametrize("tied", [True, False])
@pytest.mark.parametrize("family", WITH_HEADS)
def test_a_grown_model_keeps_its_logits_trains_and_survives_a_save(family, tied, tmp_path):
    model, tokenizer = tiny(family, tie_word_embeddings=tied)
    size, ids, was_tied = len(tokenizer), tokenizer.encode(lines_in("Latin")[0]), is_tied(model)
    before = outputs(model, ids)
    pieces = [tokenizer.encode(word, add_special_tokens=False) for word in WORDS]
    assert tokenizer.add_tokens(WORDS) == 2
    hf_ext.grow_embeddings(model, tokenizer, size)
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path)

    # A head is linear, so a new token's logit is the mean of its pieces' logits, bias included.
    expected = torch.cat([before, *(before[:, each].mean(1, keepdim=True) for each in pieces)], dim=1)
    for grown in (model, reloaded(tmp_path, family)[0]):
        torch.testing.assert_close(outputs(grown, ids), expected)
        assert is_tied(grown) == was_tied
        row = torch.tensor([[0, size, size + 1]])
        grown(input_ids=row, labels=row).loss.backward()
        assert grown.get_output_embeddings().weight.grad[size].any()


@pytest.mark.filterwarnings("ignore:Attempting to save a model with offloaded")
@pytest.mark.parametrize("family", ["BertForMaskedLM", "T5ForConditionalGeneration"])
def test_a_model_on_disk_changes_as_one_in_memory_does(family, tmp_path):
    folder, ids = saved(tmp_path / "model", family), [0, 5, 9, 30]
    plain, _ = reloaded(folder, family)
    placement = {"shared": "cpu", "lm_head": "cpu"} | {
        f"{side}.{name}": "disk" if name == "block" else "cpu"
        for side in ("encoder", "decoder")
        for name in ("embed_tokens", "block", "final_layer_norm")
    }
    if family.startswith("Bert"):
        placement = {"bert.embeddings": "disk", "bert.encoder": "cpu", "cls": "disk"}
    model, _ = reloaded(folder, family, device_map=placement, offload_folder=tmp_path / "offload")
    for each in (plain, model):
        apply_id_map(each, every_third(each))
    model.save_pretrained(tmp_path / "saved")

    assert torch.equal(outputs(model, ids), outputs(plain, ids))
    assert torch.equal(outputs(type(model).from_pretrained(tmp_path / "saved"), ids), outputs(plain, ids))


def test_every_id_in_the_settings_moves_and_no_other_number_does():
    model, _ = tiny("LlamaForCausalLM", pad_token_id=50, eos_token_id=[60, 70], image_token_id=-200)
    model.generation_config = GenerationConfig(
        eos_token_id=[60, 70],
        forced_bos_token_id=80,
        suppress_tokens=[90],
        bad_words_ids=[[50, 90], [80]],
        sequence_bias=[[[60, 80], 70.0]],
        forced_decoder_ids=[[50, 90], [60, None]],
        max_new_tokens=70,
    )
    assert named_ids(model) == {0, 50, 60, 70, 80, 90}
    apply_id_map(model, IdMap([0, 50, 60, 70, 80, 90]))

    config, generation = model.config, model.generation_config
    assert (config.pad_token_id, config.eos_token_id, config.image_token_id) == (1, [2, 3], -200)
    assert model.get_input_embeddings().padding_idx == model.model.padding_idx == 1
    assert (generation.eos_token_id, generation.forced_bos_token_id) == ([2, 3], 4)
    assert (generation.suppress_tokens, generation.bad_words_ids) == ([5], [[1, 5], [4]])
    assert generation.sequence_bias == [[[2, 4], 70.0]]
    assert (generation.forced_decoder_ids, generation.max_new_tokens) == ([[50, 5], [60, None]], 70)


def test_a_width_that_equals_the_vocabulary_by_chance_stays():
    model, _ = tiny("BertForMaskedLM", vocab_size=24, eos_token_id=2, max_position_embeddings=24)
    before = outputs(model, [0, 3, 6])
    apply_id_map(model, id_map := every_third(model))
    new_ids = [id_map.new_ids[old] for old in (0, 3, 6)]
    torch.testing.assert_close(outputs(model, new_ids), before[:, id_map.kept])


@pytest.mark.parametrize(
    ("kept", "message"),
    [
        ([0, 2, 3, 4], "names the id 1, so that token has to stay"),
        ([1, 0, 2, 3], "counts positions from its pad"),
    ],
)
def test_a_map_that_would_break_the_model_is_refused(kept, message):
    model, _ = tiny("XLMRobertaForMaskedLM", eos_token_id=2)
    before = snapshot(model)
    with pytest.raises(ValueError, match=message):
        apply_id_map(model, IdMap(kept))
    assert snapshot(model) == before


def test_a_tensor_that_cannot_be_placed_is_named():
    model, tokenizer = tiny("BertModel")
    model.register_buffer("weights_of_words", torch.ones(3, len(tokenizer)))
    with pytest.raises(ValueError, match=r"a tensor weights_of_words of shape \(3, "):
        apply_id_map(model, every_third(model))


@pytest.mark.parametrize("family", WITH_HEADS)
def test_an_error_in_the_block_takes_the_change_back(family):
    model, tokenizer = tiny(family)
    before, parameters = snapshot(model), list(model.parameters())
    with pytest.raises(KeyboardInterrupt), undone_on_error(model, tokenizer):
        apply_id_map(model, every_third(model))
        assert model.config.vocab_size < len(tokenizer)
        raise KeyboardInterrupt
    assert snapshot(model) == before
    assert list(map(id, model.parameters())) == list(map(id, parameters))
