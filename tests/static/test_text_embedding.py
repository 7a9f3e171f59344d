import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from model2vec import StaticModel
from safetensors.numpy import load_file, save_file
from sentence_transformers import SentenceTransformer

import hf_ext
from hf_ext import TextEmbedding
from tests.static_models import TEXTS, random_rows, save_model2vec, save_sentence_transformer


def assert_same(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)


def by_model2vec(folder):
    """model2vec sums a float16 table in float32, and rounds the result to float16. This leaves that out."""
    model = StaticModel.from_pretrained(folder)
    if model.embedding_dtype == "float16":
        model.embedding = model.embedding.astype(np.float32)
    return model.encode(TEXTS)


@pytest.fixture
def folder(tmp_path):
    return save_model2vec(tmp_path / "model", normalize=True)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"normalize": True, "max_length": None},
        {"max_length": 6},
        {"kind": "unigram", "normalize": True},
        {"kind": "word", "max_length": 20},
        {"dtype": "float16", "normalize": True},
        {"dtype": "float64"},
        {"dtype": "int8"},
        {"dtype": "int8", "quantized": True, "normalize": True},
    ],
    ids=str,
)
def test_a_model2vec_folder_gives_its_vectors_and_saves_for_both_libraries(tmp_path, settings):
    expected = by_model2vec(save_model2vec(tmp_path / "theirs", **settings))
    model = TextEmbedding.from_pretrained(tmp_path / "theirs")
    assert_same(model.encode(TEXTS), expected)
    assert_same(model(TEXTS), expected)
    model.save_pretrained(tmp_path / "ours")
    assert_same(TextEmbedding.from_pretrained(tmp_path / "ours").encode(TEXTS), expected)
    assert_same(by_model2vec(tmp_path / "ours"), expected)
    plain = "cat sat"  # the libraries agree on short texts of known tokens
    assert_same(SentenceTransformer(str(tmp_path / "ours")).encode(plain), model.encode(plain))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"normalize": True, "nested": True},
        {"truncation": {"max_length": 5}},
        {"truncation": {"max_length": 5, "direction": "left"}},
        {"normalize": True, "truncate_dim": 8, "prompts": {"query": "sea "}, "default_prompt_name": "query"},
    ],
    ids=str,
)
def test_a_sentence_transformers_folder_gives_its_vectors_and_saves_for_both_libraries(tmp_path, settings):
    theirs = SentenceTransformer(str(save_sentence_transformer(tmp_path / "theirs", **settings)))
    expected = theirs.encode(TEXTS)
    model = TextEmbedding.from_pretrained(tmp_path / "theirs")
    assert_same(model.encode(TEXTS), expected)
    assert_same(model(TEXTS), expected)
    model.save_pretrained(tmp_path / "ours")
    assert_same(TextEmbedding.from_pretrained(tmp_path / "ours").encode(TEXTS), expected)
    assert_same(SentenceTransformer(str(tmp_path / "ours")).encode(TEXTS), expected)
    assert StaticModel.from_pretrained(tmp_path / "ours").encode(TEXTS).shape == (len(TEXTS), 20)

    assert TextEmbedding.accelerate(theirs) is theirs
    assert_same(copy.deepcopy(theirs).encode(TEXTS), expected)


def test_an_accelerated_model_tokenizes_on_the_core_and_follows_its_tokenizer(tmp_path, monkeypatch):
    stock = SentenceTransformer(str(save_sentence_transformer(tmp_path)))
    model = TextEmbedding.accelerate(copy.deepcopy(stock))
    for one in (stock, model):
        one[0].tokenizer.enable_truncation(3)
    expected = stock.encode(TEXTS, prompt="dog ")
    monkeypatch.delattr(type(stock[0]), "preprocess")
    assert_same(model.encode(TEXTS, prompt="dog "), expected)
    with pytest.raises(TypeError, match="StaticEmbedding"):
        TextEmbedding.accelerate(torch.nn.Linear(1, 1))


def test_one_text_gives_a_vector_and_none_an_empty_matrix(folder):
    model = TextEmbedding.from_pretrained(folder)
    assert_same(model.encode("a cat"), model.encode(iter(["a cat"]))[0])
    assert model.encode([]).shape == model([]).shape == (0, 20)
    assert_same(pickle.loads(pickle.dumps(model)).encode(TEXTS), model.encode(TEXTS))


def test_a_padded_matrix_of_ids_gives_the_same_vectors(folder):
    model, texts = TextEmbedding.from_pretrained(folder), TEXTS[:5]
    model.tokenizer.pad_token = "[PAD]"
    batch = model.tokenizer(texts, add_special_tokens=False, padding=True, return_tensors="pt")
    assert_same(model(batch.input_ids, attention_mask=batch.attention_mask), model.encode(texts))


