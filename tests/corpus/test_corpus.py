import gzip
import io
import json
import lzma
import sys
from itertools import count, islice
from pathlib import Path

import datasets
import pytest

from hf_ext import ByteBPETokenizer
from hf_ext.corpus.documents import LONGEST_PARAGRAPH, read_documents

DOCUMENTS = ["First line\n  second line", "שלום\u2028עולם", "ação: 中文"]
TEXT = "\n\n".join(DOCUMENTS) + "\n"
LINES = "".join(json.dumps({"text": text, "n": 1}, ensure_ascii=False) + "\n" for text in DOCUMENTS)


def windows(text):
    return text.replace("\n", "\r\n").encode("utf-8-sig")


FILES = {
    "a.txt": TEXT.encode(),
    "no-ending": TEXT.rstrip().encode(),
    "windows.txt": windows(TEXT),
    "spaced.txt": ("\n" + TEXT.replace("\n\n", "\n\n\n") + "\n\n").encode(),
    "spaces.txt": (" \n" + TEXT.replace("\n\n", "\n \t\n  \n") + "  \n").encode(),
    "array.json": windows("\n" + json.dumps([{"text": text} for text in DOCUMENTS], indent=2)),
    "a.txt.gz": gzip.compress(TEXT.encode()),
    "a.txt.xz": lzma.compress(windows(TEXT)),
    "a.jsonl": LINES.encode(),
    "WINDOWS.JSONL": windows(LINES + "\n"),
    "a.json.gz": gzip.compress(LINES.encode()),
}


@pytest.mark.parametrize("name", FILES)
def test_every_form_of_file_gives_the_same_documents_and_vocabulary(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    for source in (
        tmp_path / name,
        str(tmp_path / name),
        [str(tmp_path / name)],
        tmp_path,
        tmp_path.glob("*"),
    ):
        assert list(read_documents(source)) == DOCUMENTS
    assert ByteBPETokenizer.train(tmp_path, 280).merges == ByteBPETokenizer.train(DOCUMENTS, 280).merges


def test_texts_come_from_iterables_batches_and_datasets():
    dataset = datasets.Dataset.from_dict({"body": DOCUMENTS})
    assert list(read_documents(dataset, "body")) == DOCUMENTS
    for source in (DOCUMENTS, iter(DOCUMENTS), dataset["body"], iter([DOCUMENTS[:2], DOCUMENTS[2:]])):
        assert list(read_documents(source)) == DOCUMENTS


@pytest.mark.parametrize(("content", "field"), [(TEXT, None), (LINES, "text")])
def test_a_dash_is_standard_input(monkeypatch, content, field):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(windows(content))))
    assert list(read_documents("-", field)) == DOCUMENTS


def test_a_folder_is_read_in_order_without_hidden_files(tmp_path):
    for name in ("b.txt", "a/z.txt", ".git/config", ".DS_Store"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    assert list(read_documents(tmp_path)) == ["a/z.txt", "b.txt"]


def test_the_unit_decides_where_a_text_file_is_cut(tmp_path):
    (tmp_path / "a.txt").write_text("a\nb\n \nc\n")
    assert list(read_documents(tmp_path, unit="line")) == ["a", "b", "c"]
    assert list(read_documents(tmp_path, unit="file")) == ["a\nb\n \nc\n"]
    with pytest.raises(ValueError, match="unit is 'word'"):
        read_documents(tmp_path, unit="word")


def test_an_endless_corpus_streams():
    assert list(islice(read_documents(map(str, count())), 2)) == ["0", "1"]


@pytest.mark.parametrize("unit", ["one line\n", "word ", "字"])
def test_a_file_with_no_blank_line_comes_in_bounded_pieces(tmp_path, unit):
    text = unit * (3 * LONGEST_PARAGRAPH // len(unit))
    (tmp_path / "a.txt").write_text(text, "utf-8")
    progress = []
    pieces = list(read_documents(tmp_path, on_read=lambda *now: progress.append(now)))
    assert max(map(len, pieces)) < 2 * LONGEST_PARAGRAPH
    assert ("\n" if "\n" in unit else "").join(pieces) == text.rstrip("\n")
    assert progress[-1] == (len(text.encode()),) * 2


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "ok\nação".encode("latin-1"), r"a\.txt, line 2: not UTF-8 text \(byte 0xe7\)"),
        ("a.txt", "text".encode("utf-16"), r"a\.txt, line 1: not UTF-8"),
        ("a.txt", b"ok\n" * 200_000 + b"\xff", r"a\.txt, line 200001: not UTF-8"),
        ("a.jsonl", b'{"text": "a"}\n\n{"text": \n', r"a\.jsonl, line 3: not valid JSON"),
        ("a.jsonl", b'{"body": "a"}', r"""a\.jsonl, line 1: no "text" field; name one of \['body'\]"""),
        ("a.jsonl", b'{"text": null}', r'a\.jsonl, line 1, field "text": expected a str, got NoneType'),
        ("a.jsonl", b'{"text": "\\ud800"}', r"a\.jsonl, line 1.*lone surrogate"),
        ("a.json", b'[{"text": "a"}, 7]', r"a\.json, item 2: expected an object"),
        ("a.json", b'\n[\n{"text": "a"}\n{}]', r"a\.json, line 4: not valid JSON"),
        ("a.jsonl", b'{"text": "a"}\n["b"]', r"a\.jsonl, line 2: expected an object"),
        ("a.txt.gz", b"plain text", r"a\.txt\.gz: cannot be read"),
        ("a.txt.xz", lzma.compress(b"text" * 99)[:-20], r"a\.txt\.xz: cannot be read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_line(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises((OSError, TypeError, ValueError), match=message):
        list(read_documents(tmp_path / name))


def test_a_misspelled_file_is_never_taken_for_a_text(tmp_path):
    (tmp_path / "a.txt").write_text("a")
    for source in ("corpus", ["corpus.txt"], [Path("corpus")], [str(tmp_path / "a.txt"), "corpus"]):
        with pytest.raises(FileNotFoundError, match="corpus"):
            read_documents(source)


def test_a_text_that_mentions_a_file_is_a_text():
    assert list(read_documents(["see notes.txt", "notes.txt"])) == ["see notes.txt", "notes.txt"]


def test_a_dict_of_datasets_asks_for_a_split():
    with pytest.raises(TypeError, match=r'dataset\["train"\]'):
        read_documents(datasets.DatasetDict(train=datasets.Dataset.from_dict({"text": ["a"]})))
