"""`hf-ext trim` from one repository to another."""

import json

import pytest
from huggingface_hub import ModelCard
from transformers import AutoModel, AutoTokenizer

import hf_ext
from tests.cli.test_trim import LINES, MODULES, contents
from tests.families import saved


@pytest.fixture
def trim(hub, run, tmp_path):
    for branch, family, licence in (("main", "GPT2LMHeadModel", "mit"), ("next", "BertModel", "apache-2.0")):
        files = contents(saved(tmp_path / branch, family))
        files["README.md"] = f"---\nlicense: {licence}\n---\n".encode()
        if family == "BertModel":
            files |= {"modules.json": json.dumps(MODULES).encode(), "1_Pooling/config.json": b"{}"}
        hub.commit("me/source", files, branch)
    (tmp_path / "corpus.txt").write_text("\n".join(LINES), "utf-8")
    return lambda *more: run("trim", "me/source", tmp_path / "corpus.txt", "-o", tmp_path / "out", *more)


def test_a_revision_is_trimmed_and_every_file_is_uploaded(trim, hub, tmp_path):
    status, _, err = trim("--revision", "next", "--vocab-size", 200, "--push", "small")
    assert status == 0, err
    card = ModelCard.load("me/small")

    assert hub.files("me/small").items() >= contents(tmp_path / "out").items()
    assert hub.files("me/small").keys() >= {"id_map.json", "modules.json", "1_Pooling/config.json", "LICENSE"}
    assert (card.data.base_model, card.data.license) == ("me/source", "apache-2.0")
    assert 'SentenceTransformer("me/small")' in card.text
    assert AutoModel.from_pretrained("me/small").config.model_type == "bert"
    assert len(AutoTokenizer.from_pretrained("me/small")) == 200


def test_a_failed_upload_keeps_the_folder_and_says_how_to_try_again(trim, hub, tmp_path):
    hub.refuse(403, "/commit/")
    status, _, err = trim("--push", "me/small")
    assert status == 1
    assert f"hf-ext push {tmp_path / 'out'} me/small" in err
    assert (tmp_path / "out" / "model.safetensors").exists()


def test_push_and_push_to_hub_send_what_trim_would(trim, run, hub, tmp_path):
    trim("--revision", "next")
    (tmp_path / "out" / "notes.txt").write_text("mine")
    assert run("push", tmp_path / "out", "me/pushed").status == 0
    model, tokenizer = hf_ext.load("me/source", revision="next")
    hf_ext.push_to_hub("me/called", model, tokenizer, hf_ext.trim(model, tokenizer, iter(LINES)))
    expected = contents(tmp_path / "out").keys() - {"notes.txt"} | {".gitattributes"}
    assert hub.files("me/pushed").keys() == hub.files("me/called").keys() == expected
