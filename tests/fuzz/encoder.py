"""Random tokenizers of every kind, texts, pairs and options: each column and decoding against the library."""

import json

from tokenizers import Tokenizer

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
    truncation = Truncation(
        rng.choice([6, 7, 8, 9, 70, 71, 600]), 0, rng.choice(STRATEGIES[:1] + STRATEGIES), rng.choice(SIDES)
    )
    padding = Padding(
        0, "!", rng.choice([None, 9]), rng.choice([None, 4]), rng.choice(SIDES), rng.randrange(2)
    )
    return EncodeOptions(
        columns=tuple(name for name in (*COLUMNS[1:], "length") if coin(rng)),
        add_special_tokens=coin(rng),
        split_special_tokens=coin(rng, 0.2),
        truncation=rng.choice([None, truncation]),
        padding=rng.choice([None, padding]),
        pairs=coin(rng, 0.4),
        matrices=coin(rng),
        missing_bytes="ignore",
    )


def library_columns(library, inputs, options):
    library.encode_special_tokens = options.split_special_tokens
    library.enable_truncation(
        **options.truncation._asdict()
    ) if options.truncation else library.no_truncation()
    library.enable_padding(**options.padding._asdict()) if options.padding else library.no_padding()
    with as_value_error():
        return columns_of(library.encode_batch(inputs, False, options.add_special_tokens), options.columns)


def our_columns(engine, inputs, options):
    columns, encodings = engine.encode(inputs, options)
    assert encodings is None, "the library took the whole call"
    return {name: rows if isinstance(rows, list) else rows.tolist() for name, rows in columns.items()}


def check(rng):
    texts = [wild_text(rng, ["▁", "##", "<unk>", "<0x41>"]) for _ in range(rng.choice([1, 4, 12]))]
    spec = random_spec(rng, "".join(texts)[:2000], rng.choice(KINDS))
    engine, library = Engine(spec), Tokenizer.from_str(json.dumps(spec))
    # The sample can hold the text of a byte's token, and merges may then spell it.
    if not engine.native:
        assert "tokens of single bytes" in engine.reason
        return
    for _ in range(6):
        options = random_options(rng)
        inputs = tuple((text, rng.choice(texts)) if options.pairs else text for text in texts)
        # Now and then the batch is large enough for threads.
        inputs *= 1 + 60_000 // (len("".join(texts)) + 500) if coin(rng, 0.03) else 1
        expected = outcome(library_columns, library, inputs, options)
        with library_rows() as refused:
            assert outcome(our_columns, engine, inputs, options) == expected, options
        assert not refused or expected == "refused" or engine.native.text.may_refuse or engine.missing_bytes
        ids, skip = rng.choices(range(len(engine)), k=rng.randrange(20)), coin(rng)
        for row in (ids, [] if expected == "refused" else expected["input_ids"][0]):
            with on_core():
                assert engine.decode(row, skip) == library.decode(row, skip), row
