"""`hf-ext embed` from start to exit, and its peak memory as the corpus grows.

Usage: python -m benchmarks.embedding [MEGABYTES...]

The corpus is one text file: the English corpus, repeated, which flatters the tokenizer's cache. The model is
a random table of 256 columns with all-MiniLM-L6-v2's tokenizer. Each run is a process of its own.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

from benchmarks.pooling import TOKENIZERS
from benchmarks.workload import WORK, unpacked

RUN = """
import atexit, sys
from benchmarks.training import peak_megabytes
from hf_ext.cli import main
atexit.register(lambda: print(peak_megabytes()))
main(sys.argv[1:])
"""


def main():
    import hf_ext

    text, tokenizer = unpacked("en").read_bytes(), hf_ext.load_tokenizer(TOKENIZERS["WordPiece"])
    for megabytes in map(int, sys.argv[1:] or (100, 1000)):
        with tempfile.TemporaryDirectory(dir=WORK) as name:
            model, corpus, output = (Path(name, part) for part in ("model", "corpus.txt", "vectors"))
            hf_ext.TextEmbedding(len(tokenizer), 256, tokenizer=tokenizer).save_pretrained(model)
            with corpus.open("wb") as file:
                file.writelines([text] * max(1, round(megabytes * 1e6 / len(text))))
            start = perf_counter()
            printed = subprocess.check_output(
                [sys.executable, "-c", RUN, "embed", model, corpus, "-o", output]
            )
            seconds, size = perf_counter() - start, corpus.stat().st_size / 1e6
            print(f"{size:,.0f} MB: {seconds:.1f} s, peak {float(printed.split()[-1]):,.0f} MB", flush=True)


if __name__ == "__main__":
    main()
