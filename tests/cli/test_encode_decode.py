import json
import os
import subprocess
import sys

import numpy as np
import pytest

import hf_ext
from hf_ext.tokenizer.kinds import KINDS

TEXT = "row  7\n\nשלום [bold]\x1b[31m\n"


@pytest.fixture
def model(folder_of):
    return folder_of("smollm2")


def test_encode_prints_the_files_ids(run, model):
    assert run("encode", model, stdin=b"row  7") == (0, "720 256 39\n", "")
    assert run("encode", model, "--text", "row  7", "--tokens").out == "row  ĠĠ   7\n720  256  39\n"
    assert json.loads(run("encode", model, "--text", "row  7", "--json").out) == {"ids": [720, 256, 39]}


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_decode_gives_back_what_encode_read(run, model, tmp_path, flags):
    (tmp_path / "a.txt").write_bytes(TEXT.replace("\n", "\r\n").encode("utf-8-sig"))
    ids = run("encode", model, tmp_path / "a.txt", *flags).out
    assert run("decode", model, stdin=ids.encode()) == (0, TEXT, "")


def test_decode_takes_arguments_and_lists(run, model):
    assert run("decode", model, 720, 256, 39).out == run("decode", model, "[720,", "256, 39]").out == "row  7"
    assert run("decode", model, -100, 720).out == "row"
    assert json.loads(run("decode", model, 1, 720, "--skip-special-tokens", "--json").out) == {"text": "row"}


def test_text_that_has_no_token_is_a_bad_row(run, model):
    status, out, err = run("encode", model, stdin=b"!\x04!")
    assert (status, out) == (1, "") and "0x04" in err and "--missing-bytes ignore" in err
    assert run("encode", model, "--missing-bytes", "ignore", stdin=b"!\x04!") == (0, "10095\n", "")
    for form, rows in (
        ("--unit=line", b"a\n!\x04!\nb"),
        ("--field=t", b'{"t":"a"}\n{"t":"\\u0004"}\n{"t":"b"}'),
    ):
        status, out, err = run("encode", model, form, "--skip-bad-rows", stdin=rows)
        assert (status, out) == (0, "81\n82\n") and "skipped 1 bad row" in err


def test_encode_writes_shards_and_overwrites_nothing(run, model, tmp_path):
    arguments = ("encode", model, "-o", tmp_path / "out", "--append-eos", "--json")
    manifest = json.loads(run(*arguments, stdin=b"row  7\n\nrow\n").out)
    assert manifest == json.loads((tmp_path / "out" / "shards.json").read_text())
    assert "already holds other work" in run(*arguments, stdin=b"other").err
    assert np.load(tmp_path / "out" / "00000.ids.npy", mmap_mode="r").tolist() == [720, 256, 39, 2, 720, 2]
    assert np.load(tmp_path / "out" / "00000.bounds.npy").tolist() == [0, 4, 6]


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        (["encode", "./no/such/model"], b"", "no such file or folder"),
        (["encode", "MODEL", "absent.txt"], b"", "absent.txt: no such file"),
        (["encode", "MODEL"], b"\xe9", "standard input, line 1: not UTF-8"),
        (["encode", "MODEL", "--missing-bytes", "raise"], b"\x04", "0x04"),
        (["decode", "MODEL", "49152"], b"", "id 49152 is not in the vocabulary"),
        (["decode", "MODEL"], b"1\n2 cat", "line 2, position 1: an id is an integer, got 'cat'"),
    ],
)
def test_bad_input_is_one_line_and_a_failing_status(run, model, arguments, stdin, message):
    status, _, err = run(*[model if argument == "MODEL" else argument for argument in arguments], stdin=stdin)
    assert status == 1
    assert err.startswith("error: ") and message in err and err.count("\n") == 1


def test_eos_is_not_appended_twice(run, tmp_path):
    hf_ext.CharTokenizer().save_pretrained(tmp_path)
    assert run("encode", tmp_path, "--append-eos", stdin=b"a").out == "1 13 2\n"
    assert run("encode", tmp_path, "--append-eos", "--no-special-tokens", stdin=b"a").out == "13 2\n"


@pytest.fixture(params=KINDS)
def trained(request, tmp_path):
    tokenizer = KINDS[request.param].train(["a <e os> eos b <p ad> pad"] * 3, 300, show_progress=False)
    tokenizer.save_pretrained(tmp_path / "model")
    return tokenizer, ("encode", tmp_path / "model", "-o", tmp_path / "out", "--append-eos")


