"""Ids, offsets and decoded text equal those of `tokenizers.Tokenizer.from_file`."""

import copy
import json
import random
from itertools import pairwise

import pytest
import tokenizers
from hypothesis import given
from hypothesis import strategies as st

import hf_ext
from tests.awkward import awkward_texts
from tests.on_core import library_rows, on_core
from tools.unicode_classes import CHARACTERS

pytestmark = pytest.mark.filterwarnings("ignore:the text already starts with")

BYTE_LEVEL = ["smollm2", "gpt2", "roberta", "qwen3", "gptoss", "gpt-neox", "olmo2-dolma2", "like-deepseek"]
OTHER_KINDS = ["bert", "multilingual-bert", "xlm-roberta", "t5", "mistral-v1", "mistral-v1-legacy"]
NATIVE = [*BYTE_LEVEL, *OTHER_KINDS, "like-gemma", "mpnet", "flan-t5"]
LIBRARY = ["clip", "gpt1"]
# Some texts are left to the library: by these normalizers' rarest rules, or for offsets after a dropped byte.
REFUSING = {"bert", "mpnet", "xlm-roberta", "t5", "flan-t5", "smollm2", "gpt-neox"}


def assert_same(ours, reference, inputs):
    """Returns the share of the inputs that the library answered for us."""
    refused = 0
    for at in range(0, len(inputs), 2000):
        batch = inputs[at : at + 2000]
        expected = reference.encode_batch(batch)
        ids = [encoding.ids for encoding in expected]
        with library_rows() as handed:
            plain = ours(batch).input_ids
            full = ours(batch, return_offsets_mapping=True, return_token_type_ids=True)
            decoded = ours.batch_decode(ids, clean_up_tokenization_spaces=False)
        rows = zip(plain, full.input_ids, full.token_type_ids, full.offset_mapping, strict=True)
        for text, row, own_ids, encoding in zip(batch, rows, ids, expected, strict=True):
            assert row == (own_ids, own_ids, encoding.type_ids, encoding.offsets), text
        assert decoded == reference.decode_batch(ids, skip_special_tokens=False)
        assert ours.engine != "native" or not any(isinstance(row, list) for row in handed), (
            "the library decoded"
        )
        refused += sum(map({row for row in handed if not isinstance(row, list)}.__contains__, batch))
    return refused / max(len(inputs), 1)


def assert_answered(name, share, most):
    assert share == 1 if name in LIBRARY else share <= most * (name in REFUSING)


@pytest.mark.parametrize("name", NATIVE + LIBRARY)
def test_the_engine_says_what_runs_and_why(pair_of, name):
    engine = pair_of(name)[0].engine
    assert engine == ("native" if name in NATIVE else "tokenizers")
    assert engine.reason.startswith("the core knows" if name in NATIVE else "its ")


@pytest.mark.parametrize("name", NATIVE + LIBRARY)
def test_on_the_corpus(pair_of, corpus, exhaustive, name):
    step = 100 if name in NATIVE else 400
    if exhaustive and name in ("smollm2", "gpt2", "roberta", *OTHER_KINDS):
        step = 1
    for language in ("en", "code", "pt", "zh", "he", "multi"):
        assert_answered(name, assert_same(*pair_of(name), corpus(language)[::step]), 0.01)


@pytest.mark.parametrize("name", NATIVE + LIBRARY)
def test_on_awkward_texts_and_pairs(pair_of, name):
    ours, reference = pair_of(name)
    count = 600 if name in NATIVE else 50
    texts = awkward_texts(4, count) + awkward_texts(5, count, [*list(ours.get_added_vocab())[-3:], "▁"])
    assert_answered(name, assert_same(ours, reference, texts), 0.2)
    assert_answered(name, assert_same(ours, reference, list(pairwise(texts))[::4]), 0.35)


