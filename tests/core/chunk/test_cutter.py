"""The C core against its twin, on seeded texts. The twin measures with the `tokenizers` library."""

import json
import random
from contextlib import suppress
from itertools import count

import pytest
import regex
import tokenizers

from hf_ext.core.chunk import pack_twin
from hf_ext.core.chunk.cutter import Meter, Ruler, Sizes, cut
from hf_ext.engine.engine import Engine
from tests.awkward import awkward_texts, wild_text
from tests.core.test_memory import INSTRUMENTED, blocks_in_use, variable
from tests.documents import GRAPHEME_PARTS, document


def ruler_of(spec, on_core=True):
    library, native = tokenizers.Tokenizer.from_str(json.dumps(spec)), Engine(spec).native
    return Ruler(
        lambda text: len(library.encode(text, add_special_tokens=False)),
        lambda text: [start for start, _ in library.encode(text, add_special_tokens=False).offsets],
        Meter(native.model.encoder, native.pretokenizer, False) if on_core else None,
    )


def sizes_of(ruler, limit, overlap=0, prefix=""):
    return Sizes(prefix, limit, limit - ruler.count_tokens(prefix), overlap, 2)


@pytest.mark.parametrize("on_core", [True, False])
def test_the_core_gives_the_chunks_of_its_twin(spec, on_core, exhaustive):
    ruler = ruler_of(spec | {"post_processor": None}, on_core)
    for seed in range(3000 if exhaustive else 80 if on_core else 10):
        rng = random.Random(seed)
        text = document(rng, 4) if seed % 2 else wild_text(rng, ["<s>", ". ", "\n# ", "\n```\n", "\n---\n"])
        sizes = sizes_of(ruler, rng.choice([8, 13, 40, 150]), prefix=rng.choice(["", "", "a: "]))
        sizes = sizes._replace(overlap=rng.choice([0, rng.randrange(sizes.room)]))
        assert cut(text, ruler, sizes) == pack_twin.cut(text, ruler, sizes), seed


def test_graphemes_are_those_of_the_regex_library():
    """Every grapheme is one token here, and a chunk holds one."""
    ruler = Ruler(
        lambda text: len(regex.findall(r"\X", text)),
        lambda text: [grapheme.start() for grapheme in regex.finditer(r"\X", text)],
    )
    rng = random.Random(0)
    for _ in range(2000):
        text = "".join(rng.choices(rng.sample(GRAPHEME_PARTS, 4), k=8))
        assert [chunk[0] for chunk in cut(text, ruler, Sizes("", 1, 1, 0, 0))] == regex.findall(r"\X", text)


def test_counts_are_the_lengths_of_the_ids(spec):
    ruler, texts = ruler_of(spec), (*awkward_texts(3, 200, ["<s>"]), "word " * 3000, "x" * 5000)
    counts = ruler.meter.count_tokens(texts)
    assert counts.count(None) < 20
    assert counts == [n and ruler.count_tokens(text) for n, text in zip(counts, texts, strict=True)]
    assert not any(ruler.count_tokens(text) for n, text in zip(counts, texts, strict=True) if n == 0)


def test_a_text_of_many_blocks_is_covered_by_chunks_that_fit(spec):
    ruler = ruler_of(spec)
    text = document(random.Random(1), 150) + "中" * 12_000 + "x" * 40_000 + " " * 70_000 + "end"
    chunks = cut(text, ruler, sizes_of(ruler, 200))
    assert "".join("".join(chunk[0] for chunk in chunks).split()) == "".join(text.split())
    assert all(tokens == ruler.count_tokens(part) + 2 <= 202 for part, _, _, tokens in chunks)


def test_an_error_of_the_tokenizer_comes_through_and_nothing_leaks(spec):
    ruler = ruler_of(spec)
    failing = [Ruler(lambda text: 1 // 0, ruler.token_starts), Ruler(len, lambda text: [1 // 0])]
    sizes = sizes_of(ruler, 9, 2, "a: ")

    def calls(rounds):
        for _ in range(rounds):
            cut("One, two. é three\n\nfour five six seven", ruler, sizes)
            ruler.meter.count_tokens(("a", "b c"))
            with suppress(UnicodeError):
                ruler.meter.count_tokens(("a", "\ud800"))
            for each in failing:
                with pytest.raises(ZeroDivisionError):
                    cut("One", each, sizes)

    calls(50)
    before = blocks_in_use()
    calls(500)
    assert blocks_in_use() - before < 100


@pytest.mark.skipif(not INSTRUMENTED, reason="needs the core of `make test-sanitized`")
@pytest.mark.parametrize("on_core", [True, False])
def test_each_allocation_that_fails_raises_memory_error(spec, on_core):
    ruler, text = ruler_of(spec, on_core), document(random.Random(2), 5) + " <s> " + "中" * 60
    sizes = sizes_of(ruler, 30, 8, "a: ")

    def work():
        return cut(text, ruler, sizes), on_core and ruler.meter.count_tokens((text, "a"))

    expected, before, countdown = work(), blocks_in_use(), variable("allocations_until_failure")
    for allocations in count():
        countdown.value = allocations
        try:
            work()
        except MemoryError:
            countdown.value = -1
            assert work() == expected
        else:
            break
    unused, countdown.value = countdown.value, -1
    assert unused >= 0, f"allocation {allocations} failed in silence"
    assert allocations > 5
    assert blocks_in_use() <= before
