"""Encoding and decoding, beside stock AutoTokenizer and the fastest peers. `make bench` runs it.

A contender's figure is shown only if its output equals that of `tokenizers.Tokenizer.from_file`.
Stock is the baseline, and is shown either way.
For calls that only transformers has, the reference is its generic class, which keeps the file's pipeline.
"""

import json
import lzma
import shutil
import sys
from contextlib import ExitStack, closing

import numpy as np
from tokenizers import Tokenizer

from benchmarks import measure
from benchmarks.contenders import (
    CONTENDERS,
    MAX_LENGTH,
    OURS,
    PEERS,
    STOCK,
    Stock,
    as_matrices,
    flatten,
    pair_matrices,
)
from benchmarks.measure import STOCK_CALLS, Worker
from benchmarks.workload import DATA, LANGUAGES, WORK
from hf_ext.storage import settings
from hf_ext.storage.downloading import find
from tools.shapes import like_gemma

REFERENCE_MODEL = "SmolLM2"
BYTE_LEVEL = (REFERENCE_MODEL, "gpt2", "Qwen 3")
OF_EACH_KIND = (REFERENCE_MODEL, "BERT", "XLM-R", "Mistral")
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
CLOSE_ENOUGH = 0.7  # after the first round, a peer is timed only where it reached this much of the best
STOCK_ROUNDS = 3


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


def tasks_of(model):
    """Each with its corpora."""
    tasks = ["lists", "padded", "offsets", "decode", "flat" if model in BYTE_LEVEL else "pairs"]
    tasks += ["prompt", *STOCK_CALLS] if model in OF_EACH_KIND else []
    others = ["load", "1 MB word", "4 MB word"]
    if model == REFERENCE_MODEL:
        tasks += ["chat"]
        others += ["1 million spaces", "4 million spaces"]
    return dict.fromkeys(tasks, LANGUAGES) | dict.fromkeys(others, ("other",))


class Reference:
    """The same work, done by the library that defines what is right."""

    def __init__(self, folder):
        self.library, self._ids = Tokenizer.from_file(str(folder / "tokenizer.json")), {}
        self.library.no_truncation()
        self.library.no_padding()
        generic = Stock(folder, "PreTrainedTokenizerFast")
        self.small, self.windows, self.words = generic.small, generic.windows, generic.words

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


def take_turns(workers, task, corpora, checked=False):
    """One round, on tokenizers that are new and so have empty caches. By corpus, then by contender."""
    for name, worker in workers.items():
        if task != "load" and name != STOCK:  # its cache is small, and its loading slow
            worker.ask("load")
    return {
        corpus: {
            name: worker.ask(task, corpus, checked and name != STOCK) for name, worker in workers.items()
        }
        for corpus in corpora
    }


def time_task(workers, reference, task, corpora, rounds):
    """By corpus, then by contender: the rate in each round. A peer whose output differs is left out."""
    rates = {}
    for corpus, results in take_turns(workers, task, corpora, checked=True).items():
        unchecked = task in ("load", "prompt", "chat") or len(workers) == 1
        expected = None if unchecked else measure.measure(reference, task, corpus)[1]
        row = {
            name: [result[0]]
            for name, result in results.items()
            if result and (unchecked or name == STOCK or result[1] == expected)
        }
        assert OURS in row, f"wrong output for {task}, {corpus}"
        best = max((row[name][0] for name in row.keys() & PEERS), default=0)
        rates[corpus] = {
            name: runs for name, runs in row.items() if name not in PEERS or runs[0] >= CLOSE_ENOUGH * best
        }
    for number in range(1, rounds):
        left = {name for row in rates.values() for name in row} - (
            {STOCK} if number >= STOCK_ROUNDS else set()
        )
        turns = take_turns({name: workers[name] for name in workers if name in left}, task, corpora)
        for corpus, row in rates.items():
            for name in left & row.keys():
                row[name].append(turns[corpus][name][0])
    return rates


def run(model, rounds, peer_python, tasks=None):
    """By (model, task, corpus), then by contender: the rate in each round."""
    folder, workers, rates = folder_of(model), {}, {}
    with ExitStack() as stack:
        for name in CONTENDERS:
            worker = Worker(peer_python if name in PEERS else sys.executable, name, folder)
            if stack.enter_context(closing(worker)).ask("load"):
                workers[name] = worker
        reference = Reference(folder)
        for task, corpora in tasks_of(model).items():
            if tasks and task not in tasks:
                continue
            print(f"{model}: {task}", file=sys.stderr)
            # The larger worst cases only show that our time is linear.
            timed = {OURS: workers[OURS]} if task.startswith("4") else workers
            for corpus, row in time_task(timed, reference, task, corpora, rounds).items():
                rates[model, task, corpus] = row
    return rates
