import json
import sys
from pathlib import Path

import numpy as np
import pytest
from model2vec import StaticModel
from sentence_transformers import SentenceTransformer

from hf_ext.cli import main
from hf_ext.vectors.writing import Batch, write_vectors
from tests.static_models import save_model2vec, save_teacher


def embed(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["embed", *map(str, arguments)])
    return stop.value.code


def read(folder):
    lines = (folder / "chunks.jsonl").read_text("utf-8").splitlines()
    return np.load(folder / "vectors.npy", mmap_mode="r"), list(map(json.loads, lines))


@pytest.fixture
def notes(tmp_path, passages):
    (folder := tmp_path / "notes").mkdir()
    (folder / "a.md").write_text("\n\n".join(passages[:20]) + " שלום\u2028cat", "utf-8")
    (folder / "b.txt").write_text(passages[20])
    return folder


def test_a_static_model_embeds_every_chunk_whole(notes, tmp_path):
    model = save_model2vec(tmp_path / "model", normalize=True, max_length=8)
    assert not embed(model, notes, "-o", tmp_path / "out", "--max-tokens", 30)
    vectors, chunks = read(tmp_path / "out")
    for chunk in chunks:
        assert Path(chunk["file"]).read_text("utf-8")[chunk["start"] : chunk["end"]] == chunk["text"]
    assert {Path(chunk["file"]).name for chunk in chunks} == {"a.md", "b.txt"}
    expected = StaticModel.from_pretrained(model).encode([chunk["text"] for chunk in chunks], max_length=None)
    np.testing.assert_allclose(vectors, expected, atol=1e-5)
    manifest = json.loads((tmp_path / "out" / "vectors.json").read_text())
    assert (manifest["chunks"], manifest["dim"], manifest["max_tokens"]) == (len(chunks), 20, 30)


def test_an_ordinary_model_gets_its_prompt_and_chunks_that_fit(teacher, notes, tmp_path, capsys):
    assert not embed(teacher, notes, "-o", tmp_path / "out")
    assert "'sea ' before each query" in capsys.readouterr().out
    vectors, chunks = read(tmp_path / "out")
    stock, texts = SentenceTransformer(str(teacher)), ["ship " + chunk["text"] for chunk in chunks]
    assert max(map(len, stock.tokenizer(texts).input_ids)) <= 64
    np.testing.assert_allclose(vectors, stock.encode(texts), atol=1e-5)


def test_bad_input_is_refused_and_leaves_nothing(teacher, notes, tmp_path, capsys):
    (tmp_path / "empty.txt").write_text(" \n")
    for arguments, message in [
        ((notes, "-o", notes), "already holds other work"),
        ((tmp_path / "empty.txt", "-o", tmp_path / "out"), "has no text"),
        ((notes, "-o", tmp_path / "out", "--max-tokens", 65), "reads only 64 tokens"),
    ]:
        assert embed(teacher, *arguments) == 1
        assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("out/*"))


def test_nothing_shows_in_the_folder_until_the_last_batch(tmp_path):
    def batches():
        for value in range(3):
            yield Batch(np.full((400, 2), value, np.float32), b"{}\n" * 400)
            assert not list(tmp_path.glob("[!.]*"))

    write_vectors(tmp_path, batches(), {})
    vectors, chunks = read(tmp_path)
    assert vectors[:, 1].tolist() == [0] * 400 + [1] * 400 + [2] * 400 and len(chunks) == 1200


def test_without_its_extra_the_command_names_it_in_one_line(notes, tmp_path, monkeypatch, capsys):
    model = save_teacher(tmp_path / "model")
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    assert embed(model, notes, "-o", tmp_path / "index") == 1
    assert capsys.readouterr().err.endswith('needs sentence-transformers: pip install "hf-ext[vectors]"\n')