@pytest.mark.parametrize("name", ["gpt2", "roberta", *OTHER_KINDS])
@given(texts=st.lists(st.text()))
def test_on_any_text(pair_of, name, texts):
    share = assert_same(*pair_of(name), texts)
    assert (
        share == 0 or (name in REFUSING and not "".join(texts).isprintable()) or not "".join(texts).isascii()
    )


@pytest.mark.parametrize(
    "name", ["smollm2", "gpt2", "roberta", "qwen3", "gptoss", "like-deepseek", *OTHER_KINDS]
)
def test_on_every_code_point(pair_of, exhaustive, name):
    if not exhaustive and name not in ("gpt2", "bert", "t5"):
        pytest.skip("runs with --exhaustive")
    in_use = CHARACTERS if exhaustive else CHARACTERS[:0x20000]
    probes = [f"a{char}1{char}'s .{char}\u0301 " if char < "\U00034000" else char for char in in_use]
    texts = ["".join(probes[at : at + 16]) for at in range(0, len(probes), 16)]
    # SmolLM2 has no token for the first byte of planes 4 to 11, which leaves their offsets to the library.
    unspelled = 8 * 0x10000 / len(in_use) if name == "smollm2" else 0
    assert_answered(name, assert_same(*pair_of(name), texts), 0.02 + unspelled)


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("strategy", ["longest_first", "only_first", "only_second"])
@pytest.mark.parametrize("name", ["bert", "xlm-roberta", "roberta", "mistral-v1"])
def test_pairs_are_truncated_and_padded_on_the_core(pair_of, name, strategy, side):
    ours, reference = map(copy.copy, pair_of(name))
    ours.truncation_side = ours.padding_side = side
    ours.pad_token = ours.convert_ids_to_tokens(0)
    sizes = [0, 1, 3] + [4, 5, 6, 20, 300] * (strategy == "longest_first")
    pairs = [("tide " * first, "the " * second) for first in [*sizes, 40] for second in sizes]
    pairs = [pair[::-1] for pair in pairs] if strategy == "only_second" else pairs
    for length in (15, 16):
        reference.enable_truncation(length, strategy=strategy, direction=side)
        reference.enable_padding(direction=side, pad_id=0)
        expected = reference.encode_batch(pairs)
        options = {"return_token_type_ids": True, "return_special_tokens_mask": True, "return_tensors": "np"}
        with on_core():
            batch = ours(pairs, truncation=strategy, max_length=length, padding=True, **options)
        for column, matrix in batch.items():
            assert matrix.tolist() == [
                getattr(row, column.removeprefix("input_").removeprefix("token_")) for row in expected
            ]


def test_a_pair_that_cannot_be_cut_as_asked_is_named_by_its_row(pair_of):
    with pytest.raises(ValueError, match=r"row 1: .*too short"):
        pair_of("bert")[0]([("a", "b"), ("a", "b " * 9)], truncation="only_first", max_length=8)


def test_a_text_that_the_core_refuses_takes_its_place_among_the_others(pair_of):
    ours, reference = pair_of("bert")
    texts = ["one", "a\u302e\u1b44b", "three more words"]
    expected = [encoding.ids for encoding in reference.encode_batch(texts)]
    with library_rows() as handed:
        ids, bounds = ours.encode_flat(texts)
        padded = ours(texts, padding=True, return_tensors="np")
    assert handed == [texts[1]] * 2
    assert [ids[start:end].tolist() for start, end in pairwise(bounds)] == expected
    assert [
        row[mask == 1].tolist() for row, mask in zip(padded.input_ids, padded.attention_mask, strict=True)
    ] == expected


def test_ties_between_unigram_cuts_fall_as_the_librarys_rounding_has_them(pair_of):
    words = [char * size for char in "-.=*_0a!" for size in range(2, 40)]
    assert assert_same(*pair_of("t5"), words) == 0


@pytest.mark.parametrize("name", NATIVE)
def test_tokens_are_shown_as_the_library_shows_them(pair_of, name):
    ours, reference = pair_of(name)
    for text in ("The Tide's out", "שלום 中文 \U0001f992"):
        assert ours.tokenize(text) == reference.encode(text, add_special_tokens=False).tokens


