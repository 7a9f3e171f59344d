"""Random byte-level tokenizers, texts and options: ids, offsets and decoding against the library."""

import json

from tokenizers import Tokenizer

from hf_ext.core.models.bpe.alphabet import ALPHABET, to_printable
from hf_ext.core.text.patterns import Pattern
from hf_ext.engine.engine import Engine
from hf_ext.engine.options import EncodeOptions, Padding, Truncation
from hf_ext.spec import recipes
from hf_ext.spec.added import added_token
from hf_ext.spec.wrapping import with_wrapping
from tests.awkward import wild_text

FLAGS = ("single_word", "lstrip", "rstrip", "normalized")


def random_spec(rng, sample):
    """Its merges join what lies side by side in the sample, so that they apply."""
    missing = set(rng.sample(ALPHABET, rng.choice([0, 0, 3])))
    tokens = [char for char in ALPHABET if char not in missing]
    symbols, merges = [char for char in to_printable(sample.encode()) if char not in missing], []
    for _ in range(min(rng.choice([0, 10, 200]), len(symbols) - 1)):
        at = rng.randrange(len(symbols) - 1)
        merges.append(symbols[at : at + 2])
        symbols[at : at + 2] = ["".join(merges[-1])]
        tokens.append(symbols[at])
    if rng.random() < 0.3:
        rng.shuffle(merges)
    spec = recipes.byte_bpe(rng.choice(list(Pattern)), recipes.number(tokens), merges)
    spec["model"]["ignore_merges"] = rng.random() < 0.3
    spec["normalizer"] = rng.choice([None, {"type": "NFC"}])
    for at in rng.sample(range(len(sample)), min(rng.choice([0, 1, 4]), len(sample))):
        flags = {flag: rng.random() < 0.25 for flag in FLAGS}
        content = sample[at : at + rng.randint(1, 5)]
        # The library panics when one token strips the whitespace that the next is made of.
        known = [token["content"] for token in spec["added_tokens"]]
        if not content.isspace() and not any(other[0] == content[0] for other in known):
            spec["added_tokens"].append({"id": 0} | added_token(content, rng.random() < 0.5, **flags))
    first, last = (rng.choice([None, (tokens[at], at)]) for at in (0, 1))
    return with_wrapping(spec, first, last)


def random_options(rng):
    side = ("left", "right")
    return EncodeOptions(
        columns=("attention_mask", *rng.choice([(), ("offset_mapping", "special_tokens_mask")])),
        add_special_tokens=rng.random() < 0.5,
        split_special_tokens=rng.random() < 0.2,
        truncation=rng.choice([None, Truncation(rng.choice([2, 3, 9, 70, 600]), direction=rng.choice(side))]),
        padding=rng.choice(
            [None, Padding(0, "!", rng.choice([None, 9]), rng.choice([None, 4]), rng.choice(side))]
        ),
        matrices=rng.random() < 0.5,
        missing_bytes="ignore",
    )


def check(rng):
    texts = [wild_text(rng) for _ in range(rng.choice([1, 4, 12]))]
    spec = random_spec(rng, "".join(texts)[:2000])
    engine, library = Engine(spec), Tokenizer.from_str(json.dumps(spec))
    for _ in range(6):
        options = random_options(rng)
        library.encode_special_tokens = options.split_special_tokens
        library.enable_truncation(
            **options.truncation._asdict()
        ) if options.truncation else library.no_truncation()
        library.enable_padding(**options.padding._asdict()) if options.padding else library.no_padding()
        expected = library.encode_batch(texts, add_special_tokens=options.add_special_tokens)
        # Now and then the batch is large enough for threads.
        copies = 1 + 60_000 // (len("".join(texts)) + 500) if rng.random() < 0.03 else 1
        for name, rows in engine.encode(tuple(texts) * copies, options)[0].items():
            attribute = {"input_ids": "ids", "offset_mapping": "offsets"}.get(name, name)
            wanted = [getattr(encoding, attribute) for encoding in expected] * copies
            assert [list(row) for row in rows] == wanted, (name, options)
        for ids in (expected[0].ids, rng.choices(range(len(engine)), k=rng.randrange(20))):
            skip = rng.random() < 0.5
            assert engine.decode(ids, skip) == library.decode(ids, skip), ids
