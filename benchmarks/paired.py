"""Whether a change made any byte-level cell slower: `python -m benchmarks.paired OTHER_CHECKOUT`.

The other checkout has its core built in place. The two builds take turns, each in a fresh process.
"""

import argparse
import os
import statistics
import sys
from collections import defaultdict
from pathlib import Path

from benchmarks.contenders import OURS
from benchmarks.speed import BYTE_LEVEL, cells_of, folder_of, timings
from benchmarks.workload import WORK


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    here = Path(__file__).resolve().parents[1]
    WORK.mkdir(parents=True, exist_ok=True)
    link = WORK / "other" / "hf_ext"
    link.parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(arguments.other.resolve() / "hf_ext")
    # The working folder comes first on the path, so it decides whose hf_ext is imported.
    places = [
        {"cwd": folder, "env": os.environ | {"PYTHONPATH": str(here)}} for folder in (here, link.parent)
    ]
    for model in BYTE_LEVEL:
        folder, ratios = folder_of(model), defaultdict(lambda: defaultdict(list))
        for _ in range(arguments.rounds):
            new, old = (
                timings(sys.executable, OURS, folder, cells_of(model), "--unchecked", **at) for at in places
            )
            for cell in new:
                task, language = cell.split("/")
                ratios[task][language].append(new[cell][0] / old[cell][0])
        for task, row in ratios.items():
            print(
                f"{model}, {task}:",
                " / ".join(f"{statistics.median(runs):.2f}" for runs in row.values()),
                flush=True,
            )


if __name__ == "__main__":
    main()