@pytest.mark.filterwarnings("ignore:the corpus fills only")
class TestATextThatSpellsASpecialToken:
    def test_a_flag_makes_it_the_token(self, run, trained, tmp_path):
        run(*trained[1], "--no-split-special-tokens", stdin=b"a <eos> b")
        assert np.load(tmp_path / "out" / "00000.ids.npy").tolist().count(trained[0].eos_token_id) == 2

    def test_in_shards_it_stays_text(self, run, trained, tmp_path):
        tokenizer, command = trained
        assert "warning" not in run(*command, stdin=b"a <eos> <pad> b").err
        first, *inner, last = np.load(tmp_path / "out" / "00000.ids.npy").tolist()
        assert (first, last) == (tokenizer.bos_token_id, tokenizer.eos_token_id)
        assert tokenizer.decode(inner, skip_special_tokens=True).replace(" ", "") == "a<eos><pad>b"


@pytest.mark.parametrize("name", ["gpt2", "t5", "bert", "mistral-v1", "clip"])
def test_no_published_tokenizer_finds_a_special_token_in_text_that_is_to_stay_text(run, folder_of, name):
    tokenizer = hf_ext.load_tokenizer(folder_of(name))
    special = {id_: token.content for id_, token in tokenizer.added_tokens_decoder.items() if token.special}
    special.pop(tokenizer.unk_token_id if name in ("t5", "bert") else None, None)
    command = ("encode", folder_of(name), "--no-special-tokens", "--text", " a".join(special.values()))
    assert special.keys() <= set(map(int, run(*command).out.split()))
    assert special.keys().isdisjoint(map(int, run(*command, "--split-special-tokens").out.split()))


@pytest.mark.parametrize(
    ("stdin", "shard_tokens", "room"),
    [(b"a" * 5000, 9999, 10_100), (b"a\n\n" * 40, 1, 1000)],
    ids=["in the last bytes of a shard", "in the manifest"],
)
def test_a_full_disk_is_an_error_and_leaves_nothing(run, tmp_path, stdin, shard_tokens, room):
    resource = pytest.importorskip("resource")
    hf_ext.CharTokenizer().save_pretrained(tmp_path)
    command = ("encode", tmp_path, "-o", tmp_path / "out", "--shard-tokens", shard_tokens)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        status, _, err = run(*command, stdin=stdin)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 1 and "File too large" in err and str(tmp_path / "out") in err
    assert not list((tmp_path / "out").iterdir())
    assert run(*command, stdin=stdin).status == 0


def test_a_flag_that_has_no_use_is_reported(run, model, tmp_path):
    assert "--tokens is not used" in run("encode", model, "--text", "a", "--tokens", "-o", tmp_path).err
    assert "--shard-tokens is not used" in run("encode", model, "--text", "a", "--shard-tokens", 5).err


@pytest.mark.parametrize(
    ("flags", "text"),
    [((), "one two<|endoftext|>three four<|endoftext|>"), (("--no-append-eos",), "one twothree four")],
)
def test_documents_in_shards_are_parted(run, folder_of, pair_of, tmp_path, flags, text):
    run("encode", folder_of("gpt2"), "-o", tmp_path, *flags, stdin=b"one two\n\nthree four")
    assert pair_of("gpt2")[0].decode(np.load(tmp_path / "00000.ids.npy")) == text


def test_shards_need_an_eos_unless_the_tokenizer_parts_documents(run, folder_of, tmp_path):
    assert run("encode", folder_of("bert"), "-o", tmp_path / "bert", stdin=b"a\n\nb").status == 0
    assert np.load(tmp_path / "bert" / "00000.ids.npy").tolist() == [101, 1037, 102, 101, 1038, 102]
    hf_ext.load_tokenizer(folder_of("gpt2"), eos_token=None).save_pretrained(tmp_path / "bare")
    assert "--no-append-eos" in run("encode", tmp_path / "bare", "-o", tmp_path / "out", stdin=b"a").err


def test_control_tokens_that_are_not_special_stay_text_in_shards(run, folder_of, pair_of, tmp_path):
    tokenizer, text = pair_of("qwen3")[0], "a <tool_call> <|fim_prefix|> <|im_start|>"
    run("encode", folder_of("qwen3"), "-o", tmp_path, stdin=text.encode())
    *ids, last = np.load(tmp_path / "00000.ids.npy").tolist()
    assert (tokenizer.decode(ids), last) == (text, tokenizer.eos_token_id)
    assert max(ids) < tokenizer.vocab_size


def test_output_is_utf8_whatever_the_locale(model):
    command = [sys.executable, "-m", "hf_ext", "encode", model, "--tokens", "--text", "a b"]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "Ġb" in done.stdout.decode()


def test_explain_reads_standard_input_as_encode_does(run, model):
    encoded, explained = (
        run(name, model, "--json", stdin=b"a\r\nb\r\n").out for name in ("encode", "explain")
    )
    assert json.loads(encoded)["ids"] == [token["id"] for token in json.loads(explained)["tokens"]]
