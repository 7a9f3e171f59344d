import json

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoTokenizer, logging

import hf_ext
from tests.families import library_tokenizer, lines_in, our_tokenizer, saved, tiny

LINES = [*lines_in("Hebrew", 20), *lines_in("Latin", 20)]
MODULES = [
    {"idx": at, "name": str(at), "path": path, "type": f"sentence_transformers.models.{kind}"}
    for at, (kind, path) in enumerate(
        (("Transformer", ""), ("Pooling", "1_Pooling"), ("Normalize", "2_Normalize"))
    )
]


@pytest.fixture
def trim(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "corpus.txt").write_text("\n".join(LINES), "utf-8")
    return lambda source, *more: run("trim", source, "corpus.txt", "-o", "out", *more)


def edit(path, **changes):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | changes))


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def test_it_saves_a_model_and_prints_the_report(trim, tmp_path):
    before = contents(source := saved(tmp_path / "model", "T5ForConditionalGeneration"))
    status, out, err = trim(source, "--vocab-size", 200, "--script", "cyrillic")

    assert status == 0
    assert out.startswith("Scripts kept: ")
    assert "Cyrillic" in out.splitlines()[0]
    assert all(
        row in out
        for row in ("Parameters", "Megabytes", "Lines tokenized as before", "Cosine", "its answers")
    )
    assert "Counting" in err
    assert len(AutoTokenizer.from_pretrained("out")) == 200
    assert contents(source) == before


def test_the_weights_keep_their_dtype_whatever_the_config_says(trim, tmp_path):
    model, tokenizer = tiny("LlamaForCausalLM")
    model.to(torch.bfloat16).save_pretrained("model", max_shard_size="20kB")
    tokenizer.save_pretrained("model")
    edit(tmp_path / "model" / "config.json", dtype="float32")
    assert trim("model").status == 0
    assert {value.dtype for value in load_file("out/model.safetensors").values()} == {torch.bfloat16}


@pytest.mark.parametrize(
    ("stored", "named"),
    [("BertForPreTraining", "BertForMaskedLM"), ("BertForMaskedLM", "BertForPreTraining")],
)
def test_the_checkpoint_has_the_source_s_tensors_whichever_class_its_config_names(
    trim, tmp_path, stored, named
):
    edit(saved(tmp_path / "model", stored) / "config.json", architectures=[named])
    assert trim("model").status == 0
    old, new = load_file("model/model.safetensors"), load_file("out/model.safetensors")
    assert new.keys() == old.keys()
    assert all(torch.equal(new[key], old[key]) for key in old if new[key].shape == old[key].shape)


@pytest.mark.parametrize("how", ["file", "folder", "config but no weights", "flag"])
def test_a_bare_tokenizer_is_trimmed(trim, tmp_path, how):
    source = saved(tmp_path / "model", "BertModel")
    for name in {
        "folder": ["config.json", "model.safetensors"],
        "config but no weights": ["model.safetensors"],
    }.get(how, ()):
        (source / name).unlink()
    flags = ["--tokenizer-only"] * (how == "flag")
    status, out, _ = trim(source / "tokenizer.json" if how == "file" else source, "--json", *flags)
    report, stock = json.loads(out), AutoTokenizer.from_pretrained("out")

    assert status == 0
    assert report["after"] == {"tokens": len(stock), "parameters": None, "megabytes": None}
    assert stock(LINES[0]).tokens() == library_tokenizer("Unigram").encode(LINES[0]).tokens
    assert set(contents(tmp_path / "out")) == {
        "README.md",
        "id_map.json",
        "tokenizer.json",
        "tokenizer_config.json",
    }


@pytest.mark.parametrize("settings", ["sentence_bert_config.json", "sentence_xlm-roberta_config.json"])
def test_a_sentence_transformers_folder_keeps_its_modules_and_the_cut_of_its_prompts(
    trim, tmp_path, settings
):
    source, prompt = saved(tmp_path / "model", "BertModel"), lines_in("Cyrillic")[0]
    (source / "modules.json").write_text(json.dumps(MODULES))
    edit(source / "1_Pooling" / "config.json", pooling_mode_cls_token=True)
    edit(source / settings, max_seq_length=64, do_lower_case=True)
    edit(source / "config_sentence_transformers.json", prompts={"query": prompt})
    (source / "vocab.txt").write_text("stale")
    (tmp_path / "corpus.txt").write_text("\n".join(LINES).upper(), "utf-8")
    assert trim(source, "--vocab-size", 250).status == 0

    old, new = contents(source), contents(tmp_path / "out")
    assert "vocab.txt" not in new
    for name in (
        "modules.json",
        "1_Pooling/config.json",
        settings,
        "config_sentence_transformers.json",
    ):
        assert new[name] == old[name]
    text = " ".join([prompt, *LINES])
    assert AutoTokenizer.from_pretrained("out").tokenize(text) == our_tokenizer("Unigram").tokenize(text)


