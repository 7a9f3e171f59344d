"""Time hf-ext beside the stock tokenizer on this machine, and check that their results are equal.

    python examples/speed.py [MODEL] [--megabytes 1]

The text is Python's standard library: code, and English comments. docs/benchmarks.md has the careful figures.
"""

import argparse
import sysconfig
import time
from pathlib import Path

import numpy as np
from transformers import AutoTokenizer

import hf_ext


def passages(characters):
    """Of 1,000 characters each."""
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    text = "".join(file.read_text("utf-8") for file in files)[:characters]
    return [text[start : start + 1000] for start in range(0, len(text), 1000)]


def batch(tokenizer, texts):
    return tokenizer(texts, verbose=False).input_ids


def padded(tokenizer, texts):
    return tokenizer(texts, padding=True, truncation=True, max_length=512, return_tensors="pt").input_ids


def short_calls(tokenizer, texts):
    return [tokenizer(text[:50]).input_ids for text in texts]


JOBS = {
    "A batch, as lists of ids": batch,
    "A batch, as a padded tensor": padded,
    "Short prompts": short_calls,
}


def timed(job, tokenizer, texts):
    start = time.perf_counter()
    ids = job(tokenizer, texts)
    return time.perf_counter() - start, ids


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--megabytes", type=float, default=1, help="of text for each job")
    arguments = parser.parse_args()

    stock = AutoTokenizer.from_pretrained(arguments.model)
    stock.pad_token = stock.pad_token or stock.eos_token
    ours = hf_ext.from_stock(stock)
    # Each job, and the warm-up, gets its own share: text that was seen before would flatter the caches.
    shares = len(JOBS) + 1
    texts = passages(int(arguments.megabytes * 1e6) * shares)
    for job in JOBS.values():
        job(stock, texts[::shares][:200])
        job(ours, texts[::shares][:200])

    print(f"{f'{len(texts) // shares:,} texts':28}{'stock':>10}{'hf-ext':>10}{'speed-up':>10}")
    for share, (name, job) in enumerate(JOBS.items(), 1):
        stock_time, expected = timed(job, stock, texts[share::shares])
        our_time, ids = timed(job, ours, texts[share::shares])
        if not all(np.array_equal(a, b) for a, b in zip(ids, expected, strict=True)):
            raise SystemExit(f"{name}: the ids differ")
        print(f"{name:28}{stock_time * 1000:7.0f} ms{our_time * 1000:7.1f} ms{stock_time / our_time:9.1f}×")
    print("The ids are equal.")


if __name__ == "__main__":
    main()
