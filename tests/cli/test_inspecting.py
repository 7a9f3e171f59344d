"""explain, stats, similar, map and check, as commands."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file

import hf_ext

CHAT = '[{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello!"}]'


@pytest.fixture
def model(tmp_path):
    """One token a character, with a random table."""
    folder = tmp_path / "model"
    hf_ext.CharTokenizer().save_pretrained(folder)
    table = np.random.default_rng(0).normal(size=(103, 8)).astype(np.float32)
    table[14] = 2 * table[13]  # b and a
    save_file({"wte.weight": table}, folder / "model.safetensors")
    return folder


def test_explain_prints_the_story_and_writes_a_page(run, folder_of, tmp_path):
    status, out, _ = run("explain", folder_of("smollm2"), " Wikipedia", "--html", tmp_path / "page.html")
    assert status == 0
    assert re.search(r"10727 +ĠWikipedia +20 57 69", out)
    assert "ĠW + ikipedia" in out
    assert "└── edia" in out
    assert "ĠWikipedia" in (tmp_path / "page.html").read_text()


def test_explain_reads_a_text_or_a_chat_from_standard_input(run, folder_of):
    folder = folder_of("smollm2")
    assert json.loads(run("explain", folder, "--json", stdin=b"row  7").out)["ids"] == [720, 256, 39]
    tokens = json.loads(run("explain", folder, "--chat", "--json", stdin=CHAT.encode()).out)["tokens"]
    assert [token["token"] for token in tokens if token["assistant"]] == ["Hello", "!", "<|im_end|>"]


def test_explain_imports_neither_transformers_nor_torch(folder_of):
    command = [sys.executable, "-X", "importtime", "-m", "hf_ext", "explain", folder_of("smollm2"), "Hi"]
    imported = set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())
    assert "tokenizers" in imported
    assert not imported & {"transformers", "torch"}


@pytest.mark.parametrize("terminal", [False, True])
def test_escape_codes_and_rich_markup_stay_text(run, folder_of, monkeypatch, terminal):
    for name, value in {
        "TTY_COMPATIBLE": str(int(terminal)),
        "TERM": "xterm-256color",
        "NO_COLOR": "",
    }.items():
        monkeypatch.setenv(name, value)
    out = run("explain", folder_of("smollm2"), "[bold]a[/red] :smile: \x1b]0;x\x07\x1b[2J\x9b\u202e\r").out
    plain, colours = re.subn(r"\x1b\[[0-9;]*m", "", out)
    assert bool(colours) == terminal
    assert r"[bold]a[/red] :smile: \x1b]0;x\x07\x1b[2J\x9b\u202e\r" in plain
    assert not set(plain) & set("\x1b\x07\x9b\u202e\r")


def test_stats_takes_several_models_and_several_texts(run, model, folder_of, tmp_path):
    first, second, page = tmp_path / "[red]a.txt", tmp_path / "b.txt", tmp_path / "stats.html"
    first.write_text("the cat")
    second.write_text("the\nthe\nthe")
    arguments = (model, folder_of("smollm2"), "--text", first, second, "-", "--unit", "line")
    rows = json.loads(run("stats", *arguments, "--json", "--html", page, stdin=b"a").out)["rows"]
    assert [row["tokens"] for row in rows] == [7, 2, 9, 3, 1, 1]
    assert "bytes per token" in page.read_text()
    out = run("stats", f"--text={first}", "--unit", "file", model).out
    assert re.search(r"tokens per word +3\.50", out)
    assert "[red]a.txt" in out.replace("\n", "")


def test_similar_prints_a_table_or_json(run, model):
    assert re.search(r"1\.000 +14 +b\n", run("similar", model, "a").out)
    assert len(json.loads(run("similar", model, "a", "-n", 3, "--json").out)["neighbours"]) == 3


def test_map_writes_a_page(run, model, tmp_path):
    status, out, _ = run("map", model, "-o", tmp_path / "map.html", "--max-tokens", 50, "--json")
    tokens = json.loads(out)["tokens"]
    assert (status, len(tokens), tokens[13]["text"], tokens[13]["neighbours"][0]) == (0, 50, "a", 14)
    assert "the first 50 of 103 tokens" in (tmp_path / "map.html").read_text()


def test_the_exit_status_of_check_tells_errors_from_warnings(run, model):
    command = ("check", model, "--skip", "auto-tokenizer")
    assert run(*command, "--strict").status == 0
    tokenizer = hf_ext.load_tokenizer(model, pad_token="<eos>")
    tokenizer.save_pretrained(model)
    status, out, _ = run(*command)
    assert (status, run(*command, "--strict").status) == (0, 3)
    assert re.search(r"warning pad-is-eos\n +problem .*example .*remedy ", out, re.DOTALL)
    tokenizer.add_tokens(["<new>"])
    tokenizer.save_pretrained(model)
    status, out, _ = run(*command, "--strict", "--json")
    assert (status, json.loads(out)["findings"][0]["check"]) == (1, "table-size")


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["explain", "model", ""], "empty"),
        (["explain", "model", "a" * 5001], "too long to draw"),
        (["explain", "model", "--chat", "Hi"], "not JSON"),
        (["explain", "model", "--chat", "7"], "list of messages"),
        (["explain", "model", "a", "--html", "absent/page.html"], "no folder"),
        (["explain", "./absent", "a"], "no such file or folder"),
        (["stats", "model", "--text", "absent.txt"], "no such file or folder"),
        (["similar", "bare", "a"], "safetensors"),
        (["map", "bare", "-o", "map.html"], "safetensors"),
        (["map", "model", "-o", "model"], "this is a folder"),
        (["check", "./absent"], "no such file or folder"),
    ],
)
def test_bad_input_gets_one_line_and_spoils_no_page(run, model, monkeypatch, arguments, reason):
    monkeypatch.chdir(model.parent)
    hf_ext.CharTokenizer().save_pretrained("bare")
    (model.parent / "map.html").write_text(old := "<!doctype html><style>body > .hf-ext {}</style>")
    status, out, err = run(*arguments)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert reason in err
    assert (model.parent / "map.html").read_text() == old


def test_a_revision_of_a_folder_is_not_ignored_in_silence(model):
    with pytest.warns(UserWarning, match="applies to Hub names only"):
        hf_ext.explain(model, "a", revision="v1")


def test_a_terminal_gets_a_legend_and_a_pipe_does_not(run, folder_of, monkeypatch):
    command = ("explain", folder_of("smollm2"), "--chat", CHAT)
    assert "underlined" not in run(*command).out
    for name, value in {"TTY_COMPATIBLE": "1", "TERM": "xterm-256color", "NO_COLOR": ""}.items():
        monkeypatch.setenv(name, value)
    out = run(*command).out
    assert re.findall(r"\x1b\[(?:1;)?4;[0-9;]*m([^\x1b]+)", out) == ["Hello", "!", "<|im_end|>", "abc"]
    assert "underlined: in the assistant (loss) mask" in out


def test_a_page_replaces_only_an_earlier_page(run, model, tmp_path):
    (corpus := tmp_path / "a.txt").write_text("Some text.")
    (notes := tmp_path / "notes.html").write_text("<p>Mine</p>")
    for command in (
        ("stats", model, "--text", corpus, "--html"),
        ("explain", model, "a", "--html"),
        ("map", model, "-o"),
    ):
        assert [run(*command, file).status for file in (corpus, notes)] == [1, 1]
    assert (corpus.read_text(), notes.read_text()) == ("Some text.", "<p>Mine</p>")
    page = tmp_path / "page.html"
    assert [run("explain", model, "a", "--html", page).status for _ in range(2)] == [0, 0]
    assert "also an input" in run("stats", model, "--text", page, "--html", page).err
