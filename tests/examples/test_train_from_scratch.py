import re
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "train_from_scratch.py"


def test_the_model_learns_and_continues_the_prompt():
    printed = subprocess.check_output([sys.executable, EXAMPLE, "--seconds", "0"], encoding="utf-8")
    first, last = map(float, re.search(r"loss: ([\d.]+) -> ([\d.]+)", printed).groups())
    assert last < first - 0.5
    assert "text: The value of" in printed
