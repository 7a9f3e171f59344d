"""The tokenizers' part of `make bench`. It rewrites the tables and the chart of docs/benchmarks.md."""

import argparse
import json
import subprocess
import sys

from benchmarks import report, speed, training
from benchmarks.workload import DATA, WORK


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True, help="the Python of the environment that has the peers")
    parser.add_argument("--rounds", type=int, default=5, help="timings for each figure")
    parser.add_argument(
        "--only", nargs="+", choices=speed.MODELS, help="time these tokenizers, and write nothing"
    )
    parser.add_argument("--tasks", nargs="+", choices=report.TASKS, help="with --only, time just these")
    arguments = parser.parse_args()
    if not (DATA / "corpus").is_dir():
        parser.error(f"{DATA} has no corpus folder; set HF_EXT_DATA to the folder of the test data")

    if arguments.tasks and not arguments.only:
        parser.error("--tasks needs --only")

    encoding = {}
    for model in arguments.only or speed.MODELS:
        encoding |= speed.run(model, arguments.rounds, arguments.peers, arguments.tasks)
        (WORK / "rates.json").write_text(json.dumps(list(encoding.items())))
    if arguments.only:
        print(report.table(encoding, {}, None))
        return
    trained = training.run(min(arguments.rounds, 3), arguments.peers)
    growth = float(subprocess.check_output([sys.executable, "-m", "benchmarks.memory"]))
    table = report.table(encoding, trained, growth)
    print(table)
    report.write_table("grid", table)
    report.write_table("summary", report.summary(encoding))
    report.write_chart(encoding)


if __name__ == "__main__":
    main()
