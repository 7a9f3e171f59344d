"""Times the commands that must answer quickly, each from process start to exit, with the model cached.

Usage: python -m benchmarks.commands [MODEL]
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
COMMAND = Path(sys.executable).with_name("hf-ext")
TEXT = "Supercalifragilisticexpialidocious, says Wikipedia: בוקר טוב עולם"
CHAT = '[{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello!"}]'


def seconds(*arguments):
    start = perf_counter()
    subprocess.run([COMMAND, *arguments], check=True, stdout=subprocess.DEVNULL)
    return perf_counter() - start


def main(model=MODEL):
    seconds("similar", model, " Monday")  # downloads the tokenizer and the table
    print("| Command | Median | Slowest | Runs |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, arguments, runs in (
            ("--help", ["--help"], 11),
            ("explain", ["explain", model, TEXT], 5),
            ("explain --chat", ["explain", model, "--chat", CHAT], 5),
            ("map", ["map", model, "-o", Path(folder, "map.html")], 1),
        ):
            times = [seconds(*arguments) for _ in range(runs)]
            figures = f"{statistics.median(times):.2f} s | {max(times):.2f} s | {runs}"
            print(f"| `hf-ext {name}` | {figures} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
