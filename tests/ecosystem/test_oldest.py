"""The oldest transformers that setup.cfg claims passes the tests that lean on transformers most."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.ecosystem.downloads import release

ROOT = Path(__file__).parents[2]
OLDEST = re.search(r"transformers>=([\d.]+)", (ROOT / "setup.cfg").read_text())[1]
CHECKED_PYTEST = f"""
import importlib.metadata, pytest
assert importlib.metadata.version("transformers").startswith("{OLDEST}")
raise SystemExit(pytest.main())
"""
SUITES = {
    "consumers": [
        *(f"tests/ecosystem/test_{name}.py" for name in ("tester_mixin", "pipelines", "training")),
        *("-k", "not compile and not two_processes"),
    ],
    "data": [
        "tests/chat/messages/test_data.py",
        "tests/chat/safety/test_origins.py",
        "tests/shards/test_windows.py",
    ],
    "hub": ["tests/ecosystem/hub"],
}


@pytest.mark.parametrize("arguments", SUITES.values(), ids=SUITES)
def test_the_oldest_transformers(arguments):
    environment = os.environ | {"PYTHONPATH": str(release(f"transformers=={OLDEST}"))}
    # The installed Hub client announces a pytest plugin that the older one does not have.
    environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    command = [sys.executable, "-c", CHECKED_PYTEST, "-q", "--tb=short", *arguments]
    assert subprocess.run(command, cwd=ROOT, env=environment, timeout=900).returncode == 0
