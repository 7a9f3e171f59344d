"""Building the data folder, without the network."""

import lzma

from tools.data import build, corpus


def test_a_corpus_has_distinct_paragraphs_and_stops_at_its_size():
    texts = ["one\r\n\r\ntw\x04o\n \n  three\n", "one\n\nfour", "never read"]
    documents = corpus(iter(texts), 20e-6).decode().removesuffix("\n").split("\n\n")
    assert sorted(documents) == ["  three", "four", "one", "two"]


def test_parts_that_exist_are_kept_and_a_failure_stops_no_other(tmp_path):
    def unreachable():
        raise OSError("no route")

    (tmp_path / "mine.txt").write_text("mine")
    parts = {"mine.txt": lambda: b"theirs", "far": unreachable, "a/b": lambda: {"c.xz": b"text"}}
    assert build(tmp_path, parts) == ["far"]
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a", "b", "c.xz", "mine.txt"]
    assert (tmp_path / "mine.txt").read_text() == "mine"
    assert lzma.decompress((tmp_path / "a/b/c.xz").read_bytes()) == b"text"
