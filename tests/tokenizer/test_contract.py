"""What every kind of tokenizer promises."""

import copy
import json
import pickle
import subprocess
import sys
from functools import cache

import pytest
import tokenizers
from transformers import AutoTokenizer, PreTrainedTokenizer, PreTrainedTokenizerFast

import hf_ext
from hf_ext.tokenizer.kinds import KINDS

CORPUS = [
    f"the {animal} {verb} on the {place} near {number} old trees"
    for number, animal in enumerate(["cat", "dog", "gato", "חתול", "猫", "hamster"])
    for verb in ["sat", "slept", "jumped", "waited"]
    for place in ["mat", "roof", "ship", "table"]
]
SIZES = {"char": None, "word": None, "bpe": 80, "byte-bpe": 300, "wordpiece": 90, "unigram": 42}
SIZES["fallback-bpe"] = 330
TEXT = "the חתול slept on the ship"
TEMPLATE = "{% for m in messages %}<turn>{{ m.content }}{% endfor %}"


@cache
def trained(kind):
    return KINDS[kind].train(CORPUS, SIZES[kind], special_tokens=["<turn>"], chat_template=TEMPLATE)


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture
def tok(kind):
    return copy.deepcopy(trained(kind))


def test_it_is_a_pretrained_tokenizer_that_is_ready_for_a_model(tok, kind):
    assert isinstance(tok, PreTrainedTokenizer) and isinstance(tok, PreTrainedTokenizerFast)
    assert (tok.pad_token_id, tok.bos_token_id, tok.eos_token_id) == (0, 1, 2)
    assert sorted(tok.get_vocab().values()) == list(range(SIZES[kind] or len(tok)))
    batch = tok([TEXT, "the"], padding=True, return_tensors="pt")
    assert list(batch) == ["input_ids", "attention_mask"]
    assert batch.input_ids[0, [0, -1]].tolist() == [1, 2]
    assert (batch.input_ids[1, -1], batch.attention_mask[1, -1]) == (0, 0)


def test_text_comes_back(tok):
    ids, tokens = tok.encode(TEXT, add_special_tokens=False), tok.tokenize(TEXT)
    assert (
        tok.decode(tok.encode(TEXT), skip_special_tokens=True) == tok.convert_tokens_to_string(tokens) == TEXT
    )
    assert (tok.convert_tokens_to_ids(tokens), tok.convert_ids_to_tokens(ids)) == (ids, tokens)


def test_special_tokens_are_laid_out_as_encode_does(tok):
    first, second = tok(["the cat", "sat"], add_special_tokens=False).input_ids
    pair = tok("the cat", "sat", return_special_tokens_mask=True, return_token_type_ids=True)
    assert tok.build_inputs_with_special_tokens(first, second) == pair.input_ids
    assert tok.get_special_tokens_mask(first, second) == pair.special_tokens_mask
    assert tok.create_token_type_ids_from_sequences(first, second) == pair.token_type_ids
    tok.add_eos_token = False
    assert tok.encode("the cat") == [tok.bos_token_id, *first]


def test_a_saved_folder_comes_back_whole_as_the_same_class(tok, tmp_path):
    tok.add_tokens("<new>")
    tok.padding_side, tok.model_max_length = "left", 99
    (tmp_path / "special_tokens_map.json").write_text('{"eos_token": "<of an older save>"}')
    tok.save_pretrained(tmp_path)
    text = f"<turn>{TEXT} <new>"
    stock = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json")).encode(text)
    for again in (AutoTokenizer.from_pretrained(tmp_path), hf_ext.load_tokenizer(tmp_path)):
        assert type(again) is type(tok)
        assert (again.get_vocab(), again.all_special_tokens) == (tok.get_vocab(), tok.all_special_tokens)
        assert (again.padding_side, again.model_max_length, again.chat_template) == ("left", 99, TEMPLATE)
        encoded = again(text, return_offsets_mapping=True)
        assert (encoded.input_ids, encoded.offset_mapping) == (stock.ids, stock.offsets)


def test_a_process_without_the_plugin_gets_the_same_ids(smollm2, tmp_path):
    saved = {kind: trained(kind) for kind in KINDS} | {"smollm2": smollm2}
    text = f"{TEXT}  4"
    for name, tok in saved.items():
        tok.save_pretrained(tmp_path / name)
    code = """
import json, sys
from transformers import AutoTokenizer
print(json.dumps([AutoTokenizer.from_pretrained(name).encode(sys.argv[1]) for name in sys.argv[2:]]))
assert "hf_ext" not in sys.modules
"""
    printed = subprocess.check_output([sys.executable, "-c", code, text, *saved], cwd=tmp_path)
    assert json.loads(printed) == [tok.encode(text) for tok in saved.values()]


def test_calls_change_neither_the_pickle_nor_the_saved_files(tok, tmp_path):
    def state():
        return pickle.dumps(tok), [(tmp_path / path).read_bytes() for path in tok.save_pretrained(tmp_path)]

    tok.model_max_length = 4
    before = state()
    tok([TEXT], [TEXT], truncation=True, max_length=6, padding="max_length").word_ids()
    tok.decode(tok(TEXT, split_special_tokens=True).input_ids)
    tok(TEXT, truncation=True).word_ids()
    assert state() == before
    assert pickle.loads(before[0]).encode(TEXT) == tok.encode(TEXT)


def test_a_copy_is_independent(tok):
    other = copy.deepcopy(tok)
    other.add_special_tokens({"mask_token": "<mask>"})
    assert (len(other), tok.mask_token) == (len(tok) + 1, None)


@pytest.mark.parametrize("corpus", [[], [""], ["<eos>"], {}, {"a": 0}])
def test_an_empty_corpus_is_refused(kind, corpus):
    with pytest.raises(ValueError, match="the corpus is empty"):
        KINDS[kind].train(corpus, 300)


def test_a_size_below_the_alphabet_is_refused(kind):
    with pytest.raises(ValueError, match=r"vocab_size is 4|vocabulary of 4"):
        KINDS[kind].train(CORPUS, 4)


def test_a_corpus_that_cannot_fill_the_vocabulary_is_reported(kind):
    with pytest.warns(match=r"fills only \d+ of the 5,000"):
        assert len(KINDS[kind].train(CORPUS, 5000)) < 5000


def test_an_error_in_the_middle_of_the_corpus_reaches_the_caller(kind):
    with pytest.raises(TypeError, match=f"document {len(CORPUS)}: expected a str"):
        KINDS[kind].train([*CORPUS, None], 300)
