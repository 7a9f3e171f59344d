"""Leaks and failed allocations. `make test-sanitized` also counts and fails the core's own blocks."""

import ctypes
import gc
import os
import sys
from contextlib import suppress
from functools import partial
from itertools import count

import pytest

from hf_ext.core import _core
from hf_ext.core.encode.encoder import COLUMNS, RowOptions
from hf_ext.engine.engine import Engine
from hf_ext.engine.options import EncodeOptions, Padding, Truncation
from hf_ext.training import merging
from tests.awkward import awkward_texts

INSTRUMENTED = "HF_EXT_INSTRUMENTED" in os.environ
TEXTS = (*awkward_texts(1, 12, ["<s>"]), "é" * 100 + "e\u0301")
WITH_OFFSETS = EncodeOptions(("offset_mapping", "attention_mask", "token_type_ids"), pairs=True)
WINDOWS_OF_WORDS = EncodeOptions(
    ("word_ids",), truncation=Truncation(4, 1), overflow=True, split_into_words=True
)


def variable(name):
    return ctypes.c_long.in_dll(ctypes.CDLL(_core.__file__), name)


def blocks_in_use():
    gc.collect()
    return variable("live_blocks").value if INSTRUMENTED else sys.getallocatedblocks()


def test_many_calls_leak_nothing(spec):
    native = Engine(spec).native
    encode = partial(native.model.encoder.encode, native.pretokenizer)
    options, every_column = RowOptions(), 2 ** len(COLUMNS) - 1
    short = partial(native.model.encoder.short_encoder, native.pretokenizer, options)

    def calls(rounds):
        for _ in range(rounds):
            short(dict.fromkeys(COLUMNS, 0))("Hello <s> é")
            short(dict.fromkeys(COLUMNS[:3], 0), (-1, 1, False))(("Hello <s> é", "a"))
            ids = encode(("Hello <s> é",), options, every_column).columns[0][0]
            encode(("a", "b c"), options)
            encode(
                (("a", "é", "b"),), options._replace(limit=2, stride=1, split_into_words=True), every_column
            )
            native.decode([ids], False)
            with suppress(UnicodeError):
                encode(("a", "\ud800"), options, every_column)
            with suppress(ValueError):
                native.decode([ids, [9999]], False)
        return ids[0]

    shared_int = calls(100)
    before = blocks_in_use(), sys.getrefcount(shared_int)
    calls(5_000 if INSTRUMENTED else 50_000)
    assert blocks_in_use() - before[0] < 100
    assert sys.getrefcount(shared_int) - before[1] < 100


def encode_and_decode(engine):
    ids = engine.encode(TEXTS, EncodeOptions())[0]["input_ids"]
    return ids, engine.encode((("plain <s> text", "é™ 中"),), WITH_OFFSETS)[0], engine.decode(ids[-1])


def encode_short(engine):
    engine.encode(("",), EncodeOptions())  # it makes the queue
    options, text = WITH_OFFSETS._replace(pairs=False), "plain <s> text, é 中" * 9
    padded = engine.plan(options._replace(padding=Padding(0, ""), matrices=True)).short_encoder()((text, "a"))
    return engine.plan(options).short_encoder()(text), padded["offset_mapping"].tolist()


def cut_windows(engine):
    with_own_words = WINDOWS_OF_WORDS._replace(split_into_words=False)
    words = engine.encode(([*"windows", "<s>", "of", "wörds"] * 3,), WINDOWS_OF_WORDS)[0]
    return words, engine.encode(("w i n d o w s <s> of wörds",), with_own_words)[0]


def encode_on_threads(engine):
    return engine.encode_flat(("some words, " * 700,) * 8, EncodeOptions()).ids.tobytes()


def train(engine):
    return merging.add_merges(engine, merging.count_corpus(engine, ["zebra zebras שמש"] * 3), 4).spec


@pytest.mark.skipif(not INSTRUMENTED, reason="needs the core of `make test-sanitized`")
@pytest.mark.parametrize("work", [encode_and_decode, encode_short, cut_windows, encode_on_threads, train])
def test_each_allocation_that_fails_raises_memory_error_and_leaves_all_in_order(spec, work):
    if work is train and spec["model"]["type"] != "BPE":
        pytest.skip("the core trains only BPE")
    expected, before = work(Engine(spec)), blocks_in_use()
    countdown = variable("allocations_until_failure")
    for allocations in count():
        engine = Engine(spec)
        countdown.value = allocations
        try:
            work(engine)
        except MemoryError:
            countdown.value = -1
            assert work(engine) == expected
        else:
            break
    unused, countdown.value = countdown.value, -1
    del engine
    assert unused >= 0, f"allocation {allocations} failed in silence"
    assert allocations > 20
    assert blocks_in_use() == before
