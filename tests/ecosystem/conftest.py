"""These tests use the real libraries downstream of us. `make test-ecosystem` runs them."""

import json
import os
import subprocess
import sys
import textwrap

import pytest

# The Hub client reads its address once, on import, so the tests in hub/ need a process of their own.
collect_ignore = ["hub"]
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"


@pytest.fixture
def python(tmp_path):
    """Runs a script in a new process in tmp_path, and returns the JSON on its last line."""

    def run(script, launcher=(), **environment):
        (tmp_path / "script.py").write_text(textwrap.dedent(script), "utf-8")
        environment = os.environ | {name: str(value) for name, value in environment.items()}
        command = [sys.executable, *launcher, "script.py"]
        output = subprocess.check_output(command, cwd=tmp_path, env=environment, timeout=300)
        return json.loads(output.splitlines()[-1])

    return run
