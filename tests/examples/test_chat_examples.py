import runpy
import sys
from pathlib import Path

import pytest

import hf_ext
from tests.tiny_model import save_tiny_model

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run_example(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setenv("COLUMNS", "200")
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_zupchok_shows_four_ways_side_by_side(run_example):
    lines = run_example("zupchok.py", "--max-new-tokens", 2).splitlines()
    ways = ("base, no template", "base, template", "instruct, no template", "instruct, template")
    assert any(all(way in line for way in ways) for line in lines)
    assert any(line.count(" tokens, ") == 4 for line in lines)


def test_the_instruct_model_with_its_template_answers_about_zupchoks_and_stops():
    question = [{"role": "user", "content": runpy.run_path(str(EXAMPLES / "zupchok.py"))["QUESTION"]}]
    model, tokenizer = hf_ext.load("HuggingFaceTB/SmolLM2-135M-Instruct", dtype="float32")
    (reply,) = hf_ext.generate(model, tokenizer, [question], seed=42, do_sample=True, temperature=0.7)
    assert "zupchok" in reply.text.lower()
    assert reply.stop_token == "<|im_end|>"


def test_a_fine_tuned_model_stops_at_the_end_of_its_turn(run_example, tmp_path):
    base, tuned = save_tiny_model(tmp_path / "base"), tmp_path / "tuned"
    options = ("--model", base, "--steps", 100, "--learning-rate", 0.02, "--output", tuned)
    before, after = run_example("fine_tune_chat.py", *options).split("After:")
    assert "stopped at <|im_end|>" not in before
    assert "stopped at <|im_end|>" in after
    (reply,) = hf_ext.generate(*hf_ext.load(tuned), [[{"role": "user", "content": "Thank you."}]])
    assert (reply.text, reply.stop_token) == ("You are welcome.", "<|im_end|>")


def test_the_agent_calls_its_tool_twice_and_learns_from_its_own_ids(run_example, tmp_path):
    lines = run_example("agent.py", "--model", save_tiny_model(tmp_path)).splitlines()
    assert sum(line.startswith("tool: It is ") for line in lines) == 2
    before, after = map(float, lines[-1].split("Loss: ")[1].split(" -> "))
    assert after < before
