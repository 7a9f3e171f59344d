import copy
import itertools
import json
import logging
import os
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tokenizers
import torch
from transformers import AutoTokenizer, PreTrainedTokenizerBase, PreTrainedTokenizerFast

import hf_ext
from tests.awkward import awkward_texts

TEXTS = ["Hello wörld, it's 2026!", "", "בוקר טוב 😀<|endoftext|> and a good deal more text than the others"]
EVERYTHING = dict.fromkeys(
    ["return_offsets_mapping", "return_special_tokens_mask", "return_token_type_ids", "return_length"], True
)


@pytest.fixture(scope="module", params=["smollm2", "roberta", "wrapped", "bert"])
def twins(request, pair_of):
    """Ours, and transformers' own wrapper of the same file."""
    ours = copy.deepcopy(pair_of("smollm2" if request.param == "wrapped" else request.param)[0])
    if request.param == "wrapped":
        ours.add_bos_token = ours.add_eos_token = True
    stock = PreTrainedTokenizerFast(
        tokenizer_object=ours.backend_tokenizer,
        pad_token=ours.pad_token,
        model_input_names=ours.model_input_names,
    )
    return ours, stock


def plain(batch):
    return {name: value.tolist() if hasattr(value, "tolist") else value for name, value in batch.items()}


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("tensors", [None, "pt", "np"])
def test_padding_and_truncation_equal_the_librarys(twins, side, tensors):
    for tok in twins:
        tok.padding_side = tok.truncation_side = side
    shapes = [
        {"padding": True},
        {"padding": True, "pad_to_multiple_of": 8},
        {"padding": "max_length", "max_length": 90},
        {"padding": True, "truncation": True, "max_length": 7},
        {"padding": "max_length", "truncation": "only_first", "max_length": 3},
    ]
    if tensors is None:
        shapes += [{}, {"truncation": True, "max_length": 2}, {"padding": "max_length", "max_length": 12}]
    for shape, text, extras, special in itertools.product(
        shapes, [TEXTS, TEXTS[0]], [{}, EVERYTHING], [True, False]
    ):
        ours, stock = (
            tok(text, add_special_tokens=special, return_tensors=tensors, **shape, **extras) for tok in twins
        )
        assert plain(ours) == plain(stock), shape
        assert type(ours.input_ids) is type(stock.input_ids)
        assert getattr(ours.input_ids, "dtype", None) == getattr(stock.input_ids, "dtype", None)


@pytest.mark.parametrize(
    ("inputs", "options"),
    [
        ((TEXTS[0], TEXTS[2]), {}),
        (
            (TEXTS, TEXTS[::-1]),
            {"padding": True, "truncation": True, "max_length": 12, "return_tensors": "pt"},
        ),
        (([("a b", "c"), ("d", "e f")],), {}),
        ((TEXTS,), {"truncation": True, "max_length": 8, "stride": 2, "return_overflowing_tokens": True}),
        (
            ("Who?", TEXTS[2]),
            {"truncation": "only_second", "max_length": 14, "return_overflowing_tokens": True},
        ),
        ((["Hello", "wörld"],), {"is_split_into_words": True}),
        (([["Hello", "wörld"], ["a"]],), {"is_split_into_words": True, "padding": True}),
        ((TEXTS,), {"split_special_tokens": True, "text_target": TEXTS[::-1]}),
    ],
)
def test_pairs_windows_and_words_equal_the_librarys(twins, inputs, options):
    ours, stock = (tok(*inputs, **options, **EVERYTHING) for tok in twins)
    assert plain(ours) == plain(stock)
    assert (ours.word_ids(), ours.sequence_ids()) == (stock.word_ids(), stock.sequence_ids())


