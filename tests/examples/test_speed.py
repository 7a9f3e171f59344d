import runpy
import sys
from pathlib import Path

import pytest

import hf_ext

EXAMPLE = Path(__file__).parents[2] / "examples" / "speed.py"


@pytest.fixture
def run(monkeypatch):
    monkeypatch.setattr(sys, "argv", [EXAMPLE.name, "--megabytes", "0.01"])
    return lambda: runpy.run_path(str(EXAMPLE), run_name="__main__")


def test_it_times_three_jobs(run, capsys):
    run()
    printed = capsys.readouterr().out
    assert printed.count("×") == 3 and printed.endswith("The ids are equal.\n")


def test_it_gives_no_time_for_other_ids(run, monkeypatch):
    other = hf_ext.load_tokenizer("google-bert/bert-base-uncased")
    monkeypatch.setattr(hf_ext, "from_stock", lambda stock: other)
    with pytest.raises(SystemExit, match="the ids differ"):
        run()
