"""Runs `hf-ext extend` on each language, and scores the saved model on held-out news.

    python -m benchmarks.extending he zh --steps 148

Options that it does not know, such as --keep-tied, go to the command.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
import transformers

import hf_ext
from benchmarks.heldout import figures
from benchmarks.workload import DATA, WORK

TUNING_LINE = 1000  # the model is scored on other lines from here on


def extended(model, corpus, folder, flags):
    """What the command says of its training, and how long all of it took."""
    began, used = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    command = [sys.executable, "-m", "hf_ext", "extend", model, corpus, "-o", folder, "--json", *flags]
    report = json.loads(subprocess.check_output(command))
    wall, cpu = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - used
    return {
        "Steps": report["steps"],
        "Tokens seen": f"{report['tokens_seen']:,}",
        "Minutes": f"{wall / 60:.1f}, of which {report['training_seconds'] / 60:.1f} in steps; "
        f"{cpu / 60:.1f} of CPU",
    }


def original(name, language, skip):
    """Kept between runs, as it takes minutes."""
    path = WORK / f"original-{name.replace('/', '--')}-{language}-{skip}.json"
    if not path.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(figures(*hf_ext.load(name, dtype=torch.float32), language, skip)))
    return json.loads(path.read_text())


def compared(new, old):
    def change(name, form="+.1%", less=1):
        return f"{new[name]:.3f} from {old[name]:.3f} ({new[name] / old[name] - less:{form}})"

    def cut_differently(name):
        return f"{sum(a != b for a, b in zip(new[name], old[name], strict=True)) / len(old[name]):.2%}"

    return {
        "Compression": f"{old['tokens'] / new['tokens']:.2f}",
        "Bits per byte": change("bits"),
        "Copying": change("copying", ".2f", 0),
        "Reading": change("reading", ".0%", 0),
        "English news": change("news", "+.2%"),
        "Technical English": change("technical", "+.2%"),
        "English lines cut differently": " / ".join(map(cut_differently, ("news ids", "technical ids"))),
        "Lines that no longer decode": new["corrupted"],
        "Parameters": f"{new['parameters'] / 1e6:.1f}M from {old['parameters'] / 1e6:.1f}M",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("languages", nargs="+", choices=["he", "zh", "pt"])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M")
    parser.add_argument("--steps", type=int, default=148)
    parser.add_argument("--output", type=Path, help="keep the extended models in this folder")
    parser.add_argument(
        "--tuning", action="store_true", help="score other lines than those that are reported"
    )
    options, flags = parser.parse_known_args()
    transformers.logging.disable_progress_bar()
    skip, flags = TUNING_LINE * options.tuning, ["--steps", str(options.steps), *flags]
    for language in options.languages:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(options.output or temporary, language)
            facts = extended(options.model, DATA / "corpus" / f"{language}.txt.xz", folder, flags)
            new = figures(*hf_ext.load(folder, dtype=torch.float32), language, skip)
        found = compared(new, original(options.model, language, skip)) | facts
        print(language, *(f"  {name}: {value}" for name, value in found.items()), sep="\n", flush=True)


if __name__ == "__main__":
    main()
