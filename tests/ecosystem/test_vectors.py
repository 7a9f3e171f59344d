"""The search example, and embedding on datatrove's executor."""

import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.readers import JsonlReader
from model2vec import StaticModel

from hf_ext.datatrove import EmbedChunks, merge_vectors
from tests.static_models import WORDS, save_model2vec, save_teacher

EXAMPLE = Path(__file__).parents[2] / "examples" / "search.py"


def test_the_example_finds_the_document(tmp_path, monkeypatch, capsys):
    (notes := tmp_path / "notes").mkdir()
    for name, words in (("pets", ["cat", "dog", "mat"]), ("ships", ["ship", "sails", "sea"])):
        paragraphs = (" ".join(np.random.default_rng(seed).choice(words, 20)) for seed in range(60))
        (notes / f"{name}.md").write_text("\n\n".join(paragraphs))
    teacher = save_teacher(tmp_path / "teacher")
    monkeypatch.setattr(sys, "argv", ["search.py", str(notes), "the ship sails", "--teacher", str(teacher)])
    runpy.run_path(str(EXAMPLE))
    printed = capsys.readouterr().out
    assert printed.count("ships.md") == 3 and "pets.md" not in printed


def test_the_tasks_of_datatrove_embed_every_document_once(tmp_path):
    (tmp_path / "corpus").mkdir()
    documents = {f"{part}-{word}": f"{word} sat on a mat. " * 9 for part in range(2) for word in WORDS}
    for part in "01":
        rows = (json.dumps({"id": id_, "text": text}) for id_, text in documents.items() if id_[0] == part)
        (tmp_path / "corpus" / f"{part}.jsonl").write_text("\n".join(rows))
    model, folder = save_model2vec(tmp_path / "model"), tmp_path / "vectors"
    pipeline = [JsonlReader(str(tmp_path / "corpus")), EmbedChunks(folder, model, max_tokens=32)]
    LocalPipelineExecutor(pipeline, 3, 1, str(tmp_path / "logs")).run()  # one task gets nothing

    manifest = merge_vectors(folder)
    chunks = list(map(json.loads, (folder / "chunks.jsonl").read_text("utf-8").splitlines()))
    assert manifest["chunks"] == len(chunks) == 2 * len(documents)
    assert all(documents[c["id"]][c["start"] : c["end"]] == c["text"] for c in chunks)
    expected = StaticModel.from_pretrained(model).encode([chunk["text"] for chunk in chunks])
    np.testing.assert_allclose(np.load(folder / "vectors.npy"), expected, atol=1e-5)

    other = folder / "00001-of-00003" / "vectors.json"
    other.write_text(other.read_text().replace('"max_tokens": 32', '"max_tokens": 64'))
    with pytest.raises(ValueError, match="differ in max_tokens"):
        merge_vectors(folder)
