import json
import random

import pytest

import hf_ext
from hf_ext.chunking import corpora
from hf_ext.corpus import files
from tests.documents import document
from tests.families import our_tokenizer


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    tokenizer = our_tokenizer("byte-level")
    tokenizer.model_max_length = 40
    tokenizer.save_pretrained(folder := tmp_path_factory.mktemp("model"))
    return folder


def records(outcome):
    assert outcome.status == 0, outcome.err
    return [json.loads(line) for line in outcome.out.splitlines()]


def test_a_text_file_is_one_document_and_its_lines_are_the_functions_chunks(run, model, tmp_path):
    (path := tmp_path / "a.md").write_text(document(random.Random(0), 9) + "a\u2028b\x9b", "utf-8-sig")
    outcome = run("chunk", model, path, path, "--overlap", 5, "--prefix", "q: ")
    chunks = hf_ext.chunk(model, path.read_text("utf-8-sig"), 40, overlap=5, prefix="q: ")
    assert records(outcome) == [{"file": str(path), "row": 0} | chunk._asdict() for chunk in chunks] * 2
    assert f"Wrote {2 * len(chunks)} chunks of at most 40 tokens" in outcome.err
    assert "שלום" in outcome.out and "\x9b" not in outcome.out


def test_rows_keep_their_numbers_past_empty_and_skipped_ones(run, model, tmp_path):
    import pyarrow.parquet

    texts = ["ab", "", None, "cd"]
    (tmp_path / "a.jsonl").write_text("\n\n".join(json.dumps({"body": text}) for text in texts))
    (tmp_path / "b.csv").write_text("id,body\n1,ab\n2, \n3,\n4,cd\n")
    pyarrow.parquet.write_table(pyarrow.table({"body": texts}), tmp_path / "c.parquet", row_group_size=2)
    found = records(run("chunk", model, tmp_path, "--field", "body", "--skip-bad-rows"))
    assert [(record["file"], record["row"], record["text"]) for record in found] == [
        (str(tmp_path / name), row, text)
        for name in ("a.jsonl", "b.csv", "c.parquet")
        for row, text in ((0, "ab"), (3, "cd"))
    ]
    refused = run("chunk", model, tmp_path, "--field", "body")
    assert refused.status == 1 and "a.jsonl, line 5" in refused.err


def test_a_chat_is_one_document_and_stdin_is_a_file(run, model):
    chat = {"messages": [{"role": "user", "content": "ab"}, {"role": "assistant", "content": "cd"}]}
    (record,) = records(run("chunk", model, "-", "--field", "messages", stdin=json.dumps(chat).encode()))
    assert (record["file"], record["text"]) == ("standard input", "ab\n\ncd")
    assert records(run("chunk", model, "-")) == []


@pytest.mark.parametrize("overlap", [0, 8])
def test_a_long_text_file_streams_in_windows_and_loses_nothing(run, model, tmp_path, monkeypatch, overlap):
    monkeypatch.setattr(files, "_BLOCK", 100)
    monkeypatch.setattr(corpora, "WINDOW", 700)
    (path := tmp_path / "a.txt").write_text(document(random.Random(1), 30) + " " * 3000 + "x" * 2000, "utf-8")
    text, end = path.read_text("utf-8"), 0
    for record in records(run("chunk", model, path, "--overlap", overlap)):
        assert record["text"] == text[record["start"] : record["end"]] and record["tokens"] <= 40
        assert not text[end : record["start"]].strip() and (overlap or record["start"] >= end)
        end = record["end"]
    assert end == len(text)


def test_a_bad_limit_is_one_line(run, model):
    outcome = run("chunk", model, "-", "--overlap", 38)
    assert (outcome.status, outcome.out) == (1, "")
    assert outcome.err.startswith("error: overlap is 38, but must be below 38")
