"""The first cases of each fuzzer. `make fuzz` runs them for ten minutes each."""

import random

import pytest

from tests.fuzz import encoder, files, masks, splitter, tables


@pytest.mark.parametrize(
    ("fuzzer", "cases"),
    [(splitter, 8000), (encoder, 200), (files, 600), (tables, 300), (masks, 300)],
    ids=lambda value: getattr(value, "__name__", value),
)
def test_the_first_seeds_find_no_fault(request, fuzzer, cases):
    if fuzzer is masks:
        request.getfixturevalue("data")
    for seed in range(cases):
        try:
            fuzzer.check(random.Random(seed))
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
