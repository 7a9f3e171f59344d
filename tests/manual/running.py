"""Running the blocks of one page in order, in the current folder. Its Python blocks share a namespace."""

import doctest
import os
import re
import shutil
import signal
import subprocess
import sys
import urllib.request
from pathlib import Path

from tests.manual.pages import ROOT, SHELL, blocks_of

# Installs, make targets and benchmarks are only checked: they take too long, or would run these very tests.
_PRELUDE = f"""
make() {{ command make --dry-run --no-print-directory --directory "{ROOT}" "$@" > /dev/null; }}
pip() {{ command python -m tests.manual.checking pip "$@"; }}
python() {{
    case "${{1-}} ${{2-}}" in
        "-m benchmarks."*) command python -m tests.manual.checking "${{@:2}}" ;;
        *) command python "$@" ;;
    esac
}}
"""
_ADDRESS = re.compile(r"http://(127\.0\.0\.1|localhost):\d+")


def run_blocks(page):
    namespace = {"__name__": "__main__"}
    for block in blocks_of(page):
        where = f"{page.name}, line {block.line}"
        print(f"--- {where}", flush=True)
        if missing := [program for program in block.needs if not shutil.which(program)]:
            assert not os.environ.get("HF_EXT_NEEDS_DATA"), f"{where} needs {missing}"
            print(f"Not run: it needs {missing}")
        elif block.language in SHELL:
            command = ["bash", "-euo", "pipefail", "-c", _PRELUDE + block.code]
            run = _serves if block.is_server else _succeeds
            assert run(command), f"{where}: the block failed"
        elif block.language == "python":
            exec(compile("\n" * block.line + block.code, page, "exec"), namespace)
        else:
            test = doctest.DocTestParser().get_doctest(block.code, {}, page.name, str(page), block.line)
            test.globs, report = namespace, []
            runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
            assert not runner.run(test, out=report.append, clear_globs=False).failed, "".join(report)


def _succeeds(command):
    return subprocess.run(command, stdin=subprocess.DEVNULL).returncode == 0


def _serves(command):
    """Whether it prints an address on this machine that answers. It is then stopped."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, **pipes, text=True, start_new_session=True) as server:
        for line in server.stdout:
            print(line, end="")
            if address := _ADDRESS.search(line):
                try:
                    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                    with direct.open(address[0], timeout=120) as answer:
                        return answer.status == 200
                finally:
                    os.killpg(server.pid, signal.SIGTERM)
    return False


if __name__ == "__main__":
    run_blocks(Path(sys.argv[1]))
