"""Times one contender on one tokenizer, in a process of its own, and prints JSON.

Usage: python -m benchmarks.measure CONTENDER FOLDER [--extras]
"""

import gc
import json
import random
import statistics
import string
import sys
from time import perf_counter

from benchmarks.contenders import CONTENDERS, PEERS
from benchmarks.workload import LANGUAGES, fingerprint, megabytes, texts

BATCH = 256
PROMPT_BYTES = 50


def timed(work, *arguments):
    gc.collect()
    start = perf_counter()
    result = work(*arguments)
    return perf_counter() - start, result


def in_batches(tok, documents, keep):
    return [keep(tok.padded(documents[at : at + BATCH])) for at in range(0, len(documents), BATCH)]


def unpadded(batch):
    ids, mask = batch
    return [list(ids.shape), ids[mask == 1].tolist(), mask.sum(1).tolist()]


def bulk(tok, language):
    """By task: MB of text a second, and a fingerprint of the output."""
    for task in ("flat", "lists"):
        if hasattr(tok, task):
            getattr(tok, task)(texts(language, "warm-up"))
    tok.decode(tok.lists(texts(language, "warm-up")[:BATCH]))
    tok.padded(texts(language, "warm-up")[:BATCH])
    results = {}

    def record(task, slice_name, seconds, output):
        results[task] = megabytes(language, slice_name) / seconds, fingerprint(output)

    if hasattr(tok, "flat"):
        seconds, ids = timed(tok.flat, texts(language, "flat"))
        record("flat", "flat", seconds, ids.tolist())
    seconds, rows = timed(tok.lists, texts(language, "lists"))
    record("lists", "lists", seconds, rows)
    record("decode", "lists", *timed(tok.decode, rows))
    # As in training, each batch is dropped before the next. A second pass checks the output.
    seconds, _ = timed(in_batches, tok, texts(language, "padded"), len)
    record("padded", "padded", seconds, in_batches(tok, texts(language, "padded"), unpadded))
    if hasattr(tok, "offsets"):
        record("offsets", "offsets", *timed(tok.offsets, texts(language, "offsets")))
    return results


def short_calls(tok, language):
    """Calls a second."""

    def each(call, inputs):
        for item in inputs:
            call(item)

    text = " ".join(texts(language, "short")).encode()

    def cut(size):
        return [text[at : at + size].decode(errors="ignore") for at in range(0, len(text) - size, size)]

    half = len(text) // 2
    prompts = cut(PROMPT_BYTES)[: half // PROMPT_BYTES][:2000]
    results = {"prompt": (len(prompts) / timed(each, tok.one, prompts)[0], None)}
    if hasattr(tok, "chat") and tok.tok.chat_template:
        contents = cut(100)[half // 100 :][:2000]
        turns = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(contents)]
        chats = [turns[at : at + 10] for at in range(0, len(turns) - 10, 10)]
        tok.chat(chats.pop())
        results["chat"] = len(chats) / timed(each, tok.chat, chats)[0], None
    return results


def worst_cases(tok):
    """Calls a second."""
    word = "".join(random.Random(0).choices(string.ascii_lowercase, k=4_000_000))
    cases = {
        "1 MB word": word[:1_000_000],
        "4 MB word": word,
        "1 million spaces": " " * 1_000_000,
        "4 million spaces": " " * 4_000_000,
    }
    results = {}
    for name, text in cases.items():
        try:
            seconds, rows = timed(tok.lists, [text])
        except KeyboardInterrupt:
            raise
        except BaseException:  # a Rust panic is not an Exception
            results[name] = 0, "crashed"
        else:
            results[name] = 1 / seconds, fingerprint(rows)
    return results


def main(name, folder, *flags):
    kind = CONTENDERS[name]
    try:
        kind(folder)
    except Exception as error:
        if name not in PEERS or isinstance(error, ImportError):
            raise
        print(f"{name} refuses this tokenizer: {error}", file=sys.stderr)
        return {}
    results = {}
    for language in LANGUAGES:
        tok = kind(folder)
        results[language] = bulk(tok, language) | short_calls(tok, language)
    if "--extras" in flags:
        # Loading counts the first call too, which builds whatever was put off.
        loads = [timed(lambda: kind(folder).one("Hello"))[0] for _ in range(3)]
        results["other"] = {"load": (1 / statistics.median(loads), None)} | worst_cases(kind(folder))
    return results


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
