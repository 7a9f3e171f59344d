"""A child must not wait for a thread that only its parent has."""

import os
import signal
import threading

import pytest

import hf_ext
from hf_ext.core import _core
from hf_ext.engine.engine import Engine

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*multi-threaded"),
]


@pytest.mark.parametrize(
    ("owner", "name", "work"),
    [
        (_core, "new_bpe", lambda tokenizer: tokenizer.encode("low")),
        (_core, "new_pretokenizer", lambda tokenizer: tokenizer.encode("low")),
        (Engine, "with_tokens", lambda tokenizer: tokenizer.add_tokens(["<new>"])),
    ],
    ids=["first call", "first split", "adding a token"],
)
def test_a_child_works_though_a_thread_was_in_the_middle_of_the_same_work(monkeypatch, owner, name, work):
    trained = hf_ext.ByteBPETokenizer.train(["low lower"], 261)
    tokenizer = hf_ext.ByteBPETokenizer(tokenizer_object=trained.backend_tokenizer)
    inside, forked, original = threading.Event(), threading.Event(), getattr(owner, name)

    def held_up(*arguments):
        if threading.current_thread() is thread:
            inside.set()
            forked.wait(60)
        return original(*arguments)

    monkeypatch.setattr(owner, name, held_up)
    thread = threading.Thread(target=work, args=[tokenizer])
    thread.start()
    assert inside.wait(60)
    if (child := os.fork()) == 0:
        try:
            signal.alarm(30)
            os._exit(0 if work(tokenizer) else 1)
        finally:
            os._exit(2)
    forked.set()
    thread.join()
    assert os.waitpid(child, 0)[1] == 0
