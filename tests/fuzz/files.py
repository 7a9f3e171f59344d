"""Damaged tokenizer.json files: each gets a ValueError, or runs exactly as in the library."""

import copy
import json
from functools import cache
from random import Random

from tokenizers import Tokenizer

from hf_ext.adapters.tokenizers import as_value_error
from hf_ext.engine.engine import Engine
from hf_ext.engine.options import EncodeOptions
from hf_ext.training import from_scratch
from tests.fuzz.pipelines import KINDS, random_spec

TEXTS = ("the cat's 42 mats<eos> é", "", "  the\n\nשלום")
JUNK = [None, True, False, 0, 1, -1, 7, 300, 2**31, 2**64, 1.5, "", " ", "a", "Ġ", "a b", "<eos>", "\ud800"]
JUNK += [
    [],
    {},
    ["a"],
    ["a", "b"],
    [["t", "h"]],
    {"a": 0},
    {"type": "NFC"},
    {"type": "Sequence"},
    "BPE",
    "Unigram",
]
# The library lets these pass, and then gives wrong ids or runs out of memory.
OUR_OWN_CHECKS = ("gives the id", "ids run from", "surrogate", "not in the vocabulary", "model.type")


@cache
def sound_specs():
    corpus, unknown = ["the cat sat on the mat, the cat's 42 mats é"], {"unk_token": "<unk>"}
    engines = [
        from_scratch.train_byte_bpe(corpus, from_scratch.Request(270), name) for name in ("smollm2", "qwen")
    ]
    engines += [from_scratch.train_char_bpe(corpus, from_scratch.Request(28, **unknown))]
    engines += [from_scratch.train_words(corpus, from_scratch.Request(**unknown))]
    wordpiece = {"type": "WordPiece", "continuing_subword_prefix": "##", "max_input_chars_per_word": 9}
    unigram = {"type": "Unigram", "unk_id": 3, "vocab": [[t, -1.0] for t in engines[2].vocabulary.ids]}
    specs = [engine.spec for engine in engines]
    return [
        *specs,
        *specs[:2],
        specs[3] | {"model": specs[3]["model"] | wordpiece},
        specs[2] | {"model": unigram},
        *(random_spec(Random(seed), corpus[0], kind) for kind in KINDS[1:] for seed in range(3)),
    ]


def damage(rng, spec):
    parent, key = spec, rng.choice([*spec, "model"] if "model" in spec else list(spec))
    while isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.8:
        parent = parent[key]
        key = rng.choice(list(parent)) if isinstance(parent, dict) else rng.randrange(len(parent))
    action = rng.random()
    if action < 0.25:
        del parent[key]
    elif action < 0.35 and isinstance(parent, list):
        parent.insert(rng.randrange(len(parent)), copy.deepcopy(parent[key]))
    elif action < 0.5 and isinstance(parent, dict):
        name = rng.choice(
            ["dropout", "unk_token", "byte_fallback", "ignore_merges", "continuing_subword_prefix"]
        )
        parent[name] = rng.choice([None, True, False, 0, "", "a"])
    else:
        parent[key] = copy.deepcopy(rng.choice(JUNK))


def outcome(work, *arguments):
    try:
        return work(*arguments)
    except ValueError:
        return "refused"


def check(rng):
    spec = copy.deepcopy(rng.choice(sound_specs()))
    for _ in range(rng.choice([1, 1, 2, 3])):
        damage(rng, spec)

    def load_reference():
        with as_value_error():
            return Tokenizer.from_str(json.dumps(spec))

    try:
        engine = Engine(copy.deepcopy(spec))
    except ValueError as error:
        if isinstance(spec.get("model"), dict) and "type" not in spec["model"]:
            return  # the library would take a broken model for one of a simpler type
        assert (
            any(reason in str(error) for reason in OUR_OWN_CHECKS) or outcome(load_reference) == "refused"
        ), error
        return
    reference = load_reference()

    def run_reference():
        with as_value_error():
            return [(encoding.ids, encoding.offsets) for encoding in reference.encode_batch(TEXTS)]

    def run_ours():
        columns = engine.encode(TEXTS, EncodeOptions(("offset_mapping",), missing_bytes="ignore"))[0]
        return list(zip(*columns.values(), strict=True))

    if spec["model"].get("dropout") != 1:
        assert outcome(run_ours) == outcome(run_reference)
    assert {token: engine.token_to_id(token) for token in reference.get_vocab()} == reference.get_vocab()
