import copy
import random

import numpy as np
import pytest

import hf_ext
from hf_ext.engine.engine import Engine

TEXT = "It isn't  so , is it ? בוקר טוב 🦒🦒 你好\n\ufffd do n't ' end ."
NAMES = ["smollm2", "mistral-v1", "mistral-v1-legacy", "bert", "t5", "roberta", "clip", "gpt1"]


def pieces(tokenizer, ids, **options):
    decoder = tokenizer.stream_decoder(**options)
    return [*map(decoder.step, ids), decoder.flush()]


@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_pieces_join_to_the_whole_wherever_the_ids_start_and_end(pair_of, name, skip):
    tokenizer, reference = pair_of(name)
    ids = reference.encode(TEXT).ids
    rng = random.Random(0)
    pool = [*ids, *tokenizer.all_special_ids[:3], *range(3, 259)]
    rows = [ids[at:] for at in range(len(ids))] + [ids[:at] for at in range(len(ids))]
    rows += [rng.choices(rng.choice([ids, pool]), k=12) for _ in range(150)]
    for row in rows:
        assert "".join(pieces(tokenizer, row, skip_special_tokens=skip)) == reference.decode(row, skip)


@pytest.mark.parametrize("name", NAMES)
def test_the_prompt_is_never_repeated(pair_of, name):
    tokenizer, reference = pair_of(name)
    ids = reference.encode("one two בוקר 🦒🦒 three", add_special_tokens=False).ids
    whole = reference.decode(ids, False)
    for cut in range(len(ids) + 1):
        shown = [reference.decode(ids[:end], False) for end in range(cut + 1)]
        prompt = max((text.rstrip("\ufffd") for text in shown), key=len)
        assert prompt + "".join(pieces(tokenizer, ids[cut:], prompt_ids=ids[:cut])) == whole


def test_text_comes_as_soon_as_it_is_whole(smollm2):
    ids = smollm2.encode("Hi ק!")
    assert pieces(smollm2, ids) == ["Hi", " ", "ק", "!", ""]
    assert pieces(smollm2, ids[:2]) == ["Hi", " ", "\ufffd"]


def test_spaces_are_tidied_as_decode_does(pair_of):
    tokenizer = copy.deepcopy(pair_of("bert")[0])
    tokenizer.clean_up_tokenization_spaces = True
    ids = tokenizer.encode(TEXT)
    rng = random.Random(0)
    for row in [ids, *(rng.choices(ids, k=12) for _ in range(100))]:
        assert "".join(pieces(tokenizer, row)) == tokenizer.decode(row)


def test_word_ends_become_spaces():
    tokenizer = hf_ext.CharBPETokenizer.train(["low lower newest widest"], 20)
    assert (
        "".join(pieces(tokenizer, tokenizer.encode("lowest low"), skip_special_tokens=True)) == "lowest low"
    )


def test_steps_take_arrays_and_refuse_unknown_ids(smollm2):
    decoder = smollm2.stream_decoder()
    assert decoder.step(np.array(smollm2.encode("Hi there"))) + decoder.step(np.int64(17)) == "Hi there!"
    with pytest.raises(ValueError, match="id 99999 is not in the vocabulary"):
        decoder.step(99999)


@pytest.mark.parametrize(
    ("name", "tokens"),
    [
        ("smollm2", ["ï", "¿", "½"]),
        ("smollm2", ["Ģ"]),
        ("mistral-v1", ["\ufffd"]),
        ("mistral-v1", ["<0x80>"]),
    ],
    ids=["spelled in bytes", "stray bytes", "a token", "stray byte tokens"],
)
def test_a_long_run_of_replacement_characters_comes_as_it_goes(pair_of, monkeypatch, name, tokens):
    tokenizer, reference = pair_of(name)
    ids, real, lengths = list(map(reference.token_to_id, tokens)) * 200, Engine.decode, []
    monkeypatch.setattr(Engine, "decode", lambda self, ids: lengths.append(len(ids)) or real(self, ids))
    assert pieces(tokenizer, ids) == ([""] * (len(tokens) - 1) + ["\ufffd"]) * 200 + [""]
    assert max(lengths) < 10


def test_byte_tokens_join_to_the_whole_after_any_prompt(pair_of):
    tokenizer, reference = pair_of("mistral-v1")
    rng = random.Random(0)
    units = [["<0xD7>", "<0xA7>"]] * 6 + [["<0x41>"], ["<0xD7>"], ["<0x80>"], ["▁a"], ["\ufffd"]]
    for _ in range(300):
        ids = [reference.token_to_id(token) for unit in rng.choices(units, k=14) for token in unit]
        assert "".join(pieces(tokenizer, ids)) == reference.decode(ids)
        prompt = [reference.token_to_id(token) for token in ("▁a", rng.choice(["<0x80>", "\ufffd"]))]
        whole = reference.decode(prompt) + "".join(pieces(tokenizer, ids, prompt_ids=prompt))
        assert whole == reference.decode(prompt + ids)


def test_tidying_holds_back_no_run_of_single_characters(pair_of):
    tokenizer = copy.deepcopy(pair_of("bert")[0])
    tokenizer.clean_up_tokenization_spaces = True
    assert pieces(tokenizer, tokenizer.encode("中文中", add_special_tokens=False)) == ["中", " 文", " 中", ""]
