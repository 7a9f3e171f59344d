"""Random tokenizers of every kind, texts, pairs and options: each column and decoding against the library."""

import json
from collections import Counter
from functools import partial
from itertools import pairwise

from tokenizers import Tokenizer, processors

from hf_ext.adapters.tokenizers import as_value_error
from hf_ext.core.encode.encoder import COLUMNS, STRATEGIES
from hf_ext.engine.engine import Engine
from hf_ext.engine.library import columns_of
from hf_ext.engine.options import EncodeOptions, Padding, Truncation
from tests.awkward import wild_text
from tests.fuzz.files import outcome
from tests.fuzz.pipelines import KINDS, coin, random_spec
from tests.on_core import library_rows, on_core

SIDES = ("left", "right")


def random_options(rng):
    overflow = coin(rng, 0.35)
    truncation = Truncation(
        rng.choice([6, 7, 8, 9, 70, 71, 600]),
        rng.choice([0, 0, 1, 2, 30]) if overflow else 0,
        rng.choice(STRATEGIES[:1] + STRATEGIES),
        rng.choice(SIDES),
    )
    truncation = truncation._replace(stride=min(truncation.stride, max(truncation.max_length - 7, 0)))
    padding = Padding(
        0, "!", rng.choice([None, 9]), rng.choice([None, 4]), rng.choice(SIDES), rng.randrange(2)
    )
    return EncodeOptions(
        columns=tuple(name for name in (*COLUMNS[1:], "length") if coin(rng)),
        add_special_tokens=coin(rng),
        split_special_tokens=coin(rng, 0.2),
        truncation=rng.choice([None, truncation, truncation]),
        padding=rng.choice([None, padding]),
        overflow=overflow,
        pairs=coin(rng, 0.4),
        split_into_words=coin(rng, 0.3),
        matrices=coin(rng),
        missing_bytes="ignore",
    )


def random_inputs(rng, texts, options):
    if options.overflow and options.pairs:  # each window of one text meets each of the other
        texts = [text[:40] for text in texts]
    if options.split_into_words:
        cuts = [sorted(rng.choices(range(len(text) + 1), k=rng.choice([0, 1, 2, 9]))) for text in texts]
        texts = [[text[a:b] for a, b in pairwise(at)] for text, at in zip(texts, cuts, strict=True)]
    return tuple((text, rng.choice(texts)) if options.pairs else text for text in texts)


def library_columns(library, inputs, options):
    library.encode_special_tokens = options.split_special_tokens
    library.enable_truncation(
        **options.truncation._asdict()
    ) if options.truncation else library.no_truncation()
    library.enable_padding(**options.padding._asdict()) if options.padding else library.no_padding()
    with as_value_error():
        firsts = library.encode_batch(inputs, options.split_into_words, options.add_special_tokens)
    if not options.overflow:
        return columns_of(firsts, options.columns)
    windows = [(at, row) for at, first in enumerate(firsts) for row in (first, *first.overflowing)]
    numbers = {"overflow_to_sample_mapping": [at for at, _ in windows]}
    return columns_of([row for _, row in windows], options.columns) | numbers


def has_a_cut_that_makes_no_windows(library, inputs, options):
    """Whether a text is cut to nothing. The library then puts it whole in a window, and the core asks it."""
    if not (options.overflow and options.truncation):
        return False
    library.no_padding()
    encode = partial(library.encode_batch, inputs, options.split_into_words)
    kept = encode(options.add_special_tokens)
    return any(
        row.overflowing and min(Counter(row.special_tokens_mask)[0], 2) <= options.pairs for row in kept
    )


def our_columns(engine, inputs, options):
    columns, encodings = engine.encode(inputs, options)
    assert encodings is None, "the library took the whole call"
    return as_lists(columns)


def as_lists(columns):
    columns = {name: rows if isinstance(rows, list) else rows.tolist() for name, rows in columns.items()}
    if "offset_mapping" in columns:
        columns["offset_mapping"] = [list(map(tuple, row)) for row in columns["offset_mapping"]]
    return columns


def but_sequences(columns):
    return columns if columns == "refused" else columns | {"sequence_ids": None}


def check(rng):
    texts = [wild_text(rng, ["▁", "##", "<unk>", "<0x41>"]) for _ in range(rng.choice([1, 4, 12]))]
    spec = random_spec(rng, "".join(texts)[:2000], rng.choice(KINDS))
    engine, library = Engine(spec), Tokenizer.from_str(json.dumps(spec))
    bare = None
    if library.post_processor is None:  # stock gives it one that changes nothing but the sequence ids
        bare = Tokenizer.from_str(json.dumps(spec))
        library.post_processor = processors.TemplateProcessing(single="$A", pair="$A $B:1")
    # The sample can hold the text of a byte's token, and merges may then spell it.
    if not engine.native:
        assert "tokens of single bytes" in engine.reason
        return
    for _ in range(6):
        options = random_options(rng)
        inputs = random_inputs(rng, texts, options)
        # Now and then the batch is large enough for threads.
        inputs *= 1 + 60_000 // (len("".join(texts)) + 500) if coin(rng, 0.03) else 1
        expected = outcome(library_columns, library, inputs, options)
        if bare:
            assert but_sequences(outcome(library_columns, bare, inputs, options)) == but_sequences(expected)
        with library_rows() as refused:
            assert outcome(our_columns, engine, inputs, options) == expected, options
        if refused and not (expected == "refused" or engine.native.text.may_refuse or engine.missing_bytes):
            assert has_a_cut_that_makes_no_windows(library, inputs, options)
        if expected != "refused" and (short := engine.plan(options).short_encoder()):
            if options.padding and (matrices := short(inputs)):
                assert as_lists(matrices) == expected, options
            if not options.padding and (row := short(inputs[0])):
                assert row == {name: rows[0] for name, rows in expected.items()}, options
        ids, skip = rng.choices(range(len(engine)), k=rng.randrange(20)), coin(rng)
        for row in (ids, [] if expected == "refused" else expected["input_ids"][0]):
            with on_core():
                assert engine.decode(row, skip) == library.decode(row, skip), row
