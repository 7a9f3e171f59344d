import json
import re
import subprocess
import sys

import pytest
import tokenizers

import hf_ext

TEXT = "It's  42 — שלום, #world<|endoftext|>"


@pytest.fixture(scope="module")
def gpt2(folder_of):
    return json.loads((folder_of("gpt2") / "tokenizer.json").read_bytes())


@pytest.fixture
def spec():
    return json.loads(hf_ext.ByteBPETokenizer.train(["ab abc"] * 2, 261).backend_tokenizer.to_str())


def save_on_windows(path, text):
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))


@pytest.mark.parametrize("as_pairs", [False, True])
def test_both_ways_to_write_merges_load_alike_with_a_bom_and_crlf(gpt2, pair_of, tmp_path, as_pairs):
    assert "type" not in gpt2["model"]
    merges = [merge.split(" ") if as_pairs else merge for merge in gpt2["model"]["merges"]]
    save_on_windows(
        tmp_path / "tokenizer.json", json.dumps(gpt2 | {"model": gpt2["model"] | {"merges": merges}}) + "\n"
    )
    save_on_windows(tmp_path / "tokenizer_config.json", '{\n"eos_token": "<|endoftext|>"\n}')
    save_on_windows(tmp_path / "chat_template.jinja", "a\nb")
    for source in (tmp_path, tmp_path / "tokenizer.json"):
        tok = hf_ext.load_tokenizer(source)
        assert (tok.encode(TEXT), tok.eos_token_id) == (pair_of("gpt2")[1].encode(TEXT).ids, 50256)
    assert hf_ext.load_tokenizer(tmp_path).chat_template == "a\nb"


def test_vocab_json_and_merges_txt_load_like_tokenizer_json(folder_of, pair_of, gpt2, tmp_path):
    save_on_windows(tmp_path / "vocab.json", json.dumps(gpt2["model"]["vocab"]))
    save_on_windows(tmp_path / "merges.txt", "\n".join(["#version: 0.2", *gpt2["model"]["merges"], ""]))
    files = {"vocab_file": tmp_path / "vocab.json", "merges_file": tmp_path / "merges.txt"}
    with pytest.raises(ValueError, match=r"no class is named.*GPT2Tokenizer"):
        hf_ext.load_tokenizer(tmp_path)
    loaded = hf_ext.load_tokenizer(tmp_path, tokenizer_class="GPT2Tokenizer")
    for tok in (loaded, hf_ext.ByteBPETokenizer(**files, eos_token="<|endoftext|>")):
        assert tok.engine == "native"
        assert tok.encode(TEXT + " ####") == pair_of("gpt2")[1].encode(TEXT + " ####").ids


def test_every_stage_survives_a_save(spec, tmp_path):
    original = tokenizers.Tokenizer.from_str(json.dumps(spec))
    original.normalizer = tokenizers.normalizers.Lowercase()
    original.enable_truncation(3)
    hf_ext.ByteBPETokenizer(tokenizer_object=original).save_pretrained(tmp_path)
    assert tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json")).to_str() == original.to_str()
    tok = hf_ext.load_tokenizer(tmp_path)
    assert tok.tokenize("AB AB AB") == ["ab", "Ġab", "Ġab"]


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("model", None, 'no "model"'),
        ("model.type", "Other", "model.type is 'Other'"),
        ("model.vocab", ["a"], "model.vocab must map"),
        ("model.vocab", {"a": 0, "b": 0}, "the id 0 to both 'a' and 'b'"),
        ("model.vocab", {"a": 2**31}, "'a' the id 2147483648"),
        ("model.vocab", {"a": "1"}, "'a' the id '1'"),
        ("model.merges", None, "model.merges must be a list"),
        ("model.merges", [["a", "b"], ["ab", "z"]], "merge 1 joins 'ab' and 'z', but 'abz' is not in"),
        ("model.merges", ["a b", "zz y"], "merge 1 joins 'zz' and 'y', but 'zz' is not in"),
        ("model.merges", ["a b a", "b"], "merge 0 is 'a b a', not two tokens"),
        ("model.merges", [["a", "b"], "ab"], "merge 1 is 'ab'"),
        ("model.dropout", 7, "model: "),
        ("normalizer", {"type": "Other"}, "normalizer: "),
        ("pre_tokenizer", {"type": "Split", "pattern": {"Regex": "("}}, "pre_tokenizer: "),
        ("added_tokens", [{"content": "a"}], "added_tokens: missing field"),
    ],
)
def test_a_broken_file_is_named_with_the_field_and_value(spec, tmp_path, field, value, message):
    (spec["model"] if "." in field else spec)[field.split(".")[-1]] = value
    (tmp_path / "tokenizer.json").write_text(json.dumps(spec))
    with pytest.raises(ValueError, match=f"tokenizer.json: .*{re.escape(message)}"):
        hf_ext.load_tokenizer(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not valid JSON"),
        (b'{"model": {', "not valid JSON.*line 1"),
        (b"[" * 100_000, "not valid JSON"),
        (b"[]", "expected a JSON object"),
        ("{}".encode("utf-16"), "not UTF-8"),
        (b"version https://git-lfs.github.com/spec/v1\n", "this is a Git LFS pointer"),
    ],
    ids=range(6),
)
def test_a_file_that_is_no_json_object_is_named(tmp_path, content, message):
    (tmp_path / "tokenizer.json").write_bytes(content)
    with pytest.raises(ValueError, match=f"tokenizer.json: {message}"):
        hf_ext.load_tokenizer(tmp_path)


