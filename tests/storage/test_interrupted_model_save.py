"""An extended model whose save was cut short never loads as a mix."""

import shutil
from pathlib import Path

import pytest

import hf_ext
from tests.tiny_model import invented_text, save_tiny_model


def test_a_save_stopped_at_any_step_does_not_load(tmp_path, monkeypatch):
    model, tokenizer = hf_ext.load(save_tiny_model(tmp_path / "source"))
    output, moments, replace = tmp_path / "extended", [], Path.replace

    def snapshot_and_replace(path, target):
        moments.append(shutil.copytree(output, tmp_path / str(len(moments))))
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", snapshot_and_replace)
        hf_ext.extend(model, tokenizer, [invented_text()], 20, minutes=0, output=output, show_progress=False)

    assert hf_ext.load(output)[1].get_vocab() == tokenizer.get_vocab()
    assert any((moment / "model.safetensors").exists() for moment in moments)
    for moment in moments:
        with pytest.raises(
            (OSError, ValueError), match=r"cut short|found neither tokenizer\.json|config\.json"
        ):
            hf_ext.load(moment)
