"""What question answering and NER ask of a batch: windows, split words, and the maps between them."""

import copy
import pickle
import random

import numpy as np
import pytest
import transformers
from tokenizers import normalizers, pre_tokenizers, processors

import hf_ext
from tests.awkward import awkward_text
from tests.families import LETTERS, ROLES, TOKENIZER_KINDS, library_tokenizer, lines_in, our_tokenizer
from tests.on_core import on_core

LINES = [line for script in LETTERS for line in lines_in(script, 20)]
BY_SEQUENCE = ("word_to_tokens", "word_to_chars", "char_to_token", "char_to_word")
BY_TOKEN = ("token_to_sequence", "token_to_word", "token_to_chars")
COLUMNS = dict.fromkeys(("return_offsets_mapping", "return_token_type_ids", "return_length"), True)


@pytest.fixture(params=TOKENIZER_KINDS)
def twins(request):
    stock = transformers.PreTrainedTokenizerFast(tokenizer_object=library_tokenizer(request.param), **ROLES)
    ours = our_tokenizer(request.param)
    stock.model_input_names = ours.model_input_names
    return ours, stock


def random_text(rng):
    return " ".join(["a", *rng.sample(LINES, rng.randrange(3)), awkward_text(rng, ["<s>"])[:12], "end"])


def random_call(rng):
    texts = [[random_text(rng) for _ in range(3)] for _ in range(rng.choice([1, 2]))]
    options = {
        "truncation": True,
        "max_length": rng.choice([16, 17, 40]),
        "stride": rng.randrange(4),
        "return_overflowing_tokens": rng.random() < 0.7,
        "is_split_into_words": rng.random() < 0.5,
        "add_special_tokens": rng.random() < 0.8,
        "padding": rng.choice([False, True, "max_length"]),
        "padding_side": rng.choice(["left", "right"]),
    }
    if options["is_split_into_words"]:
        texts = [[text.split(" ") for text in side] for side in texts]
    if options["padding"]:
        options["return_tensors"] = rng.choice([None, "np", "pt"])
    return texts, options | COLUMNS


def answer(method, *arguments):
    try:
        return method(*arguments)
    except TypeError:  # transformers' word_to_chars, for a word that the row lacks
        return "no such word"


def everything(batch):
    found = {
        name: np.asarray(rows).tolist() if hasattr(rows, "shape") else rows for name, rows in batch.items()
    }
    for row in range(len(batch["input_ids"]))[:4]:
        found[row] = [batch.word_ids(row), batch.sequence_ids(row)]
        for at in range(42):
            found[row] += [getattr(batch, name)(row, at) for name in BY_TOKEN]
            found[row] += [
                answer(getattr(batch, name), row, at, text) for name in BY_SEQUENCE for text in range(3)
            ]
    return found


def test_windows_words_and_every_lookup_equal_stock_without_the_library(twins):
    for seed in range(16):
        rng = random.Random(seed)
        texts, options = random_call(rng)
        twins[0].truncation_side = twins[1].truncation_side = rng.choice(["left", "right"])
        with on_core():
            ours = everything(twins[0](*texts, **options))
        assert ours == everything(twins[1](*texts, **options)), seed


@pytest.mark.parametrize("form", ["NFD", "NFKC", "NFKD"])
@pytest.mark.parametrize("strips", [False, True])
def test_normal_forms_and_stripped_accents_run_on_the_core(twins, form, strips):
    rng = random.Random(form)
    texts = [awkward_text(rng, ["ﬁ", "ｶﾞ", "한", "é"]) for _ in range(150)]
    for tok in twins:
        steps = [getattr(normalizers, form)()] + [normalizers.StripAccents()] * strips
        tok.backend_tokenizer.normalizer = normalizers.Sequence(steps)
    with on_core():
        ours = everything(twins[0](texts, **COLUMNS))
    assert ours == everything(twins[1](texts, **COLUMNS))


def test_a_batch_still_has_the_librarys_encodings_and_pickles_as_transformers_own(twins):
    options = {"truncation": True, "max_length": 8, "stride": 2, "return_overflowing_tokens": True}
    ours, stock = (tok(LINES[:3], **options) for tok in twins)
    assert [row.tokens for row in ours.encodings] == [row.tokens for row in stock.encodings]
    assert type(ours[0]) is type(stock[0])
    for other in (pickle.loads(pickle.dumps(ours)), copy.deepcopy(ours)):
        assert type(other) is transformers.BatchEncoding
        assert everything(other) == everything(stock)


def test_word_ids_do_not_follow_later_changes_to_the_words_or_to_an_answer(twins):
    words = [LINES[0].split(), LINES[1].split()]
    ours, stock = (tok(words, is_split_into_words=True) for tok in twins)
    words[0].clear()
    ours.word_ids(0).clear()
    assert ours.word_ids(0) == stock.word_ids(0)


@pytest.mark.parametrize("on_the_core", [True, False])
def test_a_file_with_no_post_processor_keeps_the_context_of_later_windows(on_the_core, tmp_path):
    library = library_tokenizer(TOKENIZER_KINDS[0])
    library.post_processor = None
    if not on_the_core:
        library.pre_tokenizer = pre_tokenizers.Sequence(
            [pre_tokenizers.UnicodeScripts(), library.pre_tokenizer]
        )
    library.save(file := str(tmp_path / "tokenizer.json"))
    ours = hf_ext.load_tokenizer(file, **ROLES)
    stock = transformers.PreTrainedTokenizerFast(tokenizer_file=file, **ROLES)
    stock.model_input_names = ours.model_input_names
    assert bool(ours._engine.native) == on_the_core
    batch = ours(
        "a", " ".join(LINES), truncation="only_second", max_length=16, return_overflowing_tokens=True
    )
    assert batch.sequence_ids(1)[-1] == 1
    for seed in range(8):
        texts, options = random_call(random.Random(seed))
        assert everything(ours(*texts, **options)) == everything(stock(*texts, **options)), seed


def test_the_librarys_odd_sequence_ids_are_kept(twins):
    """Those with a step after the one that adds special tokens."""
    steps = [processors.BertProcessing(("</s>", 2), ("<s>", 0)), processors.ByteLevel(trim_offsets=False)]
    for tok in twins:
        tok.backend_tokenizer.post_processor = processors.Sequence(steps)
    for seed in range(8):
        texts, options = random_call(random.Random(seed))
        assert everything(twins[0](*texts, **options)) == everything(twins[1](*texts, **options)), seed


@pytest.mark.parametrize(
    ("words", "error", "message"),
    [
        ([["a"], ["b", 7]], TypeError, "row 1: expected a str, got int"),
        ([["a"], ["b", "\ud800"]], ValueError, "row 1: character 0 is a lone surrogate"),
    ],
)
def test_a_bad_word_gets_its_row_and_the_cause(twins, words, error, message):
    with pytest.raises(error, match=message):
        twins[0](words, is_split_into_words=True)