@pytest.mark.parametrize("name", ["bert", "t5", "mistral-v1-legacy"])
def test_added_tokens_that_the_normalizer_changes_stay_on_the_core(pair_of, tmp_path, name):
    ours = copy.deepcopy(pair_of(name)[0])
    ours.add_tokens(["COVID-19", "Ｘray é"])
    ours.save_pretrained(tmp_path)
    reference = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    assert assert_same(ours, reference, ["covid-19 or COVID-19s", "an Xray é, an Ｘray é", "COVID-19"]) == 0


def test_a_prefix_space_stays_on_the_core(folder_of, tmp_path):
    ours = hf_ext.load_tokenizer(folder_of("roberta"), add_prefix_space=True)
    ours.save_pretrained(tmp_path)
    reference = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    assert ours.tokenize("Boats") == ["ĠBo", "ats"]
    assert assert_same(ours, reference, awkward_texts(9, 500, ["<mask>"])) == 0


@pytest.mark.filterwarnings("ignore:the corpus fills")
@pytest.mark.parametrize("kind", ["WordPieceTokenizer", "UnigramTokenizer", "ByteFallbackBPETokenizer"])
def test_what_we_train_runs_on_the_core(tmp_path, kind):
    ours = getattr(hf_ext, kind).train(awkward_texts(10, 300), 600)
    ours.save_pretrained(tmp_path)
    reference = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    assert assert_same(ours, reference, awkward_texts(11, 500, ["<eos>", "▁"])) == 0


@pytest.mark.parametrize("name", NATIVE + LIBRARY)
def test_any_ids_decode_alike(pair_of, name):
    ours, reference = pair_of(name)
    rng = random.Random(6)
    likely = [*range(400), *ours.get_added_vocab().values()]
    rows = [rng.choices(rng.choice([likely, range(len(ours))]), k=rng.randint(1, 12)) for _ in range(1000)]
    for skip in (False, True):
        with on_core(but=len(rows) * (name in LIBRARY)):
            decoded = ours.batch_decode(rows, skip, clean_up_tokenization_spaces=False)
        assert decoded == reference.decode_batch(rows, skip)


@pytest.mark.parametrize(("vectors", "name"), [("gpt-2", "gpt2"), ("mpt", "gpt-neox"), ("qwen2", "qwen3")])
def test_llama_cpps_vectors(pair_of, data, vectors, name):
    stem = data / "vectors" / f"ggml-vocab-{vectors}.gguf"
    texts = stem.with_suffix(".gguf.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")[:-1]
    expected = [
        list(map(int, line.split())) for line in stem.with_suffix(".gguf.out").read_text().splitlines()
    ]
    assert len(texts) == 46
    with on_core():
        assert pair_of(name)[0](texts, add_special_tokens=False).input_ids == expected


@pytest.mark.parametrize("name", NATIVE + LIBRARY)
def test_a_save_and_reload_changes_nothing(pair_of, tmp_path, name):
    ours, reference = pair_of(name)
    ours.save_pretrained(tmp_path)
    saved = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    saved.no_truncation()
    saved.no_padding()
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
    assert assert_same(ours, reference, awkward_texts(8, 1000)) == 0


def test_the_digits_step_is_not_dropped(smollm2):
    assert smollm2.encode("row  7") == [720, 256, 39]


def test_a_letter_newer_than_the_librarys_unicode_is_punctuation(smollm2):
    assert smollm2.encode("\U000323b0's")[-2:] == [23, 99]


@pytest.mark.parametrize("unit", ["a", " ", "\n ", "9", "中", "ab'"])
@pytest.mark.parametrize("name", ["smollm2", "qwen3", "bert", "t5", "like-gemma"])
def test_very_long_runs(pair_of, name, unit):
    ours, reference = pair_of(name)
    text = unit * 50_000
    with on_core():
        assert ours.encode(text) == reference.encode(text).ids
