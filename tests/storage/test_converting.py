"""Folders without a tokenizer.json load with the ids that stock gives from them."""

import io
import json

import pytest
import sentencepiece
import transformers
from transformers import AutoTokenizer

import hf_ext
from hf_ext.cli import main
from hf_ext.refit.texts import english
from tests.stock_classes import behaviour, build

pytestmark = pytest.mark.filterwarnings("ignore:.*no token for byte", "ignore:the text already starts")
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "The", "the", "cat", "##s"]


def write(folder, **configs):
    for name, config in configs.items():
        (folder / f"{name}.json").write_text(json.dumps(config))


def sentencepiece_model(kind, **settings):
    model = io.BytesIO()
    options = {
        "vocab_size": 400,
        "model_type": kind,
        "byte_fallback": kind == "bpe",
        "hard_vocab_limit": False,
    }
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(english()),
        model_writer=model,
        minloglevel=2,
        num_threads=1,
        **options | settings,
    )
    return model.getvalue()


def test_robertas_vocab_and_merges_get_robertas_pipeline(pair_of, tmp_path):
    pair_of("roberta")[1].model.save(str(tmp_path))
    write(tmp_path, tokenizer_config={"tokenizer_class": "RobertaTokenizer"})
    assert hf_ext.load_tokenizer(tmp_path).encode("Boats") == [0, 18935, 2923, 2]


@pytest.mark.parametrize("name", ["Bert", "MPNet", "Roberta", "GPT2", "Qwen2", "Deberta", "OpenAIGPT"])
def test_the_files_of_each_class_give_its_ids(name, tmp_path):
    build(getattr(transformers, f"{name}Tokenizer")).backend_tokenizer.model.save(str(tmp_path))
    write(
        tmp_path,
        tokenizer_config={
            "tokenizer_class": f"{name}TokenizerFast",
            "model_max_length": 99,
            "add_prefix_space": True,
        },
        special_tokens_map={"mask_token": {"content": "<hide>", "lstrip": True}},
        added_tokens={"<new>": 5000},
    )
    assert behaviour(hf_ext.load_tokenizer(tmp_path, missing_bytes="ignore")) == behaviour(
        AutoTokenizer.from_pretrained(tmp_path)
    )


@pytest.mark.parametrize(
    ("kind", "file", "configs"),
    [
        ("unigram", "spiece.model", {"config": {"model_type": "t5"}}),
        ("unigram", "sentencepiece.bpe.model", {"config": {"model_type": "xlm-roberta"}}),
        ("unigram", "spm.model", {"tokenizer_config": {"tokenizer_class": "DebertaV2Tokenizer"}}),
        (
            "bpe",
            "tokenizer.model",
            {"tokenizer_config": {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True}},
        ),
        (
            "bpe",
            "tokenizer.model",
            {"config": {"model_type": "mistral"}, "tokenizer_config": {"tokenizer_class": "LlamaTokenizer"}},
        ),
    ],
)
def test_a_sentencepiece_model_gives_stocks_ids_and_saves_whole(kind, file, configs, tmp_path):
    t5_ids = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1} if file == "spiece.model" else {}
    (tmp_path / file).write_bytes(sentencepiece_model(kind, **t5_ids))
    write(tmp_path, **configs)
    ours, expected = hf_ext.load_tokenizer(tmp_path), behaviour(AutoTokenizer.from_pretrained(tmp_path))
    ours.save_pretrained(tmp_path / "saved")
    assert behaviour(ours) == behaviour(hf_ext.load_tokenizer(tmp_path / "saved")) == expected


@pytest.mark.parametrize("kind", ["unigram", "bpe"])
def test_a_sentencepiece_model_alone_gives_its_own_ids(kind, tmp_path):
    (file := tmp_path / "mine.model").write_bytes(sentencepiece_model(kind))
    text = "The river rose again"
    expected = sentencepiece.SentencePieceProcessor(str(file)).encode(text)
    assert [hf_ext.load_tokenizer(source).encode(text) for source in (tmp_path, file)] == [expected] * 2


def test_a_missing_package_is_named(tmp_path, monkeypatch):
    (tmp_path / "spiece.model").write_bytes(sentencepiece_model("unigram"))
    write(tmp_path, config={"model_type": "t5"})
    monkeypatch.setattr(transformers.utils, "is_sentencepiece_available", lambda: False)
    with pytest.raises(ImportError, match=r"spiece\.model: .*pip install sentencepiece protobuf"):
        hf_ext.load_tokenizer(tmp_path)


