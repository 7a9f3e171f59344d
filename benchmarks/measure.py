"""Times one contender on one tokenizer, in a process of its own, as `Worker` asks.

Usage: python -m benchmarks.measure CONTENDER FOLDER
"""

import gc
import json
import random
import string
import subprocess
import sys
from itertools import chain
from time import perf_counter

import numpy as np

from benchmarks.contenders import CONTENDERS, PEERS, STOCK, flatten
from benchmarks.workload import fingerprint, megabytes, texts

BATCH = 256
PROMPT_BYTES = 50
SMALL_BATCH, SMALL_CHARACTERS = 32, 140
QUESTION_CHARACTERS, CONTEXT_CHARACTERS, SENTENCE_WORDS = 40, 2000, 20
LABELLED_CHARACTERS = 250_000  # of text to cut into windows or words; stock is given all of it too
STOCK_CALLS = ("small", "windows", "words")  # calls that only transformers has
STOCK_STEP = 8  # stock is slow enough for every eighth document to time it well


def timed(work, *arguments):
    """The collector's first two visits to the result are counted, during the call or after it."""
    gc.collect()
    start = perf_counter()
    result = work(*arguments)
    gc.collect(1)
    return perf_counter() - start, result


def in_batches(call, rows, keep):
    return [keep(call(rows[at : at + BATCH])) for at in range(0, len(rows), BATCH)]


def unpadded(batch):
    ids, mask, *types = map(np.asarray, batch)
    return [ids.shape, mask.sum(1), *(matrix[mask == 1] for matrix in (ids, *types))]


def bulk(tok, task, language, every=1, checked=True):
    """MB of text a second, and a fingerprint of the output. With `every`, only each nth document is used."""

    def inputs(name):
        documents = texts(language, name)[::every]
        if task == "pairs":
            return list(zip(documents[::2], documents[1::2], strict=False))
        return tok.lists(documents) if task == "decode" else documents

    call = getattr(tok, task)
    if task in ("padded", "pairs"):
        # As in training, each batch is dropped before the next. A second pass checks the output.
        in_batches(call, inputs("warm-up"), len)
        seconds, _ = timed(in_batches, call, inputs("timed"), len)
        parts = checked and chain(*in_batches(call, inputs("timed"), unpadded))
    else:
        call(inputs("warm-up"))
        seconds, output = timed(call, inputs("timed"))
        if task == "offsets":
            output = [list(chain(*row)) for row in output] if checked else []
        parts = [output] if task == "flat" else output if task == "decode" else checked and flatten(output)
    return megabytes(texts(language, "timed")[::every]) / seconds, fingerprint(parts) if checked else None


def short_calls(tok, task, language):
    """Calls a second."""
    text = " ".join(texts(language, "timed")[:5000]).encode()
    size = PROMPT_BYTES if task == "prompt" else 100
    inputs = [text[at : at + size].decode(errors="ignore") for at in range(0, 2000 * size, size)]
    if task == "chat":
        turns = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(inputs)]
        inputs = [turns[at : at + 10] for at in range(0, len(turns), 10)]
    call = tok.chat if task == "chat" else tok.one
    tok.lists(texts(language, "warm-up"))
    call(inputs.pop())
    return len(inputs) / timed(lambda: all(call(item) is not None for item in inputs))[0], None


def small_batches(tok, language, checked):
    """Calls a second. Each batch is dropped before the next, as in a server."""

    def batches(name):
        lines = [text[:SMALL_CHARACTERS] for text in texts(language, name)]
        starts = range(0, len(lines) - SMALL_BATCH, SMALL_BATCH)
        return [lines[at : at + SMALL_BATCH] for at in starts][:100]

    def run(inputs):
        return sum(len(tok.small(batch)) for batch in inputs)

    tok.lists(texts(language, "warm-up"))
    run(batches("warm-up")[:10])
    inputs = batches("timed")
    rate = len(inputs) / timed(run, inputs)[0]
    return rate, fingerprint(chain(*map(tok.small, inputs))) if checked else None


def labelled(tok, task, language, checked):
    """MB of text a second, as questions with their contexts, or as sentences that are lists of words."""

    def inputs(name):
        text = " ".join(texts(language, name))[:LABELLED_CHARACTERS]
        if task == "windows":
            contexts = [text[at : at + CONTEXT_CHARACTERS] for at in range(0, len(text), CONTEXT_CHARACTERS)]
            return [(context[-QUESTION_CHARACTERS:], context) for context in contexts], text
        # Chinese is labelled character by character.
        words = list("".join(text.split())) if language == "zh" else text.split()
        return [words[at : at + SENTENCE_WORDS] for at in range(0, len(words), SENTENCE_WORDS)], text

    call = getattr(tok, task)
    in_batches(call, inputs("warm-up")[0], len)
    rows, text = inputs("timed")
    seconds, _ = timed(in_batches, call, rows, len)
    return megabytes([text]) / seconds, fingerprint(in_batches(call, rows, repr)) if checked else None


def worst_case(tok, task):
    """Calls a second."""
    size = int(task[0]) * 1_000_000
    text = (
        " " * size if "spaces" in task else "".join(random.Random(0).choices(string.ascii_lowercase, k=size))
    )
    tok.one("Hello")
    seconds, rows = timed(tok.lists, [text])
    return 1 / seconds, fingerprint(flatten(rows))


def measure(tok, task, language, every=1, checked=True):
    if task[0].isdigit():
        return worst_case(tok, task)
    if task in ("prompt", "chat"):
        return short_calls(tok, task, language)
    if task == "small":
        return small_batches(tok, language, checked)
    if task in ("windows", "words"):
        return labelled(tok, task, language, checked)
    return bulk(tok, task, language, every, checked)


class Worker:
    """A contender's process. They take turns cell by cell, so that a machine's drift hits all alike."""

    def __init__(self, python, name, folder, **options):
        command = [python, "-m", "benchmarks.measure", name, folder]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options
        )

    def ask(self, task, language="", checked=False):
        """The rate and the output's fingerprint, or None if it cannot. "load" replaces the tokenizer."""
        print(json.dumps([task, language, checked]), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def close(self):
        self._process.communicate()


def serve(name, folder):
    kind, tok = CONTENDERS[name], None

    def load():
        loaded = kind(folder)
        loaded.one("Hello")  # the first call counts too, as it builds whatever was put off
        return loaded

    for task, language, checked in map(json.loads, sys.stdin):
        result = None
        try:
            if task == "load":
                tok = None
                seconds, tok = timed(load)
                result = 1 / seconds, None
            elif task not in ("flat", "pairs", "offsets", "chat", *STOCK_CALLS) or hasattr(tok, task):
                result = measure(tok, task, language, STOCK_STEP if name == STOCK else 1, checked)
        except (KeyboardInterrupt, ImportError):
            raise
        except BaseException as error:  # a Rust panic is not an Exception
            if name not in PEERS:
                raise
            print(f"{name} fails at {task} {language}: {error!s:.100}", file=sys.stderr)
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
