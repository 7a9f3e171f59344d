"""Times what the playground's server does for one update of 500 characters.

Usage: python -m benchmarks.playground [--cpu] [FILE...]

Each update has a text that was not seen before: a stretch of a file, or else of the page's own examples.
With --cpu it counts processor time, for a machine that is busy.
"""

import statistics
import sys
import time
from functools import partial
from pathlib import Path

from hf_ext.playground.examples import DEFAULT_MODELS, EXAMPLES, OTHER_MODELS
from hf_ext.playground.lesson import Lesson
from hf_ext.playground.shelf import Shelf
from hf_ext.playground.views import Views

MODELS = (*DEFAULT_MODELS, OTHER_MODELS[0])
SIZE, RUNS = 500, 30
VIEWS = Views(Shelf({}))


def three_columns(text):
    return "".join(VIEWS.tokens(model, Lesson(text), text) for model in MODELS)


def chat(text):
    return VIEWS.chat(MODELS[0], Lesson(text), f"user: {text[: SIZE // 2]}\nassistant: {text[SIZE // 2 :]}")


def training(text, alphabet):
    return VIEWS.step(Lesson(text, alphabet))


def milliseconds(update, text, clock):
    start = clock()
    page = update(text)
    assert 'role="alert"' not in page, page
    return 1000 * (clock() - start)


def main(*arguments):
    clock = time.process_time if "--cpu" in arguments else time.perf_counter
    files = [Path(name) for name in arguments if name != "--cpu"]
    sources = {file.name: file.read_text("utf-8") for file in files} or {
        language: f"{example.text} {example.corpus} " * 200 for language, example in EXAMPLES.items()
    }
    updates = {
        "three tokenizers": three_columns,
        "chat": chat,
        "training": partial(training, alphabet="bytes"),
    }
    print("| Update | Text | Median | Slowest |\n|---|---|---|---|")
    for name, update in updates.items():
        update("The first update loads the models. " * 10)
        for source, whole in sources.items():
            texts = [whole[at * SIZE : (at + 1) * SIZE] for at in range(min(RUNS, len(whole) // SIZE))]
            times = [milliseconds(update, text, clock) for text in texts]
            print(
                f"| {name} | {source} | {statistics.median(times):.0f} ms | {max(times):.0f} ms |", flush=True
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
