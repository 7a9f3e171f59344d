"""Encoding and decoding, beside stock AutoTokenizer and the fastest peers. `make bench` runs it.

A contender's figure is shown only if its output equals that of `tokenizers.Tokenizer.from_file`.
Stock is the baseline, and is shown either way.
"""

import json
import lzma
import statistics
import subprocess
import sys
from collections import defaultdict
from itertools import chain
from types import SimpleNamespace

import numpy as np
from tokenizers import Tokenizer

from benchmarks import measure
from benchmarks.contenders import CONTENDERS, MAX_LENGTH, OURS, PEERS, STOCK, as_matrices, flatten
from benchmarks.workload import DATA, LANGUAGES, WORK
from hf_ext.storage import settings
from hf_ext.storage.downloading import find

REFERENCE_MODEL = "SmolLM2"


def fetched(name):
    """A repository's folder in the cache, once its tokenizer is there."""
    settings.load(place := find(name))
    return place.file("tokenizer.json").parent


def model_folders():
    qwen = WORK / "qwen3"
    qwen.mkdir(parents=True, exist_ok=True)
    packed = DATA / "tokenizers" / "qwen3" / "tokenizer.json.xz"
    (qwen / "tokenizer.json").write_bytes(lzma.decompress(packed.read_bytes()))
    return {
        REFERENCE_MODEL: fetched("HuggingFaceTB/SmolLM2-135M-Instruct"),
        "gpt2": fetched("openai-community/gpt2"),
        "Qwen 3": qwen,
    }


def expected_outputs(folder, with_extras):
    """The same work, done by the library that defines what is right."""
    library = Tokenizer.from_file(str(folder / "tokenizer.json"))

    def lists(texts):
        return [encoding.ids for encoding in library.encode_batch_fast(texts)]

    reference = SimpleNamespace(
        lists=lists,
        flat=lambda texts: np.fromiter(chain.from_iterable(lists(texts)), np.uint32),
        padded=lambda texts: as_matrices(*flatten([row[:MAX_LENGTH] for row in lists(texts)])),
        offsets=lambda texts: [encoding.offsets for encoding in library.encode_batch(texts)],
        decode=lambda rows: library.decode_batch(rows, skip_special_tokens=False),
    )
    results = {language: measure.bulk(reference, language) for language in LANGUAGES}
    results["other"] = measure.worst_cases(reference) if with_extras else {}
    return {(group, task): output for group, tasks in results.items() for task, (_, output) in tasks.items()}


def run(rounds, peer_python):
    """By (model, task, corpus), then by contender: the median rate, or None where the output differs."""
    rates = defaultdict(lambda: defaultdict(list))
    for model, folder in model_folders().items():
        is_reference = model == REFERENCE_MODEL
        expected = expected_outputs(folder, is_reference)
        names = [name for name in CONTENDERS if name != STOCK or is_reference]
        for name in names * rounds:
            print(f"{model}: {name}", file=sys.stderr)
            command = [
                peer_python if name in PEERS else sys.executable,
                "-m",
                "benchmarks.measure",
                name,
                folder,
            ]
            printed = subprocess.check_output([*command, *["--extras"] * is_reference])
            for group, tasks in json.loads(printed).items():
                for task, (rate, output) in tasks.items():
                    exact = output == expected.get((group, task))
                    if name == OURS and not exact:
                        raise AssertionError(f"wrong output for {model}: {task}, {group}")
                    rates[model, task, group][name].append(rate if exact or name == STOCK else None)
    return {
        key: {name: None if None in runs else statistics.median(runs) for name, runs in row.items()}
        for key, row in rates.items()
    }
