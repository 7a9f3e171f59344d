import os
import shutil
from pathlib import Path

import pytest

import hf_ext


@pytest.fixture
def old_and_new(tmp_path):
    old = hf_ext.CharTokenizer(chat_template={"default": "old", "tools": "old tools"})
    new = hf_ext.ByteBPETokenizer.train(
        ["ab"], 260, eos_token="<end>", chat_template={"default": "a", "b": "b"}
    )
    old.save_pretrained(tmp_path / "folder")
    return old, new


def identity(tok):
    return tok.get_vocab(), tok.eos_token, tok.chat_template


def test_a_save_stopped_at_any_step_is_wholly_old_wholly_new_or_reported(old_and_new, tmp_path, monkeypatch):
    old, new = old_and_new
    moments = []

    def snapshot_before(step):
        def run(*arguments, **options):
            moments.append(shutil.copytree(tmp_path / "folder", tmp_path / str(len(moments))))
            return step(*arguments, **options)

        return run

    with monkeypatch.context() as patch:
        for step in ("replace", "unlink"):
            patch.setattr(Path, step, snapshot_before(getattr(Path, step)))
        new.save_pretrained(tmp_path / "folder")

    assert identity(hf_ext.load_tokenizer(moments[0])) == identity(old)
    assert identity(hf_ext.load_tokenizer(tmp_path / "folder")) == identity(new)
    assert len(moments) > 4
    for moment in moments[1:]:
        with pytest.raises(ValueError, match="cut short"):
            hf_ext.load_tokenizer(moment)


def test_a_full_disk_leaves_the_old_tokenizer(old_and_new, tmp_path, monkeypatch):
    def full(_):
        raise OSError("No space left on device")

    old, new = old_and_new
    before = sorted((tmp_path / "folder").rglob("*"))
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        new.save_pretrained(tmp_path / "folder")
    assert sorted((tmp_path / "folder").rglob("*")) == before
    assert identity(hf_ext.load_tokenizer(tmp_path / "folder")) == identity(old)


def test_other_files_are_left_alone(old_and_new, tmp_path):
    (tmp_path / "folder" / "config.json").write_text("{}")
    old_and_new[1].save_pretrained(tmp_path / "folder")
    assert (tmp_path / "folder" / "config.json").read_text() == "{}"


def test_a_templates_name_cannot_leave_the_folder(tmp_path):
    with pytest.raises(ValueError, match="template name"):
        hf_ext.CharTokenizer(chat_template={"../../../out": "a"}).save_pretrained(tmp_path / "folder")
    assert [path.name for path in tmp_path.rglob("*")] == ["folder"]
