"""Signals are handled all through long work. benchmarks/interrupts.py measures how soon."""

import signal

import pytest

from hf_ext.core.base.packed import uint64s
from hf_ext.core.train.counting import count_words
from hf_ext.core.train.trainer import learn_merges
from hf_ext.engine.engine import Engine
from hf_ext.engine.options import EncodeOptions

SIZE = 60_000_000


def interrupt_at_third_check(work):
    """A signal is always pending. Were the work one unbroken call, the handler would run just once in it."""
    checks = []

    def handler(_, frame):
        checks.append((frame.f_code, frame.f_lasti))
        if checks[-3:] == checks[-1:] * 3:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            raise KeyboardInterrupt

    previous = signal.signal(signal.SIGVTALRM, handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.001, 0.001)
    try:
        with pytest.raises(KeyboardInterrupt):
            work()
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


@pytest.mark.parametrize(
    ("unit", "repeats", "rows"),
    [("word ", SIZE // 5, 1), ("word ", SIZE // 5, 2), ("word ", 50, SIZE // 250), ("=", SIZE // 2, 1)],
)
def test_encoding_stops_and_the_engine_goes_on_working(spec, unit, repeats, rows):
    engine = Engine(spec)
    expected = engine.encode(("word ===",), EncodeOptions())
    texts = (unit * repeats,) * rows
    interrupt_at_third_check(lambda: engine.encode_flat(texts, EncodeOptions()))
    assert engine.encode(("word ===",), EncodeOptions()) == expected


def test_a_text_that_is_copied_in_slices_gets_the_ids_of_its_parts(spec):
    engine, unit, repeats = Engine(spec), " naïve 世界 🦒", 500_000
    one, two = engine.encode((unit, unit * 2), EncodeOptions())[0]["input_ids"]
    long = engine.encode(("", unit * repeats), EncodeOptions(("attention_mask", "token_type_ids")))[0]
    assert long["input_ids"][1] == one + two[len(one) :] * (repeats - 1)
    size = len(long["input_ids"][1])
    assert long["attention_mask"][1] == [1] * size and long["token_type_ids"][1] == [0] * size
    with pytest.raises(ValueError, match="row 1"):
        engine.encode_flat(("", unit * repeats + "\ud800"), EncodeOptions())


def test_counting_stops(spec, monkeypatch):
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "false")
    pretokenizer, text = Engine(spec).native.pretokenizer, "word " * (SIZE // 5)
    interrupt_at_third_check(lambda: count_words([text], pretokenizer))


def test_the_trainers_set_up_stops():
    size = SIZE // 2
    merges = learn_merges([b"a"], bytes(4 * size), uint64s([0, size]), uint64s([1]))
    interrupt_at_third_check(lambda: next(merges))
