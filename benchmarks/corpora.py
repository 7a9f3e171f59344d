"""From each form of corpus to shards: the speed of `hf-ext encode -o` beside `datasets.map`, and its memory.

Usage: python -m benchmarks.corpora [MEGABYTES]

Each run is a process of its own, timed from start to exit. Speed is measured on MEGABYTES of text (100), and
memory on that and on ten times as much. The corpora are repeated to reach the size, which flatters every
contender's cache alike.
"""

import csv
import hashlib
import json
import subprocess
import sys
import tempfile
from contextlib import suppress
from itertools import cycle
from pathlib import Path
from time import perf_counter

from benchmarks.workload import LANGUAGES, unpacked

MODEL = "openai-community/gpt2"
FORMS = ("txt", "parquet", "arrow", "jsonl", "jsonl.zst", "csv")
STOCK_SHARE = 5  # `datasets.map` gets a fifth of the text, and its imports are not timed


def documents(megabytes):
    """Those that a text file and a CSV can hold as they are."""
    parts = [unpacked(language).read_text("utf-8")[:5_000_000].split("\n\n") for language in LANGUAGES]
    lines = (text.split("\n") for texts in parts for text in texts)
    texts = sorted(filter(None, ("\n".join(filter(str.strip, text)) for text in lines)), key=_shuffled)
    left = megabytes * 1e6
    for text in cycle(texts):
        if (left := left - len(text.encode())) < 0:
            return
        yield text


def _shuffled(text):
    return hashlib.md5(text.encode()).digest()


def write(path, texts):
    import pyarrow
    from pyarrow import ipc, parquet

    if path.suffix in (".parquet", ".arrow"):
        table = pyarrow.table({"text": pyarrow.array(texts, pyarrow.large_string())})
        if path.suffix == ".parquet":  # as one row group, the worst case for memory
            return parquet.write_table(table, path, row_group_size=len(table))
        with ipc.new_stream(path, table.schema) as writer:
            return writer.write_table(table, max_chunksize=1000)
    if path.suffix == ".csv":
        with path.open("w", encoding="utf-8", newline="") as file:
            return csv.writer(file).writerows([text] for text in ["text", *texts])
    with pyarrow.output_stream(path, buffer_size=1 << 20) as file:
        for text in texts:
            row = text + "\n" if path.suffix == ".txt" else json.dumps({"text": text}, ensure_ascii=False)
            file.write(f"{row}\n".encode())


def ours(corpus, output):
    from benchmarks.training import peak_megabytes
    from hf_ext.cli import main

    with suppress(SystemExit):
        main(["encode", MODEL, corpus, "-o", output, "--split-special-tokens"])
    return {"peak": peak_megabytes()}


def stock(corpus, output):
    import datasets
    import numpy as np
    from transformers import AutoTokenizer

    from benchmarks.training import peak_megabytes

    tokenizer = AutoTokenizer.from_pretrained(MODEL, split_special_tokens=True)
    start = perf_counter()
    rows = datasets.Dataset.from_parquet(corpus, cache_dir=output).map(
        lambda batch: tokenizer(batch["text"], return_attention_mask=False),
        batched=True,
        remove_columns=["text"],
    )
    result = {"seconds": perf_counter() - start, "peak": peak_megabytes()}
    ids = np.concatenate([chunk.flatten().to_numpy() for chunk in rows.data["input_ids"].chunks])
    np.save(Path(output, "0.ids.npy"), ids.astype(np.uint16))
    return result


def measure(contender, corpus):
    import numpy as np

    with tempfile.TemporaryDirectory() as output:
        command = [sys.executable, "-m", "benchmarks.corpora", contender, corpus, output]
        start = perf_counter()
        printed = subprocess.run(command, capture_output=True, check=True).stdout
        result, digest = {"seconds": perf_counter() - start} | json.loads(printed), hashlib.sha256()
        for shard in sorted(Path(output).glob("*.ids.npy")):
            digest.update(np.load(shard))
    assert digest.digest() != hashlib.sha256().digest(), f"{contender} gave no ids for {corpus}"
    return result | {"ids": digest.digest()}


def main(megabytes):
    with tempfile.TemporaryDirectory() as folder:

        def run(form, size, contender="ours", runs=1):
            write(path := Path(folder, f"corpus.{form}"), documents(size))
            results = sorted((measure(contender, path) for _ in range(runs)), key=lambda one: one["seconds"])
            path.unlink()
            return results[runs // 2] | {"speed": size / results[runs // 2]["seconds"]}

        small = megabytes / STOCK_SHARE
        check, peer = run("parquet", small), run("parquet", small, "stock")
        assert check["ids"] == peer["ids"], "the stock tokenizer gave other ids"
        results = {form: run(form, megabytes, runs=3 if form in FORMS[:2] else 1) for form in FORMS}
        assert len({result["ids"] for result in results.values()}) == 1, "the forms gave other ids"

        print(f"| From | MB/s | Against plain text | Peak MB, {megabytes:,g} MB | {10 * megabytes:,g} MB |")
        print("|---|---|---|---|---|")
        for form, result in (results | {"parquet, by `datasets.map`": peer}).items():
            large = f"{run(form, 10 * megabytes)['peak']:.0f}" if form in FORMS[:2] else ""
            peak = "" if result is peer else f"{result['peak']:.0f}"
            share = result["speed"] / results["txt"]["speed"]
            print(f"| .{form} | {result['speed']:.1f} | {share:.2f} | {peak} | {large} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) > 2:
        print(json.dumps({"ours": ours, "stock": stock}[sys.argv[1]](*sys.argv[2:])))
    else:
        main(float(sys.argv[1]) if sys.argv[1:] else 100)
