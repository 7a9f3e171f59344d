"""What any release saved opens in this one, and means the same. save_folders.py adds a release."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoTokenizer

import hf_ext
from hf_ext.cli import main

SAVED = Path(__file__).with_name("saved")


def each_folder_with(name):
    folders = sorted(path.parent for path in SAVED.glob(f"*/*/{name}"))
    return pytest.mark.parametrize("folder", folders, ids=lambda path: f"{path.parent.name}-{path.name}")


@pytest.fixture(params=sorted(SAVED.iterdir()), ids=lambda path: path.name)
def release(request):
    return request.param


def read(path):
    return json.loads(path.read_bytes())


def assert_as_saved(tokenizer, expected):
    assert type(tokenizer) is getattr(hf_ext, expected["class"])
    assert len(tokenizer) == expected["size"]
    assert tokenizer.special_tokens_map == expected["special_tokens"]
    for text, ids, decoded in expected["texts"]:
        assert tokenizer.encode(text) == ids
        assert tokenizer.decode(ids) == decoded


@each_folder_with("expected.json")
def test_a_tokenizer_keeps_its_class_and_ids_also_when_saved_again(folder, tmp_path):
    expected = read(folder / "expected.json")
    loaded = hf_ext.load_tokenizer(folder)
    loaded.save_pretrained(tmp_path)
    automatic = AutoTokenizer.from_pretrained(folder)
    if folder.name in ("trimmed", "extended") and not isinstance(automatic, type(loaded)):  # saved for stock
        automatic = hf_ext.from_stock(automatic)
    for tokenizer in (loaded, automatic, hf_ext.load_tokenizer(tmp_path)):
        assert_as_saved(tokenizer, expected)


def test_pickled_tokenizers_open_and_can_be_changed_and_saved(release, tmp_path):
    pickled = pickle.loads((release / "tokenizers.pickle").read_bytes())
    assert pickled.pop("collator") == hf_ext.ChatCollator(pickled["chat"], max_length=64)
    for name, tokenizer in pickled.items():
        assert_as_saved(tokenizer, read(release / name / "expected.json"))
        tokenizer.add_special_tokens({"eos_token": "<fín>"})
        tokenizer.save_pretrained(tmp_path / name)
        assert hf_ext.load_tokenizer(tmp_path / name).decode(tokenizer.eos_token_id) == "<fín>"


def test_added_tokens_named_templates_and_settings_come_back(release):
    tokenizer = hf_ext.load_tokenizer(release / "chat")
    chat = [{"role": "user", "content": "Hi"}]
    assert tokenizer.apply_chat_template(chat, tokenize=False) == "user: Hi<eos>"
    assert tokenizer.apply_chat_template(chat, tokenize=False, chat_template="last") == "<tool>Hi"
    assert tokenizer.convert_tokens_to_ids(["jalapeño", "<tool>"]) == [290, 291]
    assert tokenizer.decode([290, 291], skip_special_tokens=True) == "jalapeño"
    assert tokenizer.padding_side == "left"


def test_a_table_keeps_its_rows_and_its_tokenizer(release):
    table = hf_ext.TokenEmbedding.from_pretrained(release / "table")
    assert table.weight.tolist() == [[2 * row, 2 * row + 1] for row in range(len(table.tokenizer))]


@each_folder_with("vectors.json")
def test_a_static_model_gives_the_same_vectors(folder):
    expected = read(folder / "vectors.json")
    found = hf_ext.TextEmbedding.from_pretrained(folder).encode(list(expected))
    np.testing.assert_allclose(found, list(expected.values()), atol=1e-5)


@each_folder_with("generation_config.json")
def test_an_extended_or_trimmed_model_gives_the_same_logits(folder):
    expected = read(folder / "expected.json")
    model, _ = hf_ext.load(folder)
    logits = model(torch.tensor([expected["prompt"]])).logits[0, -1, -len(expected["last_logits"]) :]
    assert logits.tolist() == pytest.approx(expected["last_logits"], abs=1e-3)


def test_shards_are_read_and_written_as_before(release, tmp_path):
    texts, rows = zip(*read(release / "shards.expected.json"), strict=True)
    (tmp_path / "corpus.txt").write_text("\n\n".join(texts), "utf-8")
    arguments = [release / "byte-bpe", tmp_path / "corpus.txt", "-o", tmp_path / "new", "--shard-tokens", 60]
    with pytest.raises(SystemExit, match="0"):
        main(["encode", *map(str, arguments)])

    manifest = read(release / "shards" / "shards.json")
    assert manifest.items() <= read(tmp_path / "new" / "shards.json").items()
    for folder in (release / "shards", tmp_path / "new"):
        documents = []
        for shard in manifest["shards"]:
            ids, bounds = np.load(folder / shard["ids"]), np.load(folder / shard["bounds"])
            assert (ids.dtype, bounds.dtype) == (manifest["dtype"], "int64")
            documents += [part.tolist() for part in np.split(ids, bounds[1:-1])]
        assert documents == list(rows)


def test_the_default_that_a_release_stored_is_no_choice(release):
    pickled = pickle.loads((release / "tokenizers.pickle").read_bytes())["bpe"]
    for tokenizer in (pickled, hf_ext.load_tokenizer(release / "bpe")):
        assert (tokenizer.missing_bytes, tokenizer.sanitize_control_tokens) == ("raise", True)
