import json
import random
from contextlib import suppress
from functools import partial
from itertools import count

import numpy as np
import pytest
from tokenizers import Tokenizer

from hf_ext.core.pool import pooling, twin
from hf_ext.core.pool.pooling import Table, pool_flat, pool_texts
from hf_ext.engine.engine import Engine
from tests.awkward import awkward_texts
from tests.core.test_memory import INSTRUMENTED, blocks_in_use, variable
from tests.fuzz import pooling as fuzzer

ROWS = np.array([[1, 0], [0, 2], [3, 4]], np.float32)


def test_a_text_is_the_mean_of_its_rows():
    table, ids, bounds = Table(ROWS), np.array([0, 1, 1, 1, 2]), np.array([0, 4, 4, 5])
    assert pool_flat(table, ids, bounds).tolist() == [[0.25, 1.5], [0, 0], [3, 4]]
    assert pool_flat(table._replace(skipped=0), ids, bounds)[0].tolist() == [0, 2]
    assert pool_flat(table._replace(normalize=True), ids, bounds)[2] == pytest.approx([0.6, 0.8])
    quantized = Table(ROWS, mapping=np.array([2, 2, 0]), weights=np.array([1.0, 3, 5]))
    assert pool_flat(quantized, ids, bounds).tolist() == [[7.5, 10], [0, 0], [5, 0]]


@pytest.mark.parametrize("portable", [False, True])
def test_every_float16_is_read_exactly(portable):
    rows = np.arange(2**16, dtype=np.uint16).view(np.float16).reshape(1, -1)
    found = pool_flat(Table(rows), np.array([0]), np.array([0, 1]), portable)
    np.testing.assert_array_equal(found, rows.astype(np.float32))


def test_random_and_damaged_tables_agree_with_the_twin():
    for seed in range(400):
        fuzzer.check(random.Random(seed))


@pytest.mark.parametrize(("limit", "keep_last"), [(-1, False), (0, False), (5, False), (5, True)])
def test_texts_on_several_threads_get_the_means_of_the_librarys_ids(spec, limit, keep_last, monkeypatch):
    monkeypatch.setattr(pooling, "_CHARACTERS_OF_A_JOB", 200)
    monkeypatch.setattr(pooling, "thread_count", lambda: 3)
    engine, reference = Engine(spec), Tokenizer.from_str(json.dumps(spec))
    table = Table(np.random.default_rng(0).normal(size=(engine.id_limit, 11)).astype(np.float32))
    texts = ("", *awkward_texts(1, 40, ["<s>"]), "some words, " * 3000, "")
    lengths, native = np.array(list(map(len, texts))), engine.native
    vectors, refused = pool_texts(
        table, native.model.encoder, native.pretokenizer, texts, lengths, limit, keep_last
    )
    assert len(refused) < len(texts) / 2
    for row in set(range(len(texts))) - set(refused):
        ids = reference.encode(texts[row], add_special_tokens=False).ids
        kept = ids if limit < 0 else ids[-limit:] if keep_last else ids[:limit]
        np.testing.assert_allclose(vectors[row], twin.pool(table, kept), atol=1e-5)


@pytest.mark.skipif(not INSTRUMENTED, reason="needs the core of `make test-sanitized`")
def test_each_allocation_that_fails_raises_memory_error_and_leaks_nothing(spec):
    engine = Engine(spec)
    table, texts = Table(np.ones((engine.id_limit, 9), np.float32)), ("some words", "é <s> more")
    pool = partial(pool_texts, table, engine.native.model.encoder, engine.native.pretokenizer, texts)
    pool(lengths := np.array([10, 10]))
    before, countdown = blocks_in_use(), variable("allocations_until_failure")
    for allocations in count():
        countdown.value = allocations
        try:
            with suppress(MemoryError):
                assert (pool(lengths)[0] == 1).all()
                break
        finally:
            countdown.value = -1
    assert allocations > 2 and blocks_in_use() <= before


def test_a_token_without_a_row_is_an_error(spec):
    native = Engine(spec).native
    with pytest.raises(ValueError, match="no row"):
        pool_texts(Table(ROWS), native.model.encoder, native.pretokenizer, ("some words",), np.array([10]))
