"""How long after Ctrl-C a long call stops: the worst of several moments, for each kind of work."""

import math
import os
import signal
import subprocess
import time
from contextlib import suppress

import hf_ext
from benchmarks.workload import unpacked

MOMENTS = (0.2, 0.6, 1.4, 2.2, 3.0, 3.8, 4.6, 5.4)


def delay(work, moment):
    """Seconds from the signal to the stop, or None if the work ended first.

    The signal comes from another process, as a thread of this one might have to wait for the GIL.
    """
    sender = subprocess.Popen(f"sleep {moment}; kill -{signal.SIGINT.value} {os.getpid()}", shell=True)
    start, ended = time.perf_counter(), False
    with suppress(KeyboardInterrupt):
        work()
        ended = True
        sender.wait()
    return None if ended else time.perf_counter() - start - moment


def main():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    tok = hf_ext.load_tokenizer("HuggingFaceTB/SmolLM2-135M-Instruct", model_max_length=10**30)
    text = unpacked("en").read_text("utf-8")
    whole, documents, word = text * 10, text.split("\n\n") * 20, " " * 20_000_000
    works = {
        "one text of 200 MB": lambda: tok(whole),
        "a batch of 400 MB": lambda: tok(documents),
        "20 million spaces": lambda: tok(word),
        "training": lambda: hf_ext.ByteBPETokenizer.train(
            list(map(unpacked, ("en", "zh", "he", "multi"))), 300_000
        ),
    }
    for name, work in works.items():
        delays = [seconds for moment in MOMENTS if (seconds := delay(work, moment)) is not None]
        print(f"{name}: {max(delays, default=math.nan):.2f} s, the worst of {len(delays)} interruptions")


if __name__ == "__main__":
    main()
