"""Ids, offsets and decoded text equal those of `tokenizers.Tokenizer.from_file`."""

import json
import random

import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

import hf_ext
from hf_ext.corpus.documents import batches
from tests.awkward import awkward_texts
from tools.unicode_classes import CHARACTERS

pytestmark = pytest.mark.filterwarnings("ignore:the text already starts with")

NATIVE = ["smollm2", "gpt2", "roberta", "qwen3", "gptoss", "gpt-neox", "olmo2-dolma2"]
LIBRARY = ["bert", "t5", "xlm-roberta", "mistral-v1", "mistral-v1-legacy", "clip", "gpt1"]


def assert_same(ours, reference, texts):
    for batch in batches(texts, 1 << 20):
        expected = reference.encode_batch(batch)
        ids = [encoding.ids for encoding in expected]
        with_offsets = ours(batch, return_offsets_mapping=True)
        rows = zip(ours(batch).input_ids, with_offsets.input_ids, with_offsets.offset_mapping, strict=True)
        for text, row, own_ids, encoding in zip(batch, rows, ids, expected, strict=True):
            assert row == (own_ids, own_ids, encoding.offsets), text
        assert ours.batch_decode(ids) == reference.decode_batch(ids, skip_special_tokens=False)


@pytest.mark.parametrize("name", NATIVE + LIBRARY)
def test_the_engine_says_what_runs_and_why(pair_of, name):
    engine = pair_of(name)[0].engine
    assert engine == ("native" if name in NATIVE else "tokenizers")
    assert ("the core knows" if name in NATIVE else "its model") in engine.reason


@pytest.mark.parametrize("name", NATIVE + LIBRARY)
def test_on_the_corpus(pair_of, corpus, exhaustive, name):
    step = 1 if exhaustive and name in ("smollm2", "gpt2") else 40 if name in NATIVE else 400
    for language in ("en", "code", "pt", "zh", "he", "multi"):
        assert_same(*pair_of(name), corpus(language)[::step])


@pytest.mark.parametrize("name", NATIVE + LIBRARY)
def test_on_awkward_text(pair_of, name):
    ours, reference = pair_of(name)
    added = list(ours.get_added_vocab())[-3:]
    count = 600 if name in NATIVE else 50
    # One at a time: a text that NFC changes sends the offsets of its whole batch to the library.
    for text in awkward_texts(4, count) + awkward_texts(5, count, added):
        assert_same(ours, reference, [text])


@pytest.mark.parametrize("name", ["smollm2", "gpt2"])
@given(texts=st.lists(st.text()))
def test_on_any_text(pair_of, name, texts):
    assert_same(*pair_of(name), texts)


@pytest.mark.parametrize("name", ["smollm2", "gpt2", "qwen3", "gptoss"])
def test_on_every_code_point(pair_of, exhaustive, name):
    if not exhaustive and name not in ("smollm2", "gpt2"):
        pytest.skip("runs with --exhaustive")
    probes = [f"a{char}1{char}'s " if char < "\U00034000" else char for char in CHARACTERS]
    assert_same(*pair_of(name), ["".join(probes[at : at + 64]) for at in range(0, len(probes), 64)])


@pytest.mark.parametrize("name", NATIVE + LIBRARY)
def test_any_ids_decode_alike(pair_of, name):
    ours, reference = pair_of(name)
    rng = random.Random(6)
    likely = [*range(400), *ours.get_added_vocab().values()]
    rows = [rng.choices(rng.choice([likely, range(len(ours))]), k=rng.randint(1, 12)) for _ in range(1000)]
    for skip in (False, True):
        assert ours.batch_decode(rows, skip_special_tokens=skip) == reference.decode_batch(rows, skip)


@pytest.mark.parametrize(("vectors", "name"), [("gpt-2", "gpt2"), ("mpt", "gpt-neox"), ("qwen2", "qwen3")])
def test_llama_cpps_vectors(pair_of, data, vectors, name):
    stem = data / "vectors" / f"ggml-vocab-{vectors}.gguf"
    texts = stem.with_suffix(".gguf.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")[:-1]
    expected = [
        list(map(int, line.split())) for line in stem.with_suffix(".gguf.out").read_text().splitlines()
    ]
    assert len(texts) == 46
    assert pair_of(name)[0](texts, add_special_tokens=False).input_ids == expected


@pytest.mark.parametrize("name", NATIVE + LIBRARY)
def test_a_save_and_reload_changes_nothing(pair_of, tmp_path, name):
    ours, reference = pair_of(name)
    ours.save_pretrained(tmp_path)
    saved = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    same_file = saved.to_str() == reference.to_str()
    assert same_file
    again = hf_ext.load_tokenizer(tmp_path)
    assert (type(again), again.special_tokens_map) == (type(ours), ours.special_tokens_map)
    assert_same(again, reference, awkward_texts(7, 50))


def test_llama_3s_pipeline_runs_in_the_core(folder_of, tmp_path):
    spec = json.loads((folder_of("olmo2-dolma2") / "tokenizer.json").read_bytes())
    spec["pre_tokenizer"]["pretokenizers"][0] |= {"behavior": "Isolated", "invert": False}
    spec["model"] |= {"ignore_merges": True, "merges": spec["model"]["merges"][::2]}
    reference = tokenizers.Tokenizer.from_str(json.dumps(spec))
    bos = tokenizers.processors.TemplateProcessing("<|pad|> $A", special_tokens=[("<|pad|>", 100277)])
    byte_level = tokenizers.processors.ByteLevel(trim_offsets=False)
    reference.post_processor = tokenizers.processors.Sequence([byte_level, bos])
    ours = hf_ext.ByteBPETokenizer(tokenizer_object=reference)
    assert ours.engine == "native"
    assert_same(ours, reference, awkward_texts(8, 1000))


def test_the_digits_step_is_not_dropped(smollm2):
    assert smollm2.encode("row  7") == [720, 256, 39]


def test_a_letter_newer_than_the_librarys_unicode_is_punctuation(smollm2):
    assert smollm2.encode("\U000323b0's")[-2:] == [23, 99]


@pytest.mark.parametrize("unit", ["a", " ", "\n ", "9", "中", "ab'"])
@pytest.mark.parametrize("name", ["smollm2", "qwen3"])
def test_very_long_runs(pair_of, name, unit):
    ours, reference = pair_of(name)
    text = unit * 50_000
    assert ours.encode(text) == reference.encode(text).ids