def test_a_vocab_txt_from_windows_needs_a_class_to_be_sure_of_its_case(tmp_path):
    (tmp_path / "vocab.txt").write_bytes("\r\n".join(WORDS).encode("utf-8-sig"))
    for source in (tmp_path, tmp_path / "vocab.txt"):
        with pytest.raises(ValueError, match=r"no class is named.*BertTokenizer"):
            hf_ext.load_tokenizer(source)
        uncased = hf_ext.load_tokenizer(source, tokenizer_class="BertTokenizer")
        assert uncased.encode("The cats[PAD]") == [2, 6, 7, 8, 0, 3]
        cased = hf_ext.load_tokenizer(source, tokenizer_class="BertTokenizer", do_lower_case=False)
        assert cased.encode("The cats") == [2, 5, 7, 8, 3]


def test_commands_read_it_too(tmp_path, capsys):
    (tmp_path / "vocab.txt").write_text("\n".join(WORDS))
    config = {"tokenizer_class": "BertTokenizer", "do_lower_case": False, "add_special_tokens": True}
    write(
        tmp_path,
        tokenizer_config=config | {"additional_special_tokens": ["<a>"], "extra_special_tokens": ["<b>"]},
    )
    for arguments in (["encode", "--text", "The cats<a><b>"], ["decode", "5", "7", "8"]):
        with pytest.raises(SystemExit, match="0"):
            main([arguments[0], str(tmp_path), *arguments[1:]])
    assert capsys.readouterr().out == "2 5 7 8 10 9 3\nThe cats"


@pytest.mark.parametrize(
    ("cls", "files", "error", "message"),
    [
        ("BertTokenizer", {}, FileNotFoundError, r"neither tokenizer\.json nor vocab\.txt"),
        ("RobertaTokenizer", {"vocab.json": b"{}"}, FileNotFoundError, r"vocab\.json with merges\.txt"),
        ("BertTokenizer", {"vocab.txt": b""}, ValueError, r"vocab\.txt: the file is empty"),
        ("BertTokenizer", {"vocab.txt": "a".encode("utf-16")}, ValueError, r"vocab\.txt: not UTF-8"),
        (
            "T5Tokenizer",
            {"spiece.model": b"version https://git-lfs.github.com"},
            ValueError,
            "Git LFS pointer",
        ),
        (
            "T5Tokenizer",
            {"spiece.model": b"\n\x0e\n\x05<un"},
            ValueError,
            r"spiece\.model: not a whole SentencePiece",
        ),
        ("GPT2Tokenizer", {"vocab.json": b"{}", "merges.txt": b"a b"}, ValueError, r"merges\.txt: .*`a`"),
        (
            "MarianTokenizer",
            {"source.spm": b""},
            ValueError,
            "MarianTokenizer .*does not run on the tokenizers",
        ),
    ],
)
def test_files_that_give_no_pipeline_are_named(tmp_path, cls, files, error, message):
    write(tmp_path, tokenizer_config={"tokenizer_class": cls})
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(error, match=message):
        hf_ext.load_tokenizer(tmp_path)


@pytest.mark.parametrize("cls", [None, "T5Tokenizer", "LlamaTokenizer"])
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("unigram", {"byte_fallback": True}),
        ("unigram", {}),
        ("bpe", {"add_dummy_prefix": False}),
        ("bpe", {"treat_whitespace_as_suffix": True}),
    ],
)
def test_a_sentencepiece_model_gives_its_own_ids_or_is_refused(tmp_path, cls, kind, settings):
    (file := tmp_path / "spiece.model").write_bytes(sentencepiece_model(kind, **settings))
    try:
        tokenizer = hf_ext.load_tokenizer(tmp_path, tokenizer_class=cls)
    except ValueError as refusal:
        assert "does not follow this model's settings" in str(refusal) or "cannot be built" in str(refusal)
        assert (kind, settings, cls) != ("unigram", {}, None)
    else:
        texts = [
            "The river ⛵ rose again",
            *(line for text in english() for line in text.split("\n") if line),
        ]
        expected = sentencepiece.SentencePieceProcessor(str(file)).encode(texts)
        assert tokenizer(texts, add_special_tokens=False).input_ids == expected
