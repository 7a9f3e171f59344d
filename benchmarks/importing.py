"""Times `import hf_ext` in new processes. The target is 0.3 s.

Usage: python -m benchmarks.importing
"""

import subprocess
import sys
from statistics import median
from time import perf_counter

RUNS = 15
TARGET_SECONDS = 0.3


def seconds(code):
    """For the whole process, the interpreter's start included."""
    start = perf_counter()
    subprocess.run([sys.executable, "-c", code], check=True)
    return perf_counter() - start


def main():
    times = {code: [seconds(code) for _ in range(RUNS)] for code in ("pass", "import hf_ext")}
    for code, runs in times.items():
        print(f"python -c {code!r}: median {median(runs):.3f} s, from {min(runs):.3f} to {max(runs):.3f}")
    if median(times["import hf_ext"]) >= TARGET_SECONDS:
        sys.exit(f"import hf_ext misses its target of {TARGET_SECONDS} s")


if __name__ == "__main__":
    main()
