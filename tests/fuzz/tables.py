"""Damaged Precompiled tables: each gets a ValueError, or runs exactly as in the library."""

import json
from base64 import b64encode

from tokenizers import Tokenizer

from hf_ext.adapters.tokenizers import as_value_error
from hf_ext.engine.engine import Engine
from hf_ext.engine.options import EncodeOptions
from hf_ext.spec import recipes
from hf_ext.spec.spelling import BYTE_TOKENS
from tests.awkward import wild_text
from tests.fuzz.files import outcome
from tests.fuzz.pipelines import random_table

SPEC = recipes.fallback_bpe(recipes.number(BYTE_TOKENS), [])


def damage(rng, table):
    in_use = [at for at, byte in enumerate(table) if byte]
    if rng.random() < 0.15:
        del table[rng.randrange(len(table)) + 1 :]
    else:
        table[min(rng.choice(in_use or [0]) ^ rng.randrange(4), len(table) - 1)] ^= 1 << rng.randrange(8)


def check(rng):
    text = wild_text(rng) + "ab"
    table = bytearray(random_table(rng, text))
    for _ in range(rng.choice([1, 1, 5])):
        damage(rng, table)
    table[3:4] = bytes(len(table[3:4]))  # the library would reserve gigabytes for such a size
    spec = SPEC | {"normalizer": {"type": "Precompiled", "precompiled_charsmap": b64encode(table).decode()}}

    def reference():
        with as_value_error():
            return [Tokenizer.from_str(json.dumps(spec)).encode(text).ids]

    assert outcome(lambda: Engine(spec).encode((text,), EncodeOptions())[0]["input_ids"]) == outcome(
        reference
    )