def test_tokens_words_and_characters_map_as_in_the_library(twins):
    ours, stock = (tok(TEXTS, padding=True) for tok in twins)
    for row, text in enumerate(TEXTS):
        assert (ours.tokens(row), ours.word_ids(row)) == (stock.tokens(row), stock.word_ids(row))
        assert ours[row].offsets == stock[row].offsets
        for at in range(len(text)):
            assert ours.char_to_token(row, at) == stock.char_to_token(row, at)
    assert pickle.loads(pickle.dumps(ours)).word_ids(2) == stock.word_ids(2)


def test_a_batch_keeps_the_tokens_it_was_made_with(smollm2):
    texts = ["Hello world"]
    batch = smollm2(texts)
    smollm2.add_tokens("lo wo")
    texts[0] = "changed"
    assert batch.tokens() == ["Hello", "Ġworld"]


def test_a_batch_large_enough_for_threads_equals_its_rows(twins):
    ours, stock = twins
    texts = awkward_texts(10, 500)
    rows = stock(texts).input_ids * 9
    assert ours(texts * 9).input_ids == rows
    ids, bounds = ours.encode_flat(texts * 9)
    assert [ids[start:end].tolist() for start, end in itertools.pairwise(bounds)] == rows
    options = {"padding": True, "truncation": True, "max_length": 33, "return_tensors": "np"}
    for name, matrix in stock(texts, **options).items():
        assert np.array_equal(ours(texts * 9, **options)[name], np.tile(matrix, (9, 1)))


class TestMissingBytes:
    def test_they_are_refused_also_where_an_earlier_release_saved_its_default(self, smollm2, tmp_path):
        smollm2.save_pretrained(tmp_path)
        config = tmp_path / "tokenizer_config.json"
        config.write_text(json.dumps(json.loads(config.read_text()) | {"missing_bytes": "warn"}))
        taken_over = hf_ext.from_stock(AutoTokenizer.from_pretrained(smollm2.name_or_path))
        for tokenizer in (smollm2, hf_ext.load_tokenizer(tmp_path), taken_over):
            with pytest.raises(ValueError, match="row 1: the vocabulary has no token for byte 0x04"):
                tokenizer(["a", "a\x04b"])

    def test_a_choice_is_saved(self, smollm2, tmp_path):
        smollm2.missing_bytes = "warn"
        smollm2.save_pretrained(tmp_path)
        assert hf_ext.load_tokenizer(tmp_path).missing_bytes == copy.deepcopy(smollm2).missing_bytes == "warn"

    def test_a_character_that_bpe_would_drop_is_refused(self):
        model = tokenizers.models.BPE({"a": 0, "b": 1}, [])
        with pytest.raises(ValueError, match="no token for 'c'"):
            hf_ext.CharBPETokenizer(tokenizer_object=tokenizers.Tokenizer(model))("acb")

    def test_they_are_dropped_as_in_the_file_with_one_warning(self, smollm2):
        smollm2.missing_bytes = "warn"
        with pytest.warns(match="no token for byte 0x04") as caught:
            assert smollm2(["!\x04!", "\x04"]).input_ids == [[10095], []]
        assert len(caught) == 1

    def test_an_option_raises_instead(self, smollm2):
        with pytest.raises(ValueError, match=r"row 1: .*0x06"):
            smollm2(["a", "b"], ["c", "\x06"], missing_bytes="raise")
        smollm2.missing_bytes = "raise"
        for call in (smollm2, smollm2.encode_flat):
            with pytest.raises(ValueError, match="0xf1"):
                call(["\U00050000"])

    def test_more_training_adds_them_first(self, smollm2):
        longer = smollm2.train_more(["שלום עולם"], 22)
        with warnings.catch_warnings(action="error"):
            assert longer.decode(longer.encode("!\x04!")) == "!\x04!"
        assert len(longer.merges) == len(smollm2.merges) + 1


