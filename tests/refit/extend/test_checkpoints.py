"""saved/0.1.0/extend.state is what that release left of the run below, stopped after 30 of its 40 steps."""

import shutil
from pathlib import Path

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import hf_ext
from tests.tiny_model import invented_text

STATE = Path(__file__).parent / "saved" / "0.1.0" / "extend.state"
SOURCE = Path(__file__).parents[1] / "compatibility" / "saved" / "0.1.0" / "extended"
BITS_PER_BYTE = 3.760  # as 0.1.0 reported when it stopped


def resumed(folder, steps, state=STATE):
    shutil.copy(state, folder / STATE.name)
    model, tokenizer = hf_ext.load(SOURCE)
    corpus = [invented_text(letters="αβγδεζηθικλμ")]
    options = {"steps": steps, "batch_size": 2, "output": folder, "resume": True, "show_progress": False}
    return model, hf_ext.extend(model, tokenizer, corpus, 20, **options)


def test_the_state_of_the_first_release_gives_back_what_was_learned(tmp_path):
    model, report = resumed(tmp_path, 30)
    assert torch.equal(model.get_input_embeddings().weight[310:], load_file(STATE)["input_rows"])
    assert report.after.corpus.bits_per_byte == pytest.approx(BITS_PER_BYTE, abs=0.001)


def test_a_run_that_the_first_release_left_unfinished_goes_on(tmp_path):
    _, report = resumed(tmp_path, 40)
    assert (report.steps, report.interrupted) == (40, False)
    # It had seen 9,920, and the last fit reads half as much as the whole run.
    assert 10 * 2 * 128 <= report.tokens_seen / 1.5 - 9920 < 12 * 2 * 128
    assert not (tmp_path / "extend.state").exists()


def test_a_state_with_the_powers_of_six_experts_goes_on_with_the_first_four(tmp_path):
    def head(name, *powers):
        state, folder = tmp_path / f"{name}.state", tmp_path / name
        with safe_open(STATE, "pt") as saved:
            save_file(load_file(STATE) | {"powers": torch.tensor(powers)}, state, saved.metadata())
        folder.mkdir()
        return resumed(folder, 32, state)[0].lm_head.weight

    six = head("six", 0.5, 0.1, 0.6, -0.1, 0.4, 1.0)
    assert torch.equal(six, head("four", 0.5, 0.1, 0.6, -0.1))
    assert not torch.equal(six, head("others", 0.6, -0.1, 0.4, 1.0))
