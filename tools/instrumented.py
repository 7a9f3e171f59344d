"""Builds a copy of the package whose C core is instrumented, and runs the core's tests on it. Linux, gcc.

python -m tools.instrumented address    AddressSanitizer and UndefinedBehaviorSanitizer
python -m tools.instrumented thread     ThreadSanitizer
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FLAGS = ["-std=c11", "-O1", "-g", "-shared", "-fPIC", "-DPy_LIMITED_API=0x030B0000"]
FLAGS += ["-Wall", "-Wextra", "-Wno-unused-parameter", "-Wno-missing-field-initializers", "-Werror"]
# tests/core/allocations.c counts the core's allocations, and fails them on demand.
WRAPPED = [f"-Wl,--wrap={name}" for name in ("malloc", "calloc", "realloc", "free")]
TIMED_LOCKS = ["-Wl,--wrap=PyThread_acquire_lock_timed", ROOT / "tests" / "core" / "timed_locks.c"]
CORE_TESTS = [
    "tests/core",
    "tests/fuzz",
    "-k",
    "not neon and not drifted and not files and not masks",
]
MODES = {
    "address": (["-fsanitize=address,undefined", "-fno-sanitize-recover=all"], "libasan.so", CORE_TESTS),
    "thread": (["-fsanitize=thread", *TIMED_LOCKS], "libtsan.so", ["tests/core/test_concurrency.py"]),
}


def build(folder, flags):
    for name in ("hf_ext", "templates", "tests", "tools"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("*.so", "__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", folder)
    sources = [
        *sorted((ROOT / "hf_ext" / "core").rglob("*.c")),
        ROOT / "tests" / "core" / "allocations.c",
    ]
    target = folder / "hf_ext" / "core" / "_core.abi3.so"
    includes = [f"-I{sysconfig.get_path('include')}", f"-I{ROOT / 'hf_ext' / 'core'}"]
    subprocess.run(["gcc", *FLAGS, *flags, *WRAPPED, *includes, *sources, "-o", target], check=True)


def main(mode):
    flags, runtime, tests = MODES[mode]
    libraries = [
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in (runtime, "libstdc++.so")
    ]
    environment = os.environ | {
        "LD_PRELOAD": " ".join(libraries),
        "PYTHONMALLOC": "malloc",  # so that reading past the end of a str is seen
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",  # Python itself never frees everything
        "TSAN_OPTIONS": "halt_on_error=1:ignore_noninstrumented_modules=1",
        "OPENBLAS_NUM_THREADS": "1",
        "HF_EXT_INSTRUMENTED": mode,
    }
    with tempfile.TemporaryDirectory() as folder:
        build(Path(folder), flags)
        # The sanitizers of gcc 12 cannot cope with today's address randomization.
        command = ["setarch", "-R", sys.executable, "-m", "pytest", "--quiet", "--capture=sys", *tests]
        return subprocess.run(command, cwd=folder, env=environment).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
