import bz2
import gzip
import io
import json
import lzma
import sys
import tarfile
from itertools import count, islice
from pathlib import Path

import datasets
import pandas
import pyarrow
import pytest
from pyarrow import feather, parquet

from hf_ext import ByteBPETokenizer
from hf_ext.corpus.documents import LONGEST_PARAGRAPH, read_documents, skip_bad_rows

DOCUMENTS = ["First line\n  second line", "שלום\u2028עולם", "ação: 中文"]
TEXT = "\n\n".join(DOCUMENTS) + "\n"
LINES = "".join(json.dumps({"text": text, "n": 1}, ensure_ascii=False) + "\n" for text in DOCUMENTS)


def windows(text):
    return text.replace("\n", "\r\n").encode("utf-8-sig")


def written(write, **options):
    write(pyarrow.table({"n": [1, 2, 3], "text": DOCUMENTS}), sink := io.BytesIO(), **options)
    return sink.getvalue()


def zstd(data):
    return pyarrow.compress(data, "zstd", asbytes=True)


def tar(data):
    with tarfile.open(fileobj=(sink := io.BytesIO()), mode="w:gz") as archive:
        (member := tarfile.TarInfo("a.txt")).size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return sink.getvalue()


TABLE = pandas.DataFrame({"url": "https://a.b", "text": DOCUMENTS})
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 12345\n"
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
    "joined.jsonl": b"".join(windows(line + "\n") for line in LINES.split("\n")),
    "a.txt.bz2": bz2.compress(TEXT.encode()),
    "a.jsonl.zst": zstd(LINES.encode()),
    "frames.jsonl.zst": zstd(LINES.encode()[:9]) + zstd(LINES.encode()[9:]),
    "a.csv": TABLE.to_csv().encode(),
    "a.tsv.gz": gzip.compress(windows(TABLE.to_csv(sep="\t", lineterminator="\n"))),
    "a.parquet": written(parquet.write_table),
    "groups.zstd.parquet": written(parquet.write_table, row_group_size=2, compression="zstd"),
    "a.feather": written(feather.write_feather, chunksize=2),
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


def test_pictures_among_notes_are_left_out_and_counted(tmp_path):
    (tmp_path / "a.md").write_text("![](Photo.PNG)")
    (tmp_path / "Photo.PNG").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0")
    (tmp_path / "logo.svg").write_text("<svg/>")
    with pytest.warns(UserWarning, match="left out 2 of its files, which hold no text, such as .*Photo.PNG"):
        assert list(read_documents(tmp_path)) == ["![](Photo.PNG)"]


def test_a_dataset_with_a_picture_is_still_read_without_its_card(tmp_path):
    (tmp_path / "README.md").write_text("A card")
    (tmp_path / "banner.png").write_bytes(b"\x89PNG")
    (tmp_path / "rows.jsonl").write_text('{"text": "a"}\n')
    with pytest.warns(UserWarning, match="banner.png"):
        assert list(read_documents(tmp_path)) == ["a"]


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
        (
            "a.jsonl",
            b'{"id": 1, "body": "a"}',
            r"""a\.jsonl, line 1: no "text" field; name one of \['id', 'body'\]""",
        ),
        ("a.jsonl", b'{"text": null}', r'a\.jsonl, line 1, field "text": expected a str, got NoneType'),
        ("a.jsonl", b'{"text": "\\ud800"}', r"a\.jsonl, line 1.*lone surrogate"),
        ("a.json", b'[{"text": "a"}, 7]', r"a\.json, item 2: expected an object"),
        ("a.json", b'\n[\n{"text": "a"}\n{}]', r"a\.json, line 4: not valid JSON"),
        ("a.jsonl", b'{"text": "a"}\n["b"]', r"a\.jsonl, line 2: expected an object"),
        ("a.jsonl", b'{"text": "a"}\n{"text": "\xe7"}', r"a\.jsonl, line 2: not UTF-8"),
        ("a.jsonl", b'["a"]\n["b"]', r"a\.jsonl, line 1: expected an object"),
        ("a.csv", b'text\n"a\n\xe7"', r"a\.csv, line 3: not UTF-8"),
        ("a.jsonl.zst", zstd(LINES.encode())[:-5], r"a\.jsonl\.zst: cannot be read"),
        ("a.txt.bz2", bz2.compress(TEXT.encode())[:-5], r"a\.txt\.bz2: cannot be read"),
        ("a.parquet", FILES["a.parquet"][:-5], r"a\.parquet: cannot be read"),
        ("a.feather", FILES["a.feather"][:-5], r"a\.feather: cannot be read"),
        ("a.tar.gz", tar(TEXT.encode() * 999), r"a\.tar\.gz.*not a text corpus; unpack it"),
        *((f"a.{ending}", b"{\\rtf1 a}", "save it as UTF-8 text") for ending in ("pdf", "rtf", "DOCX")),
        ("a.xlsx", b"PK", "save it as CSV"),
        ("a.csv", "id,text\n1,ação".encode("cp1252"), r"line 2: not UTF-8 .*save the file as UTF-8$"),
        ("a.csv", b"It was late.\nWe left.", "it has no header"),
        ("a.csv", b"id,text\n" + b'1,a","b\n' * 4000, "line 2: not valid CSV"),
        ("a.txt", "Привет, как дела\n".encode("utf-16-le"), "NUL bytes.*not a text corpus.*UTF-16"),
        ("a.csv", "text\na\n".encode("utf-16-be"), "NUL bytes.*not a text corpus.*UTF-16"),
        ("no-ending", FILES["a.parquet"], "not a text corpus.*ending"),
        *((name, POINTER, "Git LFS pointer") for name in ("a.txt", "a.parquet", "a.jsonl.zst", "a.csv")),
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


