from concurrent.futures import ThreadPoolExecutor

import pytest

from hf_ext.core.encode import encoder
from hf_ext.core.train import counting
from hf_ext.engine.engine import Engine
from hf_ext.engine.options import EncodeOptions
from tests.awkward import awkward_texts

TEXTS = tuple(awkward_texts(2, 1500, ["<s>"]))


@pytest.fixture(autouse=True)
def five_cores(monkeypatch):
    for module in (encoder, counting):
        monkeypatch.setattr(module, "thread_count", lambda: 5)


def test_callers_that_each_start_workers_share_one_engine(spec):
    engine = Engine(spec)
    expected = [engine.encode((text,), EncodeOptions())[0]["input_ids"][0] for text in TEXTS]

    def work(turn):
        if turn % 4 == 0:
            with pytest.raises(ValueError, match="row 1500"):
                engine.encode((*TEXTS, "\ud800"), EncodeOptions())
        return engine.encode(TEXTS, EncodeOptions())[0]["input_ids"] == expected

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(24)))


def test_counting_on_threads_adds_up(spec):
    pretokenizer = Engine(spec).native.pretokenizer
    once = counting.count_words(TEXTS, pretokenizer).as_dict()
    assert counting.count_words(TEXTS * 9, pretokenizer).as_dict() == {
        word: 9 * n for word, n in once.items()
    }