@pytest.mark.parametrize("settings", [{}, {"dtype": "int8", "quantized": True}], ids=str)
def test_training_changes_the_vectors_and_never_the_mapped_file(tmp_path, settings):
    stored = (save_model2vec(tmp_path, normalize=True, **settings) / "model.safetensors").read_bytes()
    model = TextEmbedding.from_pretrained(tmp_path, freeze=False)
    before = model.encode("cat") @ model.encode("ship")
    optimizer = torch.optim.Adam(model.parameters(), 0.1)
    for _ in range(5):
        optimizer.zero_grad()
        (-model(["cat", "ship"]).prod(0).sum()).backward()
        optimizer.step()
    trained = model.encode(TEXTS)
    assert model.encode("cat") @ model.encode("ship") > before
    assert (tmp_path / "model.safetensors").read_bytes() == stored
    model.save_pretrained(tmp_path)
    assert_same(TextEmbedding.from_pretrained(tmp_path).encode(TEXTS), trained)


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux")
def test_the_table_is_memory_mapped(folder):
    model = TextEmbedding.from_pretrained(folder)
    lines = [line for line in Path("/proc/self/maps").read_text().splitlines() if str(folder) in line]
    spans = [[int(end, 16) for end in line.split()[0].split("-")] for line in lines]
    assert any(start <= model.weight.data_ptr() < end for start, end in spans)


def test_it_moves_to_other_types_and_devices(tmp_path):
    model = TextEmbedding.from_pretrained(save_model2vec(tmp_path, quantized=True, normalize=True))
    expected = model.encode(TEXTS)
    assert_same(model.double().encode(TEXTS), expected)
    assert model.to("meta")(TEXTS).device.type == "meta"


def test_selected_ids_keep_their_rows(tmp_path):
    model = TextEmbedding.from_pretrained(save_model2vec(tmp_path, quantized=True))
    order = list(range(model.num_embeddings))
    cat, dog = model.tokenizer.convert_tokens_to_ids(["cat", "dog"])
    order[cat] = dog
    assert_same(model.select(order, model.tokenizer).encode("cat"), model.encode("dog"))


@pytest.mark.parametrize("nested", [False, True])
def test_the_reports_take_these_folders(tmp_path, nested):
    folder = (
        save_sentence_transformer(tmp_path, nested=True)
        if nested
        else save_model2vec(tmp_path, quantized=True)
    )
    model = TextEmbedding.from_pretrained(folder)
    rows = model._table().numpy()
    cat = rows[model.tokenizer.convert_tokens_to_ids("cat")]
    best = np.sort(rows @ cat / np.linalg.norm(rows, axis=1) / np.linalg.norm(cat))[-2]
    assert hf_ext.TokenEmbedding.from_pretrained(folder).neighbours("cat", 1)[0].cosine == pytest.approx(best)
    assert model.neighbours("cat", 1)[0].cosine == pytest.approx(best)
    assert f"{best:.3f}" in str(hf_ext.similar(folder, "cat"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: {"embeddings": t["embeddings"][:-1]}, "do not match"),
        (lambda t: {"embeddings": random_rows(500)}, "do not match"),
        (lambda t: {"embeddings": t["embeddings"][:, :0]}, "rows and columns"),
        (lambda t: {"embeddings": t["embeddings"][0]}, "rows and columns"),
        (lambda t: t | {"weights": np.ones(3)}, "weights has the shape"),
        (lambda t: t | {"mapping": np.arange(len(t["embeddings"])) + 1}, "mapping names rows"),
        (lambda t: t | {"mapping": np.arange(len(t["embeddings"])) - 1}, "mapping names rows"),
        (lambda t: {"other": t["embeddings"]}, "not a static embedding model"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(folder, change, message):
    save_file(change(load_file(folder / "model.safetensors")), folder / "model.safetensors")
    with pytest.raises(ValueError, match=message):
        TextEmbedding.from_pretrained(folder)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.safetensors", lambda data: data[:-1], "not a readable"),
        ("model.safetensors", lambda _: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("config.json", lambda _: b'{"max_length": -1}', "max_length is -1"),
        ("modules.json", lambda data: data.replace(b"models.Normalize", b"models.Dense"), "Dense"),
        ("modules.json", lambda data: data.replace(b'"."', b'".."'), "folder beside it"),
        ("modules.json", lambda _: json.dumps([1]).encode(), "list of modules"),
    ],
)
def test_a_damaged_folder_is_refused(folder, name, change, message):
    (folder / name).write_bytes(change((folder / name).read_bytes()))
    with pytest.raises(ValueError, match=message):
        TextEmbedding.from_pretrained(folder)


def test_bad_calls_name_the_cause(folder, tmp_path):
    model = TextEmbedding.from_pretrained(folder)
    for bad in (None, b"cat", ["cat"], "\ud800"):
        with pytest.raises((TypeError, ValueError), match="row 1"):
            model.encode(["a", bad])
    with pytest.raises(ValueError, match="no prompt named 'title'"):
        model.encode("a", prompt_name="title")
    (tmp_path / "model.safetensors").write_bytes(b"a language model")
    with pytest.raises(FileExistsError):
        model.save_pretrained(tmp_path)
    model.tokenizer.add_tokens(["zebra"])
    with pytest.raises(ValueError, match="do not match"):
        model.encode("a")
