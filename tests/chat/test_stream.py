import copy
import random

import numpy as np
import pytest

import hf_ext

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
