"""What llama.cpp cannot run is refused by name, never exported as something like it."""

import copy

import pytest
from tokenizers import AddedToken

import hf_ext
from hf_ext.export.planning import can_export
from tests.export.models import edited, save_decoder, save_encoder, trained, update_json


def assert_refused(folder, words):
    with pytest.raises(ValueError, match=f"{folder.name} cannot be exported: .*{words}"):
        hf_ext.export_gguf(folder, folder / "out.gguf")
    assert not can_export(folder)
    assert not (folder / "out.gguf").exists()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"model_type": "gpt2"}, "model_type is 'gpt2'"),
        ({"model_type": "new"}, "model_type is 'new'"),
        ({"hidden_act": "gelu"}, "hidden_act is 'gelu'"),
        ({"architectures": ["LlamaForSequenceClassification"]}, "is a LlamaForSequenceClassification"),
        ({"quantization_config": {"quant_method": "gptq"}}, "already quantized"),
        ({"auto_map": {"AutoModelForCausalLM": "own.Model"}}, "code of its own"),
        ({"rope_parameters": {"rope_type": "dynamic", "factor": 2.0}}, "rope_type is 'dynamic'"),
        ({"rope_parameters": {"rope_type": "yarn", "factor": 2.0, "beta_fast": 8.0}}, "sets beta_fast"),
        ({"model_type": "qwen3", "attention_bias": True}, "attention_bias is True"),
        ({"vocab_size": 500}, "has 500 embedding rows"),
        ({"hidden_size": "wide"}, "hidden_size"),
    ],
)
def test_a_model_that_llama_cpp_would_compute_differently(tmp_path, changes, words):
    assert can_export(save_decoder(tmp_path))
    update_json(tmp_path / "config.json", **changes)
    assert_refused(tmp_path, words)


def _with_two_opening_tokens(spec):
    single = [*[{"SpecialToken": {"id": "<bos>", "type_id": 0}}] * 2, {"Sequence": {"id": "A", "type_id": 0}}]
    special = {"<bos>": {"id": "<bos>", "ids": [1], "tokens": ["<bos>"]}}
    spec["post_processor"] = {
        "type": "TemplateProcessing",
        "single": single,
        "pair": single,
        "special_tokens": special,
    }


def _without_a_byte(spec):
    spec["model"]["vocab"]["<spare>"] = spec["model"]["vocab"].pop("<0xE4>")


def _without_a_merge_that_ignore_merges_skips(spec):
    spec["model"] |= {"ignore_merges": True, "merges": spec["model"]["merges"][:-1]}


@pytest.mark.parametrize(
    ("kind", "edit", "words"),
    [
        ("bpe", dict, "BPE over characters"),
        ("wordpiece", dict, "always lowercases"),
        ("byte-bpe", lambda spec: spec.update(normalizer={"type": "Lowercase"}), r"normalizer \(Lowercase\)"),
        ("byte-bpe", lambda spec: spec["pre_tokenizer"].update(add_prefix_space=True), "add_prefix_space"),
        ("byte-bpe", lambda spec: spec["pre_tokenizer"].update(use_regex=False), "pre-tokenizer"),
        ("byte-bpe", lambda spec: spec["model"].update(dropout=0.1), "dropout"),
        ("byte-bpe", _with_two_opening_tokens, "at most one special token"),
        ("byte-bpe", _without_a_merge_that_ignore_merges_skips, "opposite ignore_merges"),
        ("fallback-bpe", _without_a_byte, "lacks <0xE4>"),
        ("fallback-bpe", lambda spec: spec["model"]["merges"].pop(), "no merge makes its token"),
        ("fallback-bpe", lambda spec: spec.update(pre_tokenizer={"type": "Whitespace"}), "Whitespace"),
        ("unigram", lambda spec: spec.update(normalizer={"type": "NFKC"}), "NFKC"),
        ("unigram", lambda spec: spec["model"].update(byte_fallback=True), "no byte fallback"),
    ],
)
def test_a_pipeline_that_llama_cpp_does_not_have(tmp_path, kind, edit, words):
    assert_refused(save_decoder(tmp_path, edited(trained(kind), edit)), words)


def test_an_added_word_that_llama_cpp_would_match_differently(tmp_path):
    tokenizer = copy.deepcopy(trained())
    tokenizer.add_tokens([AddedToken("zupchok", single_word=True)])
    assert_refused(save_decoder(tmp_path, tokenizer), "'zupchok' sets single_word")


def test_encoders_need_a_pooling_that_llama_cpp_has_and_nothing_after_it(tmp_path):
    tokenizer = trained("unigram")
    folder = save_encoder(tmp_path / "mean", tokenizer)
    assert can_export(folder)
    update_json(folder / "sentence_bert_config.json", do_lower_case=True)
    assert_refused(folder, "do_lower_case")
    (folder / "modules.json").unlink()
    assert_refused(folder, "without sentence-transformers' pooling")
    assert_refused(save_encoder(tmp_path / "max", tokenizer, pooling="max_tokens"), "pools by max")
    assert_refused(save_encoder(tmp_path / "dense", tokenizer, after=["Dense"]), "Dense")


def test_the_report_names_the_prompts_that_llama_cpp_will_not_add(tmp_path):
    folder = save_encoder(tmp_path / "e5", trained("unigram"))
    (folder / "README.md").write_text('Start each text with "query: " or "passage: ".')
    wanted = "llama.cpp adds no prompt, so start each query with 'query: ' and each document with 'passage: '"
    assert wanted in hf_ext.export_gguf(folder, tmp_path / "e5.gguf").notes


def test_a_tokenizer_or_an_adapter_alone(tmp_path):
    trained().save_pretrained(tmp_path)
    assert_refused(tmp_path, "has no config.json")
    update_json(tmp_path / "adapter_config.json")
    assert_refused(tmp_path, "merge_and_unload")
