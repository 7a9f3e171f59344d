import json
import shutil
from itertools import count

import numpy as np
import pytest
import torch
from model2vec import StaticModel
from sentence_transformers import SentenceTransformer

import hf_ext
from hf_ext.cli import main
from hf_ext.engine.engine import FlatIds
from hf_ext.vectors import distill as pipeline
from hf_ext.vectors import recipe, teaching
from hf_ext.vectors.passages import sample_passages
from hf_ext.vectors.sentence_model import SentenceModel
from tests.static_models import TEXTS, save_model2vec, save_teacher


def test_the_command_saves_a_model_for_all_three_libraries(teacher, passages, tmp_path, capsys):
    (tmp_path / "corpus.txt").write_text("\n\n".join(passages))
    with pytest.raises(SystemExit, match="0"):
        main(["distill", str(teacher), str(tmp_path / "corpus.txt"), "-o", str(tmp_path / "fast"), "--json"])
    report = json.loads(capsys.readouterr().out)
    assert report["passages"] + report["passages_aside"] == len(set(passages))
    assert report["nearest_found"] > 0.8  # chance is 5 in 19
    assert report["prompts"] == {"query": "sea ", "document": "ship "}
    card = (tmp_path / "fast" / "README.md").read_text()
    assert "Word order is lost" in card and "cannot be mixed" in card and str(teacher) not in card

    vectors = hf_ext.TextEmbedding.from_pretrained(tmp_path / "fast").encode(TEXTS)
    assert vectors.shape == (len(TEXTS), 32)
    for load in (StaticModel.from_pretrained, SentenceTransformer):
        np.testing.assert_allclose(load(str(tmp_path / "fast")).encode(TEXTS), vectors, atol=1e-5)


def test_trimming_on_the_way_leaves_a_loaded_teacher_as_it_was(teacher, passages):
    loaded = SentenceTransformer(str(teacher))
    before = loaded.encode(TEXTS)
    model, report = hf_ext.distill(loaded, passages, dim=8, trim=True, show_progress=False)
    assert "שלום" not in model.tokenizer.get_vocab() and "cat" in model.tokenizer.get_vocab()
    assert model.weight.shape == (len(loaded.tokenizer) - 1, 8)
    assert report.scripts == ["Latin"] and report.nearest_found > 0.6 and "Latin" in str(report)
    np.testing.assert_array_equal(loaded.encode(TEXTS), before)


def test_it_stops_in_time_and_estimates_the_tokens_that_it_could_not_ask(teacher, passages, monkeypatch):
    monkeypatch.setattr(pipeline, "monotonic", count().__next__)  # a second passes at each look
    monkeypatch.setattr(teaching, "_TOKENS_IN_A_BATCH", 2)
    model, report = hf_ext.distill(teacher, passages, minutes=1, show_progress=False)
    assert 45 < report.seconds <= 60
    assert report.tokens_estimated > 0 and "estimates" in str(report)
    assert np.linalg.norm(model.encode("zzz")) == pytest.approx(1)


def test_passages_set_aside_are_not_trained_on_in_any_order_of_reading(teacher, passages):
    tokenizer = hf_ext.load_tokenizer(teacher)
    sample = sample_passages(tokenizer, passages * 2, lambda: True)
    assert set(sample.aside).isdisjoint(sample.training)
    assert sample == sample_passages(tokenizer, passages[::-1], lambda: True)


def test_the_teacher_reads_its_prompts(teacher, tmp_path):
    model, stock = SentenceModel(teacher), SentenceTransformer(str(teacher))
    texts = ["cat", "the dog sat on a mat", "a cat"]
    for role, prompt in (("query", "sea "), ("document", "ship ")):
        expected = stock.encode([prompt + text for text in texts])
        np.testing.assert_allclose(model.encode(texts, [1, 600, 2], role), expected, atol=1e-5)
    ids = model.own_tokenizer().convert_tokens_to_ids(["cat", "dog"])
    alone = teaching.TokenVectors(model, model.own_tokenizer(), ids, np.zeros(2))
    alone.ask(lambda: True)
    expected = stock.encode(["ship cat", "ship dog"], normalize_embeddings=True)
    np.testing.assert_allclose(alone.centered(), expected - expected.mean(0), atol=1e-5)

    (save_teacher(tmp_path) / "README.md").write_text('Start each text with "query: " or "passage: ".')
    assert SentenceModel(tmp_path).prompts == {"query": "query: ", "document": "passage: "}
    assert SentenceModel(tmp_path, document_prompt="").prompts == {"query": "query: ", "document": ""}


def test_prompts_that_only_the_card_names_survive_trimming(tmp_path):
    (save_teacher(tmp_path / "e5") / "README.md").write_text('Start each text with "query: " or "passage: ".')
    model, tokenizer = hf_ext.load(tmp_path / "e5")
    hf_ext.trim(model, tokenizer, iter(["the cat sat on a mat"] * 50), output=tmp_path / "small")
    assert SentenceModel(tmp_path / "small").prompts == {"query": "query: ", "document": "passage: "}


def test_fitting_moves_the_spans_towards_their_targets(monkeypatch):
    monkeypatch.setattr(recipe, "LEARNING_RATE", 0.03)  # these rows start far from their targets
    generator = torch.Generator().manual_seed(0)
    tokens, targets = torch.randn(2, 8, 4, generator=generator)
    spans = FlatIds(np.arange(8, dtype=np.uint32), np.arange(9))
    passages = FlatIds(np.zeros(0, np.uint32), np.zeros(2000, np.int64))
    table = recipe.fit(tokens, np.ones(8, np.int64), spans, targets, passages, 4, lambda _: 0)
    projection = recipe.whitening(tokens, targets, 4)
    assert torch.cosine_similarity(tokens @ projection, targets @ projection).mean() < 0.5
    assert torch.cosine_similarity(table, targets @ projection).mean() > 0.8


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"files_or_texts": iter(["a cat"] * 500)}, "too little text"),
        ({"dim": 33}, "only 32 dimensions"),
        ({"dim": 0}, "dim is 0"),
        ({"minutes": float("nan")}, "minutes is nan"),
    ],
)
def test_bad_settings_are_refused(teacher, passages, tmp_path, settings, message):
    with pytest.raises(ValueError, match=message):
        hf_ext.distill(teacher, **{"files_or_texts": passages} | settings, output=tmp_path / "fast")
    assert not (tmp_path / "fast").exists()


def test_a_used_folder_and_a_teacher_without_sentence_vectors_are_refused(teacher, passages, tmp_path):
    with pytest.raises(FileExistsError):
        hf_ext.distill(teacher, passages, teacher)
    shutil.copytree(teacher, tmp_path / "bare", ignore=shutil.ignore_patterns("modules.json"))
    with pytest.raises(ValueError, match="makes no sentence vectors"):
        hf_ext.distill(tmp_path / "bare", passages)
    with pytest.raises(TypeError, match="makes no sentence vectors"):
        hf_ext.distill(torch.nn.Linear(1, 1), passages)
    with pytest.raises(ValueError, match="static already"):
        hf_ext.distill(save_model2vec(tmp_path / "static"), passages)