@pytest.mark.parametrize(
    ("inputs", "options", "error", "message"),
    [
        ((["a", "b\ud800"],), {}, ValueError, r"row 1: character 1 is a lone surrogate \(U\+D800\)"),
        ((["a", None],), {}, TypeError, "row 1: expected a str, got NoneType"),
        ((["a", b"b"],), {}, TypeError, "row 1: expected a str, got bytes"),
        ((["a", "b"], ["c", 7]), {}, TypeError, "row 1: expected a str, got int"),
        ((7,), {}, TypeError, "got int"),
        ((b"a",), {}, TypeError, "got bytes"),
        ((["a", "b"], ["c"]), {}, ValueError, "same length"),
        (([["a", "b", "c"]],), {}, ValueError, "is_split_into_words"),
        (("a b c",), {"max_length": 4, "stride": 4, "truncation": True}, ValueError, "stride is 4"),
        (("a",), {"max_length": -1, "truncation": True}, ValueError, "max_length"),
        ((["a", "a b c"],), {"return_tensors": "pt"}, ValueError, "padding=True"),
        (
            (["a", "a b c d e"],),
            {"max_length": 4, "truncation": "only_second"},
            ValueError,
            "row 1: .*Second",
        ),
        (("a",), {"missing_bytes": "drop"}, ValueError, "warn, raise, ignore"),
    ],
)
def test_bad_input_gets_the_row_and_the_cause(twins, inputs, options, error, message):
    with pytest.raises(error, match=message):
        twins[0](*inputs, **options)


def test_a_stride_longer_than_what_a_pair_leaves_is_an_error_not_a_panic(twins):
    options = {"truncation": "only_second", "max_length": 12, "stride": 6, "return_overflowing_tokens": True}
    with pytest.raises(ValueError, match=r"row 0: .*stride"):
        twins[0]("a b c d e f g", "h i j k l m n o p", **options)


@pytest.mark.parametrize("tensors", [None, "pt", "np", "jagged"])
def test_an_empty_batch_gives_an_empty_result(twins, tensors):
    batch = twins[0]([], padding=True, return_tensors=tensors)
    assert (len(batch.input_ids), len(batch.attention_mask)) == (0, 0)
    assert twins[0].encode_flat([]).bounds.tolist() == [0]


def test_a_text_past_the_models_length_is_logged(smollm2, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("transformers"), "propagate", True)
    smollm2("a " * 9000)
    assert "9001 > 8192" in caplog.text


def test_decoding_takes_ids_in_any_container(twins):
    ours, stock = twins
    ids = ours.encode("Hello world")
    text = stock.decode(ids)
    for row in (
        ids,
        tuple(ids),
        np.array(ids),
        torch.tensor(ids),
        list(torch.tensor(ids)),
        {"input_ids": ids},
    ):
        assert ours.decode(row) == text
    jagged = ours(["Hello world"] * 2, return_tensors="jagged").input_ids
    for rows in ([ids, ids], torch.tensor([ids, ids]), [np.array(ids)] * 2, jagged):
        assert ours.decode(rows) == ours.batch_decode(rows) == [text, text]
    assert (ours.decode(ids[1]), ours.decode([])) == (stock.decode(ids[1]), "")


def test_ignored_labels_are_skipped_and_other_unknown_ids_are_errors(twins):
    ours = twins[0]
    ids = ours.encode("Hello world")
    assert ours.decode([-100, *ids, -100]) == ours.decode(ids)
    for bad in (len(ours), -1, 2**70):
        with pytest.raises(ValueError, match=f"row 1, position 1: id {bad} is not in the vocabulary"):
            ours.batch_decode([ids, [ids[0], bad]])
    with pytest.raises(TypeError, match=r"position 0: an id is an integer, got 1\.5"):
        ours.decode([1.5])


def varied_calls(tok):
    return [
        lambda size=size, pair=pair: plain(
            tok(TEXTS, pair, padding="max_length", truncation=True, max_length=size)
        )
        for size in range(6, 14)
        for pair in (None, TEXTS)
    ]