def test_what_is_missing_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"neither tokenizer\.json nor"):
        hf_ext.load_tokenizer(tmp_path)
    with pytest.raises(FileNotFoundError, match="absent: no such file or folder"):
        hf_ext.load_tokenizer(str(tmp_path / "absent"))
    with pytest.raises(OSError, match="nobody/nothing: the cache lacks it, and downloads are"):
        hf_ext.load_tokenizer("nobody/nothing", local_files_only=True)
    with pytest.raises(ValueError, match="needs a vocabulary"):
        hf_ext.ByteBPETokenizer()
    with pytest.raises(TypeError, match="got int"):
        hf_ext.load_tokenizer(7)


def test_the_wrong_class_points_to_the_loader(folder_of):
    with pytest.raises(ValueError, match=r"this is wordpiece.*load_tokenizer"):
        hf_ext.ByteBPETokenizer.from_pretrained(folder_of("bert"))


@pytest.mark.parametrize(
    ("name", "kind", "role", "token"),
    [
        ("gpt2", "ByteBPETokenizer", "eos_token", "<|endoftext|>"),
        ("roberta", "ByteBPETokenizer", "mask_token", "<mask>"),
        ("bert", "WordPieceTokenizer", "cls_token", "[CLS]"),
        ("t5", "UnigramTokenizer", "pad_token", "<pad>"),
        ("clip", "CharBPETokenizer", "bos_token", "<|startoftext|>"),
    ],
)
def test_the_class_and_the_special_tokens_follow_from_the_files(pair_of, name, kind, role, token):
    tok = pair_of(name)[0]
    assert (type(tok).__name__, getattr(tok, role)) == (kind, token)


def test_settings_and_merges_that_would_mislead_are_refused(tmp_path):
    (tmp_path / "vocab.json").write_text('{"a": 0, "aa": 1}')
    (tmp_path / "merges.txt").write_text("")
    with pytest.raises(ValueError, match=r"merges\.txt: the file holds no merges"):
        hf_ext.ByteBPETokenizer(vocab_file=tmp_path / "vocab.json", merges_file=tmp_path / "merges.txt")
    (tmp_path / "merges.txt").write_text("a a")
    (tmp_path / "tokenizer_config.json").write_text('{"model_max_length": "n/a"}')
    with pytest.raises(ValueError, match=r"model_max_length in tokenizer_config\.json is 'n/a'"):
        hf_ext.load_tokenizer(tmp_path)


def test_a_file_of_a_later_version_is_named_with_the_way_out(spec, tmp_path):
    (tmp_path / "tokenizer.json").write_text(
        json.dumps(spec | {"version": "2.0", "model": {"laid": "out anew"}})
    )
    with pytest.raises(ValueError, match=r"tokenizer\.json: .*version '2\.0'.*tokenizers below 1\.0"):
        hf_ext.load_tokenizer(tmp_path)


@pytest.mark.parametrize("older_in", ["tokenizer_config.json", "special_tokens_map.json"])
def test_both_lists_of_special_tokens_load_beside_a_key_that_names_a_method(spec, tmp_path, older_in):
    configs = {
        "tokenizer.json": spec,
        "tokenizer_config.json": {
            "add_special_tokens": True,
            "extra_special_tokens": ["<a>", "<b>"],
        },
        "special_tokens_map.json": {},
    }
    configs[older_in]["additional_special_tokens"] = ["<b>", {"content": "<c>"}]
    for name, config in configs.items():
        (tmp_path / name).write_text(json.dumps(config))
    tok = hf_ext.load_tokenizer(tmp_path)
    assert tok.extra_special_tokens == ["<a>", "<b>", "<c>"]
    assert tok.decode(tok.encode("ab<a><b><c>"), skip_special_tokens=True) == "ab"


def test_commands_read_a_tokenizer_json_without_importing_transformers(folder_of):
    code = "import sys; from hf_ext.storage import settings as s; s.load(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, folder_of("bert")], text=True).split()
    assert "hf_ext.storage.converting" in modules and "transformers" not in modules
