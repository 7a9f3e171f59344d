"""A repository that has no tokenizer.json, and `--revision` on `decode` and `check`."""

import json

import pytest

import hf_ext
from hf_ext.cli import main
from hf_ext.reports.check.work import CHECKS

SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


def repository(word, cls="BertTokenizer"):
    config = json.dumps({"tokenizer_class": cls})
    return {"vocab.txt": "\n".join([*SPECIAL, word]).encode(), "tokenizer_config.json": config.encode()}


def test_vocab_txt_comes_from_the_revision_and_then_from_the_cache(hub, go_offline):
    old = hub.commit("me/bert", repository("old") | {"model.safetensors": b"weights"})
    hub.commit("me/bert", repository("new"))

    def words():
        return [hf_ext.load_tokenizer("me/bert", revision=at).decode([5]) for at in (old, None)]

    assert words() == ["old", "new"]
    assert not [path for _, path in hub.requests if path.endswith(".safetensors")]
    go_offline()
    assert words() == ["old", "new"]


def test_decode_follows_the_revision(hub, capsys):
    old = hub.commit("me/bert", repository("old"))
    hub.commit("me/bert", repository("new"))
    assert command(capsys, "decode", "me/bert", "5", "--revision", old) == "old"


def test_check_holds_the_revision_against_stock_at_that_revision(hub, capsys):
    hub.commit("me/bert", repository("hello"), branch="next")
    hub.commit("me/bert", repository("world", "Own"))
    skipped = [f"--skip={name}" for name in CHECKS.keys() - {"auto-tokenizer", "stock-class"}]
    report = json.loads(command(capsys, "check", "me/bert", "--revision", "next", "--json", *skipped))
    assert report["passed"] == ["auto-tokenizer", "stock-class"]


def command(capsys, *arguments):
    with pytest.raises(SystemExit, match="0"):
        main(list(arguments))
    return capsys.readouterr().out
