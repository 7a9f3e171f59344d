"""Whether a change made any cell slower: `python -m benchmarks.paired OTHER_CHECKOUT`.

The other checkout has its core built in place. The two builds take turns. A ratio over 1 is in our favour.
"""

import argparse
import os
import sys
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from benchmarks.contenders import OURS
from benchmarks.measure import Worker
from benchmarks.report import TASKS
from benchmarks.speed import BYTE_LEVEL, MODELS, folder_of, take_turns, tasks_of
from benchmarks.workload import WORK


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=BYTE_LEVEL)
    parser.add_argument("--tasks", nargs="+", choices=TASKS)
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
    for model in arguments.models:
        new, old = (Worker(sys.executable, OURS, folder_of(model), **place) for place in places)
        for task, corpora in tasks_of(model).items():
            if arguments.tasks and task not in arguments.tasks:
                continue
            orders = islice(cycle(({"new": new, "old": old}, {"old": old, "new": new})), arguments.rounds)
            rounds = [take_turns(workers, task, corpora) for workers in orders]
            ratios = ([each[at]["new"][0] / each[at]["old"][0] for each in rounds] for at in corpora)
            print(f"{model}, {task}:", " / ".join(f"{median(row):.2f}" for row in ratios), flush=True)
        new.close()
        old.close()


if __name__ == "__main__":
    main()
