import json

import pytest

import hf_ext
from hf_ext.tokenizer.kinds import KINDS

CORPUS = b"the cat sat on the mat\n\nthe dog sat on the log\n"


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_trains_and_says_when_the_corpus_is_too_small(run, tmp_path, kind):
    status, out, err = run(
        "train", "-", "--kind", kind, "--vocab-size", 400, "-o", tmp_path, "--json", stdin=CORPUS
    )
    tok = hf_ext.load_tokenizer(tmp_path)
    assert (status, type(tok), json.loads(out)["vocab_size"]) == (0, KINDS[kind], len(tok))
    assert tok.decode(tok.encode("the cat"), skip_special_tokens=True) == "the cat"
    assert "warning: the corpus fills only" in err and "Reading" in err


def test_special_tokens_and_a_chat_template_are_saved(run, tmp_path):
    (tmp_path / "chat.jinja").write_text("<turn>{{ messages[0].content }}{{ eos_token }}")
    options = [
        "--special-token",
        "<turn>",
        "--eos-token",
        "<end>",
        "--chat-template",
        tmp_path / "chat.jinja",
    ]
    assert run("train", "-", "--vocab-size", 270, "-o", tmp_path / "out", *options, stdin=CORPUS).status == 0
    tok = hf_ext.load_tokenizer(tmp_path / "out")
    ids = tok.apply_chat_template([{"role": "user", "content": "the"}])["input_ids"]
    assert tok.convert_ids_to_tokens(ids) == ["<turn>", "the", "<end>"]


def test_a_folder_that_holds_other_work_is_kept(run, tmp_path):
    (tmp_path / "tokenizer.json").write_text("mine")
    status, _, err = run("train", "-", "--kind", "char", "-o", tmp_path, stdin=CORPUS)
    assert status == 1 and "already holds other work" in err
    assert (tmp_path / "tokenizer.json").read_text() == "mine"
    assert run("train", "-", "--kind", "char", "-o", tmp_path, "--overwrite", stdin=CORPUS).status == 0


@pytest.mark.parametrize(
    ("options", "stdin", "message"),
    [
        (["--vocab-size", 300], b"\n", "the corpus is empty"),
        (["--vocab-size", 100], CORPUS, "alone need 259"),
        (
            ["--vocab-size", 300, "--field", "body"],
            b'{"body": "a"}\n{',
            "standard input, line 2: not valid JSON",
        ),
        (["--vocab-size", 300, "--ngram", 2], CORPUS, "--ngram goes with --kind word"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(run, tmp_path, options, stdin, message):
    status, _, err = run("train", "-", "-o", tmp_path / "out", *options, stdin=stdin)
    assert status == 1 and message in err.splitlines()[-1]
    assert not (tmp_path / "out").exists()
