import csv
import io

import pytest

from hf_ext.corpus.documents import read_documents, skip_bad_rows

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TEXTS = [
    "Kahvi, text, ja tee",
    "\ufeffa",
    "NA",
    "0012",
    'Hän sanoi: "hei"; ja lähti',
    "yksi\n\nkaksi",
    "text",
]


def table(header=("url", "text"), **dialect):
    rows = [[text if name.strip().lower() == "text" else "x" for name in header] for text in TEXTS]
    csv.writer(file := io.StringIO(), lineterminator="\n", **dialect).writerows([header, *rows])
    return file.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, field=None, name="a.csv", wrap=lambda path: path):
        (tmp_path / name).write_bytes(content.encode())
        return list(read_documents(wrap(tmp_path / name), field))

    return read


SAVED = {
    "clean": table(),
    "semicolons": table(delimiter=";"),
    "tabs": table(delimiter="\t"),
    "all quoted": table(quoting=csv.QUOTE_ALL),
    "Windows": "\ufeff" + table(("text", "url")).replace("\n", "\r\n"),
    "old Mac": table().replace("\n", "\r"),
    "capitals and spaces": table(("URL", " Text ")),
    "title": "Reviews of 2024\n\n" + table(),
    "padded title": "Reviews;\n;\n" + table(delimiter=";"),
    "title that is the name": "Text\n" + table(),
    "title with a comma": "Reviews, 2024\n" + table(),
    "notes": "Exported by,me\nOn,Monday\n\n" + table(),
    "grouped header": "Source,,Body\n" + table(("id", "url", "text")),
    "sep line": "sep=;\n" + table(delimiter=";"),
    "empty rows": table().replace("x,NA", ",\n\n  \nx,NA") + ",\n,\n",
    "index of pandas": table(("", "text")),
    "one column": table(("text",)),
    "one column, saved with semicolons": table(("Text",), delimiter=";"),
    "one column under a title": "Reviews\n" + table(("text",)),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_spreadsheets_save_it_gives_the_same_documents(read, form):
    assert read(SAVED[form]) == TEXTS


def test_files_that_were_joined_do_not_give_their_headers(read):
    assert read(("\ufeff" + table()) * 2) == TEXTS * 2


def test_a_long_cell_is_whole(read):
    assert read(f'id,text\n1,"{(text := "word, " * 200_000)}"\n') == [text]


@pytest.mark.parametrize(("header", "start"), [("id\ttext\n", "1\t"), ("text\n", "")])
def test_a_tsv_without_quoting_keeps_its_quotes(read, header, start):
    texts = ['"Go," she said.', '"An open quote', 'a 5" disk', "plain"]
    assert read(header + "".join(f"{start}{text}\n" for text in texts), name="a.tsv") == texts


def test_a_stray_quote_in_a_csv_of_one_column_is_named_in_plain_words(read):
    with pytest.raises(ValueError, match=r"line 2: not valid CSV \(the end of the line expected after"):
        read('text\n"Go," she said.\n')


def test_the_field_names_another_column(read):
    assert read("Body;text\na;b\n", "body") == ["a"]
    with pytest.raises(ValueError, match=r"""no "title" field; name one of \['Body', 'text'\]"""):
        read("Body;text\na;b\n", "title")


@pytest.mark.parametrize(
    "content",
    [
        "kind,body\ntext,a\nimage,b\n",
        "kind, body\ntext, a\nimage, b\n",
        ",kind,body\n0,text,a\n1,image,b\n",
        "kind;body\nx;some, text, here\ny;b\n",
        'kind;body\nx;"a\nb, c\nd, e\nf, g"\n',
        'kind,body\nx,"a\ntext\nb"\n',
    ],
)
def test_without_the_column_it_is_refused_with_the_names_of_the_columns(read, content):
    with pytest.raises(ValueError, match=r"""no "text" field.*'kind', 'body'"""):
        read(content)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2,a, b", "the header has 2 cells, and this row 3"),
        ("torn off", "the header has 2 cells, and this row 1"),
        ('2,"never closed', "not valid CSV"),
        ("2,", 'its "text" cell is empty'),
    ],
)
def test_a_broken_row_is_named_and_takes_no_other_with_it(read, row, message):
    content = f'Title\nid,text\n1,"a\nb"\n{row}\n3,c\n4,"d"\n'
    with pytest.raises(ValueError, match=f"a.csv, line 5: {message}"):
        read(content)
    with pytest.warns(UserWarning, match="skipped 1 bad row. .*line 5"):
        assert read(content, wrap=skip_bad_rows) == ["a\nb", "c", "d"]


def test_two_columns_of_one_name_are_refused(read):
    with pytest.raises(ValueError, match='two columns are called "text"'):
        read("text,text\na,b\n")


@pytest.mark.parametrize("cells", [['"One', "two", 'three"'], ['"a'] * 4000, ['"a', *["b"] * 4000]])
def test_in_a_tsv_file_a_quote_that_runs_into_the_next_row_is_text(tmp_path, cells):
    (file := tmp_path / "a.tsv").write_text("id\ttext\n" + "".join(f"7\t{cell}\n" for cell in cells))
    assert list(read_documents(file)) == cells


def test_stray_quotes_are_not_read_again_without_end(tmp_path):
    (file := tmp_path / "a.csv").write_text("id,text\n" + '1,a","b\n' * 4000)
    with pytest.raises(ValueError, match="many rows open a quote"):
        list(skip_bad_rows(file))
