"""Runs a fuzzer for a while: `python -m tests.fuzz splitter --seconds 600`. A failure names its seed."""

import argparse
import random
import time
from importlib import import_module

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("target", choices=["files", "tables", "splitter", "encoder", "masks"])
parser.add_argument("--seconds", type=float, default=600)
parser.add_argument("--seed", type=int, default=random.randrange(10**12), help="of the first case")
arguments = parser.parse_args()

check = import_module(f"tests.fuzz.{arguments.target}").check
seed, deadline = arguments.seed, time.monotonic() + arguments.seconds
while seed == arguments.seed or time.monotonic() < deadline:
    try:
        check(random.Random(seed))
    except BaseException as error:
        error.add_note(f"rerun with: python -m tests.fuzz {arguments.target} --seed {seed} --seconds 0")
        raise
    seed += 1
print(f"{arguments.target}: {seed - arguments.seed:,} cases, no fault")
