"""Edits to `backend_tokenizer` apply. The edited object itself gives the expected ids."""

import copy
import gc
import pickle
import weakref
from functools import cache

import pytest
import tokenizers
from tokenizers import AddedToken, decoders, normalizers, pre_tokenizers, processors

import hf_ext
from hf_ext.tokenizer import engine_of

TEXT = "The cat, <new> the ｃat 12"


@cache
def trained():
    return hf_ext.ByteBPETokenizer.train(
        ["the cat sat on the mat, The Cat 12 12"], 270, min_frequency=1, missing_bytes="ignore"
    )


@pytest.fixture
def tok():
    return copy.deepcopy(trained())


def assign(path, value):
    *steps, last = path.split(".")
    return lambda backend: setattr(getattr(backend, *steps) if steps else backend, last, value)


EDITS = {
    "a normalizer": assign("normalizer", normalizers.Sequence([normalizers.NFKC(), normalizers.Lowercase()])),
    "a pre-tokenizer": assign("pre_tokenizer", pre_tokenizers.Whitespace()),
    "inside a stage": assign("pre_tokenizer.add_prefix_space", True),
    "a post-processor": assign(
        "post_processor", processors.TemplateProcessing("$A <eos>", None, [("<eos>", 2)])
    ),
    "no post-processor": assign("post_processor", None),
    "a decoder": assign("decoder", decoders.Fuse()),
    "inside the model": assign("model.dropout", 1.0),
    "a model": assign(
        "model", hf_ext.ByteBPETokenizer.train(["zyx wvu tsr qpo nml"] * 2, 270).backend_tokenizer.model
    ),
    "a token": lambda backend: backend.add_tokens(["<new>"]),
    "a special token": lambda backend: backend.add_special_tokens([AddedToken("at", lstrip=True)]),
}


def results(tok):
    return (ids := tok.encode(TEXT)), tok.decode(ids, skip_special_tokens=True)


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
@pytest.mark.parametrize("kept", [False, True])
def test_an_edit_applies_to_calls_copies_and_saves_but_not_to_earlier_copies(tok, edit, kept, tmp_path):
    before, earlier = results(tok), copy.copy(tok)
    expected = tokenizers.Tokenizer.from_str(tok.backend_tokenizer.to_str())
    edit(expected)
    if kept:
        backend = tok.backend_tokenizer
        results(tok)
        edit(backend)
    else:
        edit(tok.backend_tokenizer)
    pickled = pickle.loads(pickle.dumps(tok))
    tok.save_pretrained(tmp_path)
    ids = expected.encode(TEXT).ids
    for edited in (tok, pickled, hf_ext.load_tokenizer(tmp_path)):
        assert results(edited) == (ids, expected.decode(ids)) != before
    assert results(earlier) == results(trained()) == before


def test_a_stage_that_is_kept_can_be_edited_later(tok):
    stage = tok.backend_tokenizer.pre_tokenizer
    assert tok.tokenize("cat")[0][0] != "Ġ"
    stage.add_prefix_space = True
    assert tok.tokenize("cat")[0][0] == "Ġ"


def test_changes_on_both_sides_add_up(tok):
    backend = tok.backend_tokenizer
    tok.add_tokens("<new>")
    backend.normalizer = normalizers.Lowercase()
    assert tok.tokenize("<NEW>") == ["<new>"]
    assert tok.backend_tokenizer is backend
    assert backend.encode(TEXT).ids == tok.encode(TEXT)


def test_the_whole_backend_can_be_replaced(tok):
    other = tokenizers.Tokenizer.from_str(tok.backend_tokenizer.to_str())
    other.add_tokens(["<new>"])
    tok._tokenizer = other
    assert tok.encode(TEXT) == other.encode(TEXT).ids and tok.backend_tokenizer is other


def test_lending_changes_no_pickle_and_no_call(tok):
    def state():
        return pickle.dumps(tok), pickle.dumps(vars(tok)), results(tok), tok.engine

    before = state()
    tok.backend_tokenizer.enable_truncation(2)
    assert state() == before


def test_a_step_written_in_python_is_an_error_until_it_is_taken_out(tok):
    class Own:
        def normalize(self, text):
            text.lowercase()

    before = results(tok)
    tok.backend_tokenizer.normalizer = normalizers.Normalizer.custom(Own())
    with pytest.raises(ValueError, match=r"backend_tokenizer holds a step.*Custom Normalizer"):
        tok(TEXT)
    tok.backend_tokenizer.normalizer = None
    assert results(tok) == before


def test_a_model_that_differs_only_in_its_merges_is_noticed(tok):
    before, vocab = results(tok), tok.backend_tokenizer.get_vocab(False)
    tok.backend_tokenizer.model = tokenizers.models.BPE(vocab, [])
    assert tok.encode(TEXT) == tok.backend_tokenizer.encode(TEXT).ids != before[0]


def test_training_in_place_to_the_same_size_is_noticed(tok):
    backend, before = tok.backend_tokenizer, results(tok)
    size, special = backend.get_vocab_size(False), list(tok.get_added_vocab())
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=size, special_tokens=special, initial_alphabet=alphabet
    )
    backend.train_from_iterator(["zyx wvu tsr qpo nml kji hgf"], trainer)
    assert backend.get_vocab_size(False) == size
    assert tok.encode(TEXT) == backend.encode(TEXT).ids != before[0]


def test_an_unedited_backend_keeps_its_engine_and_is_freed_with_its_tokenizer():
    class Mark:
        pass

    tok = copy.deepcopy(trained())
    engine, backend = engine_of(tok), tok.backend_tokenizer
    backend.mark = Mark()
    mark = weakref.ref(backend.mark)
    assert results(tok) and engine_of(tok) is engine
    del tok, backend
    gc.collect()
    assert mark() is None
