"""Encoding and decoding, beside stock AutoTokenizer and the fastest peers. `make bench` runs it.

A contender's figure is shown only if its output equals that of `tokenizers.Tokenizer.from_file`.
Stock is the baseline, and is shown either way.
"""

import json
import lzma
import shutil
import subprocess
import sys
from collections import defaultdict

import numpy as np
from tokenizers import Tokenizer

from benchmarks import measure
from benchmarks.contenders import (
    CONTENDERS,
    MAX_LENGTH,
    OURS,
    PEERS,
    STOCK,
    as_matrices,
    flatten,
    pair_matrices,
)
from benchmarks.workload import DATA, LANGUAGES, WORK
from hf_ext.storage import settings
from hf_ext.storage.downloading import find
from tools.shapes import like_gemma

REFERENCE_MODEL = "SmolLM2"
BYTE_LEVEL = (REFERENCE_MODEL, "gpt2", "Qwen 3")
MODELS = {
    REFERENCE_MODEL: "HuggingFaceTB/SmolLM2-135M-Instruct",
    "gpt2": "openai-community/gpt2",
    "Qwen 3": "qwen3",
    "BERT": "google-bert/bert-base-uncased",
    "XLM-R": "FacebookAI/xlm-roberta-base",
    "T5": "google-t5/t5-small",
    "Mistral": "mistral-v1-legacy",
    "Gemma's shape": "mistral-v1",
}
CLOSE_ENOUGH = 0.8  # after the first round, a peer is timed only where it reached this much of the best


def folder_of(model):
    name = MODELS[model]
    if "/" in name:
        settings.load(place := find(name))
        return place.file("tokenizer.json").parent
    source, folder = DATA / "tokenizers" / name, WORK / name
    folder.mkdir(parents=True, exist_ok=True)
    text = lzma.decompress((source / "tokenizer.json.xz").read_bytes())
    if model == "Gemma's shape":
        text = json.dumps(like_gemma(json.loads(text)), ensure_ascii=False).encode()
        (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "PreTrainedTokenizerFast"}')
    else:
        for config in source.glob("*.json"):
            shutil.copyfile(config, folder / config.name)
    (folder / "tokenizer.json").write_bytes(text)
    return folder


def cells_of(model):
    tasks = ["lists", "padded", "offsets", "decode", "flat" if model in BYTE_LEVEL else "pairs"]
    others = ["load", "1 MB word", "4 MB word"]
    if model == REFERENCE_MODEL:
        tasks += ["prompt", "chat"]
        others += ["1 million spaces", "4 million spaces"]
    return [f"{task}/{language}" for task in tasks for language in LANGUAGES] + [
        f"{task}/other" for task in others
    ]


class Reference:
    """The same work, done by the library that defines what is right."""

    def __init__(self, folder):
        self.library, self._ids = Tokenizer.from_file(str(folder / "tokenizer.json")), {}
        self.library.no_truncation()
        self.library.no_padding()

    def lists(self, texts):
        new = [text for text in texts if text not in self._ids]
        self._ids.update(
            zip(new, (row.ids for row in self.library.encode_batch_fast(new, False, False)), strict=True)
        )
        return list(map(self._ids.get, texts))

    def one(self, text):
        return self.lists([text])[0]

    def flat(self, texts):
        return flatten(self.lists(texts))[0]

    def padded(self, texts):
        return as_matrices(*flatten([row[:MAX_LENGTH] for row in self.lists(texts)]))

    def pairs(self, pairs):
        self.library.enable_truncation(MAX_LENGTH)
        rows = self.library.encode_batch_fast(pairs)
        self.library.no_truncation()
        return pair_matrices(
            [np.array(row.ids, int) for row in rows], [np.array(row.type_ids, int) for row in rows]
        )

    def offsets(self, texts):
        return [row.offsets for row in self.library.encode_batch(texts, False, False)]

    def decode(self, rows):
        return self.library.decode_batch(rows, skip_special_tokens=False)


def timings(python, name, folder, cells, *flags, **options):
    command = [python, "-m", "benchmarks.measure", name, folder, *flags, *cells]
    return json.loads(subprocess.check_output(command, **options)) if cells else {}


def run_model(model, rounds, peer_python):
    """By cell, then by contender: the rate in each round. A peer whose output differs is left out."""
    folder, cells = folder_of(model), cells_of(model)
    reference, rates = Reference(folder), defaultdict(dict)
    expected = {
        cell: measure.measure(lambda: reference, *cell.split("/"))[1]
        for cell in cells
        if not cell.startswith(("load", "prompt", "chat"))
    }
    for number in range(rounds):
        for name in CONTENDERS:
            print(f"{model}, round {number + 1}: {name}", file=sys.stderr)
            own = [cell for cell in cells if not number or name in rates[cell]]
            flags = ["--unchecked"] if number else []
            for cell, (rate, output) in timings(
                peer_python if name in PEERS else sys.executable, name, folder, own, *flags
            ).items():
                if number or name == STOCK or output == expected.get(cell):
                    rates[cell].setdefault(name, []).append(rate)
                elif name == OURS:
                    raise AssertionError(f"wrong output for {model}: {cell}")
        for row in rates.values() if not number else ():
            best = max((runs[0] for name, runs in row.items() if name in PEERS), default=0)
            for name in [name for name in PEERS if name in row and row[name][0] < CLOSE_ENOUGH * best]:
                del row[name]
    return rates


def run(models, rounds, peer_python):
    """By (model, task, corpus), then by contender: the rate in each round."""
    return {
        (model, *cell.split("/")): row
        for model in models
        for cell, row in run_model(model, rounds, peer_python).items()
    }
