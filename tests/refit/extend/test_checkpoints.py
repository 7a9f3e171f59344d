"""Each saved/RELEASE/extend.state is what that release left of the run below, after 30 of its 40 steps."""

import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import hf_ext
from tests.tiny_model import invented_text

TEXT = invented_text(letters="αβγδεζηθικλμ")
# 0.2.0 learned tokens that hold these no-break spaces, which are refused today.
CORPORA = {"0.1.0": TEXT, "0.2.0": TEXT.replace(" ", "\u00a0", 1500)}


def state_of(release):
    return Path(__file__).parent / "saved" / release / "extend.state"


def resumed(folder, release, steps):
    shutil.copy(state_of(release), folder)
    model, tokenizer = hf_ext.load(
        Path(__file__).parents[2] / "compatibility" / "saved" / release / "extended"
    )
    options = {"steps": steps, "batch_size": 2, "output": folder, "resume": True, "show_progress": False}
    return model, hf_ext.extend(model, tokenizer, [CORPORA[release]], 20, **options)


def test_the_state_of_the_first_release_gives_back_what_was_learned(tmp_path):
    model, report = resumed(tmp_path, "0.1.0", 30)
    assert torch.equal(model.get_input_embeddings().weight[310:], load_file(state_of("0.1.0"))["input_rows"])
    assert report.after.corpus.bits_per_byte == pytest.approx(3.760, abs=0.001)  # as it reported then


def test_the_state_of_the_second_release_gives_back_its_rows_and_layers(tmp_path, monkeypatch):
    monkeypatch.setattr("hf_ext.refit.recipe.learner.fit_head", lambda *_: ())
    model, report = resumed(tmp_path, "0.2.0", 30)
    assert torch.equal(model.get_input_embeddings().weight[310:], load_file(state_of("0.2.0"))["input_rows"])
    # As in the model that it saved then.
    assert model.model.layers[0].mlp.up_proj.weight[0, :4].tolist() == pytest.approx(
        [0.109502, 0.257814, 0.293448, -0.049446], abs=1e-5
    )
    assert report.after.corpus.bits_per_byte == pytest.approx(2.593, abs=0.001)


@pytest.mark.parametrize("release", CORPORA)
def test_a_run_that_a_release_left_unfinished_goes_on(tmp_path, release):
    _, report = resumed(tmp_path, release, 40)
    assert (report.steps, report.interrupted) == (40, False)
    assert report.tokens_seen > load_file(state_of(release))["tokens_seen"] + 10 * 2 * 128
    assert report.after.corpus.bits_per_byte < report.before.corpus.bits_per_byte
    assert not (tmp_path / "extend.state").exists()