def test_a_reranker_s_yes_and_no_stay_and_are_renumbered(trim, tmp_path):
    source, tokenizer = saved(tmp_path / "model", "PhiForCausalLM"), our_tokenizer("byte-level")
    yes, no = tokenizer.encode(" ".join(lines_in("Cyrillic")[:2]))[2:4]
    score = {"idx": 1, "name": "1", "path": "1_LogitScore", "type": "sentence_transformers.LogitScore"}
    (source / "modules.json").write_text(json.dumps([MODULES[0], score]))
    edit(source / "1_LogitScore" / "config.json", true_token_id=yes, false_token_id=no)
    assert trim(source).status == 0
    moved = json.loads((tmp_path / "out" / "1_LogitScore" / "config.json").read_text())
    assert AutoTokenizer.from_pretrained("out").convert_ids_to_tokens(
        [*moved.values()]
    ) == tokenizer.convert_ids_to_tokens([yes, no])


def test_a_static_model_is_trimmed_whole(trim, tmp_path):
    tokenizer = our_tokenizer("Unigram")
    model = hf_ext.TextEmbedding.from_pretrained(torch.randn(len(tokenizer), 8), tokenizer=tokenizer)
    model.save_pretrained("static")
    status, out, _ = trim("static", "--vocab-size", 300)
    small = hf_ext.TextEmbedding.from_pretrained("out")
    assert (status, len(small.weight)) == (0, 300) and "Cosine" in out
    assert (small.encode(LINES) == model.encode(LINES)).all()


def test_it_reads_rows_and_skips_bad_ones(run, tmp_path):
    rows = tmp_path / "rows.jsonl"
    rows.write_text("".join(f"{json.dumps({'body': line})}\n" for line in [*LINES[:20], None]))
    command = "trim", saved(tmp_path / "model", "BertModel"), rows, "--field", "body", "-o", tmp_path / "out"
    assert run(*command).status == 1
    assert json.loads(run(*command, "--skip-bad-rows", "--json").out)["scripts"] == ["Hebrew"]


def stray_tensor(source):
    weights = load_file(source / "model.safetensors")
    rows = len(weights["embeddings.word_embeddings.weight"])
    save_file(weights | {"word_weights": torch.ones(rows)}, source / "model.safetensors", {"format": "pt"})


def with_module(kind, path):
    return lambda source: (source / "modules.json").write_text(json.dumps([{"type": kind, "path": path}]))


@pytest.mark.parametrize(
    ("damage", "flags", "message"),
    [
        (None, ["--vocab-size", 3], "3 tokens is too small"),
        (None, ["--vocab-size", 5000], "larger than the present one"),
        (None, ["absent.txt"], "absent.txt"),
        (None, ["-o", "model"], "already holds other work"),
        (None, ["--private"], "--private goes with --push"),
        (stray_tensor, [], "word_weights, of shape"),
        (
            lambda source: (source / "model.safetensors").write_bytes(b"cut"),
            [],
            "not a readable safetensors file",
        ),
        (
            lambda source: (source / "model.safetensors").rename(source / "pytorch_model.bin"),
            [],
            "found no model",
        ),
        (lambda source: (source / "adapter_config.json").write_text("{}"), [], "merge it into its model"),
        (lambda source: (source / "config.json").unlink(), [], "found no model"),
        (with_module("a.WordWeights", "1_WordWeights"), [], "module WordWeights"),
        (with_module("a.Pooling", "../elsewhere"), [], "'../elsewhere'"),
    ],
)
def test_bad_input_gets_one_line_and_no_folder(trim, tmp_path, damage, flags, message):
    source = saved(tmp_path / "model", "BertModel")
    if damage:
        damage(source)
    before = contents(source)
    status, out, err = trim("model", *flags)

    assert (status, out) == (1, "")
    assert err.splitlines()[-1].startswith("error: ")
    assert message in err.splitlines()[-1]
    assert not (tmp_path / "out").exists()
    assert contents(source) == before


def test_a_log_gets_no_progress_bars(trim, tmp_path):
    source = saved(tmp_path / "model", "BertModel")
    logging.enable_progress_bar()
    status, _, err = trim(source)
    assert status == 0
    assert "it/s" not in err
