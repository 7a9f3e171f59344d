import re
import runpy
import sys
from pathlib import Path

import hf_ext

EXAMPLE = Path(__file__).parents[2] / "examples" / "pretrain.py"


def test_the_model_learns_and_continues_the_prompt(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(sys, "argv", [EXAMPLE.name, "--steps", "16", "--output", str(tmp_path)])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    printed = capsys.readouterr().out
    first, last = map(float, re.search(r"loss: ([\d.]+) -> ([\d.]+)", printed).groups())
    assert last < first - 0.5
    assert re.search("text: The value of.", printed)
    model, tokenizer = hf_ext.load(tmp_path / "model")
    assert model.config.vocab_size == len(tokenizer) == 1000