def test_a_data_frame_is_not_read_as_the_names_of_its_columns():
    with pytest.raises(TypeError, match="one column"):
        read_documents(TABLE)
    assert list(read_documents(TABLE["text"])) == DOCUMENTS


@pytest.mark.parametrize(
    "content", ['{"email": "a@b.c", "body": "a"}\n' * 2, '[{"email": "a@b.c", "body": "a"}]']
)
def test_json_under_another_name_needs_a_field(monkeypatch, tmp_path, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    (file := tmp_path / "a.txt").write_text(content)
    for source in ("-", file):
        with pytest.raises(ValueError, match=r"name one of \['email', 'body'\] as the field"):
            list(read_documents(source))
    assert set(read_documents(file, "body")) == {"a"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", b'["One, two", "three"]'),
        ("a.jsonl", b'"One, two"\n"three"'),
        ("a.jsonl", b'{"body": "One, two"}\n{"body": "three"}'),
        ("a.csv", b'review\r\n"One, two"\r\nthree\r\n'),
        ("a.jsonl.gzip", gzip.compress(b'{"text": "One, two"}\n{"text": "three"}', mtime=0)),
    ],
)
def test_rows_that_hold_only_a_text_need_no_field(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert list(read_documents(tmp_path / name)) == ["One, two", "three"]


@pytest.mark.parametrize("codec", ["gzip", "snappy", "zstd"])
def test_a_parquet_file_may_be_named_for_its_codec(tmp_path, codec):
    from pyarrow import parquet, table

    texts = [str(number) for number in range(999)]
    parquet.write_table(table({"body": texts}), file := tmp_path / f"x.parquet.{codec}", compression=codec)
    assert list(read_documents(file)) == texts


def test_a_stray_nul_is_text(tmp_path):
    (tmp_path / "a.txt").write_text("a\0b")
    assert list(read_documents(tmp_path)) == ["a\0b"]


def test_a_field_that_no_file_has_a_use_for_is_reported(tmp_path):
    (tmp_path / "a.txt").write_text("a")
    with pytest.warns(UserWarning, match='"body" is not used'):
        assert list(read_documents(tmp_path, "body")) == ["a"]


def test_progress_ends_at_the_size_of_all_files(tmp_path):
    for name, content in FILES.items():
        (tmp_path / name).write_bytes(content)
    progress = []
    assert list(read_documents(tmp_path, on_read=lambda *now: progress.append(now))) == DOCUMENTS * len(FILES)
    assert progress == sorted(progress)
    assert progress[-1] == (sum(map(len, FILES.values())),) * 2


def test_a_file_that_cannot_be_read_is_not_a_row_to_skip(tmp_path):
    (tmp_path / "a.jsonl.gz").write_bytes(FILES["a.json.gz"][:-5])
    with pytest.raises(OSError, match="cannot be read"):
        list(read_documents(skip_bad_rows(tmp_path)))


def test_parquet_without_pyarrow_names_the_extra_before_anything_is_read(tmp_path, monkeypatch):
    (tmp_path / "a.parquet").write_bytes(FILES["a.parquet"])
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(OSError, match=r"hf-ext\[parquet\]"):
        read_documents(tmp_path)
