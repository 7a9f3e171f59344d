"""Every speed benchmark in one run: `make bench`. It rewrites the table and the chart in docs/."""

import argparse
import subprocess
import sys

from benchmarks import report, speed, training
from benchmarks.workload import DATA


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True, help="the Python of the environment that has the peers")
    parser.add_argument("--rounds", type=int, default=3, help="fresh processes for each figure")
    arguments = parser.parse_args()
    if not (DATA / "corpus").is_dir():
        parser.error(f"{DATA} has no corpus folder; set HF_EXT_DATA to the folder of the test data")

    encoding = speed.run(arguments.rounds, arguments.peers)
    trained = training.run(arguments.rounds, arguments.peers)
    growth = float(subprocess.check_output([sys.executable, "-m", "benchmarks.memory"]))
    table = report.table(encoding, trained, growth)
    print(table)
    report.write_table(table)
    report.write_chart(encoding)


if __name__ == "__main__":
    main()
