import json
import tracemalloc

import datasets
import pandas
import pyarrow
import pytest
from pyarrow import parquet

from hf_ext.corpus.documents import read_documents, skip_bad_rows

CALL = {"type": "function", "function": {"name": "add", "arguments": "{}"}}
CHATS = [
    [{"role": "user", "content": "Olá"}, {"role": "assistant", "content": "Bom dia"}],
    [{"role": "assistant", "content": None, "tool_calls": [CALL]}, {"role": "tool", "content": "4"}],
]


@pytest.fixture(params=["jsonl", "parquet", "arrow", "Dataset"])
def corpus_of(request, tmp_path):
    def save(rows):
        path = tmp_path / f"a.{request.param}"
        if request.param == "jsonl":
            path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        elif request.param == "parquet":
            parquet.write_table(pyarrow.Table.from_pylist(rows), path, row_group_size=2)
        elif request.param == "arrow":
            datasets.Dataset.from_list(rows).save_to_disk(path)
        return datasets.Dataset.from_list(rows) if request.param == "Dataset" else path

    return save


def test_a_field_reaches_into_a_record(corpus_of):
    corpus = corpus_of([{"page": {"text": text, "notes": [{"by": text * 2}]}, "a.b": "c"} for text in "xyz"])
    assert list(read_documents(corpus, "page.text")) == ["x", "y", "z"]
    assert list(read_documents(corpus, "page.notes.0.by")) == ["xx", "yy", "zz"]
    assert list(read_documents(corpus, "a.b")) == ["c"] * 3
    for field in (None, "page", "page.body"):
        with pytest.raises((TypeError, ValueError), match=r"name one of .*'page\.text'"):
            list(read_documents(corpus, field))


def test_a_null_is_an_error_with_its_place_or_is_skipped_and_counted(corpus_of):
    pages = [{"text": "a"}, {"text": ""}, {"text": None}, None, {"text": "b"}]
    corpus = corpus_of([{"page": page} for page in pages])
    place = r'(line 3|row 3|document 2), field "page.text"'
    with pytest.raises(TypeError, match=f"{place}.*--skip-bad-rows"):
        list(read_documents(corpus, "page.text"))
    with pytest.warns(UserWarning, match=f"skipped 2 bad rows.*{place}"):
        assert list(read_documents(skip_bad_rows(corpus), "page.text")) == ["a", "", "b"]


def test_skipping_does_not_hide_a_wrong_field(corpus_of):
    with pytest.raises(ValueError, match='no "text" field'):
        list(read_documents(skip_bad_rows(corpus_of([{"id": "1", "body": "a"}] * 3))))


def test_every_kind_of_broken_line_can_be_skipped(tmp_path):
    lines = [b"[1]", b'{"text": "a"}', b'{"text": ', b'{"text": "\xff"}', b'{"text": "\\ud800"}', b"7", b"{}"]
    (tmp_path / "a.jsonl").write_bytes(b"\n".join([*lines, b'{"text": 7}', b'{"text": "b"}']))
    with pytest.warns(UserWarning, match="skipped 7 bad rows"):
        assert list(skip_bad_rows(tmp_path)) == ["a", "b"]


def test_texts_in_memory_can_be_skipped_too():
    with pytest.warns(UserWarning, match="skipped 2 bad rows. The first: document 1"):
        assert list(skip_bad_rows(["a", None, ["b", None]])) == ["a", "b"]


def test_a_parquet_string_that_is_not_utf8_is_one_bad_row(tmp_path):
    column = pyarrow.array([b"a", b"\xff", b"b"]).view(pyarrow.string())
    parquet.write_table(pyarrow.table({"text": column}), tmp_path / "a.parquet")
    with pytest.warns(UserWarning, match="skipped 1 bad row. .*row 2"):
        assert list(skip_bad_rows(tmp_path)) == ["a", "b"]


@pytest.mark.parametrize("kind", ["string", "category", "object"])
def test_each_string_type_of_pandas_is_text(tmp_path, kind):
    pandas.DataFrame({"text": ["NA", "0012"]}, dtype=kind).to_parquet(tmp_path / "a.parquet")
    assert list(read_documents(tmp_path)) == ["NA", "0012"]


def test_one_large_row_group_is_not_held_at_once(tmp_path):
    texts = [f"{number:1000}" for number in range(30_000)]
    parquet.write_table(pyarrow.table({"text": texts}), tmp_path / "a.parquet", compression="none")
    before = pyarrow.total_allocated_bytes()
    tracemalloc.start()
    try:
        held = max(pyarrow.total_allocated_bytes() - before for _ in read_documents(tmp_path))
        assert held + tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("column", "field"), [("messages", None), ("conversation", "conversation")])
def test_a_chat_gives_what_its_messages_say(corpus_of, column, field):
    corpus = corpus_of([{column: chat} for chat in CHATS])
    assert list(read_documents(corpus, field)) == ["Olá", "Bom dia", "4"]


def test_chats_come_as_lists_as_json_in_a_cell_and_with_parts(tmp_path):
    parts = [{"type": "text", "text": "Bom "}, {"type": "image"}, {"type": "text", "text": "dia"}]
    chat = [CHATS[0][0], {"role": "assistant", "content": parts}]
    pandas.DataFrame({"Messages": [json.dumps(chat)]}).to_csv(tmp_path / "a.csv")
    mixed = datasets.Dataset.from_list([{"messages": chat}], on_mixed_types="use_json")
    mixed.to_parquet(tmp_path / "a.parquet")
    for source in ([chat], tmp_path / "a.csv", tmp_path / "a.parquet"):
        assert list(read_documents(source)) == ["Olá", "Bom dia"]


def test_a_row_with_text_and_messages_gives_its_text_unless_asked(corpus_of):
    corpus = corpus_of([{"text": "a", "messages": CHATS[0]}, {"text": None, "messages": CHATS[0]}])
    assert list(read_documents(corpus)) == ["a", "Olá", "Bom dia"]
    assert list(read_documents(corpus, "messages")) == ["Olá", "Bom dia"] * 2


@pytest.mark.parametrize(
    ("messages", "message"),
    [
        (None, "expected a list of messages"),
        ([], "is empty"),
        ("Hi", "not a list of messages"),
        ([{"who": "human", "value": "Hi"}], r"got the fields \['who', 'value'\]"),
        ([{"role": "user"}], "message 0 has no content"),
        ([{"role": "user", "value": "Hi"}], "message 0 has no content"),
        ([{"role": "user", "content": 7}], "message 0: expected a str"),
    ],
)
def test_a_broken_chat_is_named(messages, message):
    with pytest.raises((TypeError, ValueError), match=f"document 0.*{message}"):
        list(read_documents([{"messages": messages}]))


@pytest.mark.parametrize(
    "row",
    [
        {"id": 1, "conversations": [{"from": "human", "value": "Olá"}, {"from": "gpt", "value": "Bom dia"}]},
        {"prompt": CHATS[0][:1], "completion": CHATS[0][1:]},
        {"prompt": "Olá", "completion": "Bom dia"},
    ],
)
def test_sharegpt_and_prompt_completion_rows_are_read(corpus_of, tmp_path, row):
    cells = {key: value if isinstance(value, str) else json.dumps(value) for key, value in row.items()}
    pandas.DataFrame([cells]).to_csv(tmp_path / "b.csv", index=False)
    for corpus in (corpus_of([row]), tmp_path / "b.csv"):
        assert list(read_documents(corpus)) == ["Olá", "Bom dia"]