def test_threads_with_different_settings_do_not_disturb_each_other(twins):
    calls = varied_calls(twins[0])
    expected = [call() for call in calls]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda call: call(), calls * 100)) == expected * 100


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_encoding_goes_on_after_a_fork_even_in_the_middle_of_a_call(twins, capfd):
    ours = twins[0]
    texts = ["some words to encode " * 50] * 400
    expected = ours(texts).input_ids, ours(TEXTS, TEXTS).input_ids
    with ours._engine._library._lock:
        child = os.fork()
        if child == 0:
            try:
                os._exit((ours(texts).input_ids, ours(TEXTS, TEXTS).input_ids) != expected)
            finally:
                os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("name", "spaced", "bare"), [("gpt2", "Ġcat", "cat"), ("t5", "▁cat", "cat"), ("bert", "cat", "cat")]
)
def test_the_space_before_the_first_word_can_be_set(pair_of, name, spaced, bare):
    tok = copy.deepcopy(pair_of(name)[0])
    for wanted, token in ((True, spaced), (False, bare)):
        tok.add_prefix_space = wanted
        assert tok.tokenize("cat") == [token]


def test_an_id_of_a_spare_row_is_skipped_with_a_warning_even_after_a_save(pair_of, tmp_path):
    t5 = pair_of("t5")[0]
    t5.save_pretrained(tmp_path)
    for tok in (t5, hf_ext.load_tokenizer(tmp_path)):
        with pytest.warns(match="id 32110 is a spare row"):
            assert tok.decode([37, 32110]) == tok.batch_decode(torch.tensor([[32110, 37]]))[0] == "The"
            assert tok.stream_decoder().step(32110) == ""
        with pytest.raises(ValueError, match="id 32128 is not in the vocabulary"):
            tok.decode([32128])


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("tensors", [None, "pt"])
def test_pad_gives_offsets_as_a_padded_call_does(twins, side, tensors):
    ours, stock = twins
    shape = {"padding": True, "pad_to_multiple_of": 4, "padding_side": side, "return_tensors": tensors}
    rows = [ours(text, return_offsets_mapping=True) for text in TEXTS]
    assert plain(ours.pad(rows, **shape)) == plain(stock(TEXTS, return_offsets_mapping=True, **shape))


@pytest.mark.parametrize(
    "change",
    [
        lambda tok: setattr(tok, "padding_side", "left"),
        lambda tok: setattr(tok, "truncation_side", "left"),
        lambda tok: setattr(tok, "model_max_length", 5),
        lambda tok: setattr(tok, "split_special_tokens", True),
        lambda tok: setattr(tok, "pad_token", "the"),
        lambda tok: tok.model_input_names.append("token_type_ids"),
        lambda tok: tok.add_tokens("Hello w"),
    ],
)
def test_a_repeated_call_follows_a_change_of_settings(pair_of, change):
    tok, texts = copy.deepcopy(pair_of("smollm2")[0]), ["Hello world<|im_end|>", TEXTS[2]]
    tok.model_max_length, tok.model_input_names = 20, ["input_ids", "attention_mask"]
    before = plain(tok(texts, padding=True, truncation=True))
    change(tok)
    expected = plain(PreTrainedTokenizerBase.__call__(tok, texts, padding=True, truncation=True))
    assert plain(tok(texts, padding=True, truncation=True)) == expected != before


def test_an_argument_is_checked_even_if_an_equal_one_was_accepted(smollm2):
    assert len(smollm2("a b c d", truncation=True, max_length=2).input_ids) == 2
    with pytest.raises(ValueError, match="max_length must be a whole number"):
        smollm2("a b c d", truncation=True, max_length=2.0)


def test_a_subclass_that_overrides_encode_plus_sees_every_call(smollm2):
    class Shouting(type(smollm2)):
        def _encode_plus(self, text, **options):
            return super()._encode_plus(text.upper(), **options)

    expected = smollm2("HELLO").input_ids
    smollm2.__class__ = Shouting
    assert smollm2("hello").input_ids == smollm2.encode("hello") == expected
