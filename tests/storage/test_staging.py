import os
import shutil
from pathlib import Path

import pytest

import hf_ext
from hf_ext.storage.staging import check_output_folder, staged
from tests.cli.conftest import run  # noqa: F401


@pytest.fixture(params=["train", "encode"])
def command(request, tmp_path):
    """All but the output folder."""
    (corpus := tmp_path / "a.txt").write_text("a b\n\nc d")
    hf_ext.CharTokenizer().save_pretrained(tmp_path / "model")
    if request.param == "train":
        return "train", corpus, "--kind", "char", "--chat-template", "chatml", "-o"
    return "encode", tmp_path / "model", corpus, "--shard-tokens", 1, "-o"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_command_that_was_killed_at_any_step_runs_again(run, command, tmp_path, monkeypatch):  # noqa: F811
    moments = []

    def snapshot_before(step):
        def snapshot_and_go_on(*arguments):
            moments.append(shutil.copytree(tmp_path / "out", tmp_path / str(len(moments))))
            return step(*arguments)

        return snapshot_and_go_on

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", snapshot_before(Path.replace))
        patch.setattr(os, "fsync", snapshot_before(os.fsync))
        assert run(*command, tmp_path / "out").status == 0

    assert len(moments) > 6
    for moment in moments:
        assert run(*command, moment).status == 0
        assert contents(moment) == contents(tmp_path / "out")


def test_a_failure_while_files_are_moved_leaves_none(run, command, tmp_path, monkeypatch):  # noqa: F811
    def replace(path, target, real=Path.replace):
        if path.name in ("shards.json", "tokenizer_config.json"):
            raise OSError("Input/output error")
        return real(path, target)

    monkeypatch.setattr(Path, "replace", replace)
    assert run(*command, tmp_path / "out").status == 1
    assert contents(tmp_path / "out") == {}


def test_clearing_up_spares_other_work(tmp_path):
    (tmp_path / ".saving-old").mkdir()
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(FileExistsError):
        check_output_folder(tmp_path)
    assert contents(tmp_path) == {"notes.txt": b"mine"}


def test_the_stage_of_a_living_run_is_left_alone(tmp_path):
    with staged(tmp_path) as stage:
        with pytest.raises(FileExistsError):
            check_output_folder(tmp_path)
        assert stage.exists()
