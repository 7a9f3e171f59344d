import tracemalloc

from hf_ext.refit import texts


def test_a_large_corpus_is_not_held_in_memory(monkeypatch):
    monkeypatch.setattr(texts, "_BYTES_IN_MEMORY", 10_000)
    tracemalloc.start()
    try:
        learned, aside = texts.set_aside(texts.chunked(f"ש{number:1000}" for number in range(5000)))
        assert tracemalloc.get_traced_memory()[1] < 500_000
    finally:
        tracemalloc.stop()
    assert sorted(int(chunk[1:]) for chunk in (*learned, *aside)) == list(range(5000))
    assert learned[-1:] == [f"ש{4999:1000}\n"]
