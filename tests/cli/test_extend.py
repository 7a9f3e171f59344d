import json
import signal

import pytest

import hf_ext
from hf_ext.refit.recipe import constants, learner
from tests.tiny_model import invented_text, save_tiny_model


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(constants, "SAMPLE_TOKENS", 512)
    (tmp_path / "corpus.txt").write_text(invented_text(), encoding="utf-8")
    return "extend", save_tiny_model(tmp_path / "model"), "corpus.txt", "--new-tokens", 20, "-o", "out"


def test_it_saves_a_model_and_prints_the_report(run, command, tmp_path):
    kept = invented_text(1)
    (tmp_path / "keep.txt").write_text(kept, encoding="utf-8")
    status, out, err = run(*command, "--minutes", 0, "--keep", "keep.txt")
    model, tokenizer = hf_ext.load("out")

    assert status == 0
    assert out.startswith("Added 20 tokens, from id 400.")
    assert "English bits per byte" in out
    assert "Choosing 20 tokens" in err
    assert len(tokenizer) == model.config.vocab_size == 420
    assert max(tokenizer.encode(kept)) < 400


def test_ctrl_c_saves_and_says_how_to_resume(run, command, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(learner.CausalLearner, "step", lambda *_: signal.raise_signal(signal.SIGINT))
        status, out, err = run(*command, "--steps", 4, "--json")
    assert (status, json.loads(out)["steps"], json.loads(out)["interrupted"]) == (130, 1, True)
    assert "--resume" in err

    status, out, _ = run(*command, "--steps", 4, "--json", "--resume")
    assert (status, json.loads(out)["steps"], json.loads(out)["interrupted"]) == (0, 4, False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--new-tokens", 9000], "the corpus gives only"),
        (["-o", "model"], "model"),
        (["absent.txt"], "absent.txt: no such file"),
        (["--minutes", 1, "--steps", 1], "not both"),
    ],
)
def test_bad_input_gets_one_line_and_no_folder(run, command, tmp_path, arguments, message):
    status, out, err = run(*command, *arguments)
    assert (status, out) == (1, "")
    assert err.splitlines()[-1].startswith("error: ")
    assert message in err.splitlines()[-1]
    assert not (tmp_path / "out").exists()


def test_it_reads_chats_and_skips_bad_rows(run, command, tmp_path):
    rows = [{"messages": [{"role": "user", "content": line}]} for line in invented_text().splitlines()]
    (tmp_path / "chats.jsonl").write_text("\n".join(map(json.dumps, [*rows, None])))
    run(*command, "--minutes", 0)
    err = run(*command[:2], "chats.jsonl", *command[3:-1], "other", "--minutes", 0, "--skip-bad-rows").err
    assert "skipped 1 bad row" in err
    assert hf_ext.load_tokenizer("other").merges == hf_ext.load_tokenizer("out").merges
