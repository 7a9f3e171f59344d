"""The source distribution, the wheel built from it, and installs outside the checkout."""

import os
import shutil
import site
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from tests.tiny_model import save_tiny_model

ROOT = Path(__file__).parents[2]


def call(*command, **options):
    return subprocess.check_output(list(map(str, command)), text=True, timeout=600, **options)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the files as they are now, without anything built."""
    folder = tmp_path_factory.mktemp("repository")
    for name in call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split(
        "\0"
    ):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com")
    call(*git, "init", "--quiet")
    call(*git, "add", ".")
    call(*git, "commit", "--quiet", "--no-gpg-sign", "--message", "Everything")
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """`build` makes it from the source distribution, so that has to be whole too."""
    dist = tmp_path_factory.mktemp("dist")
    call(sys.executable, "-m", "build", "--outdir", dist, repository)
    (built,) = dist.glob("*.whl")
    return built


def test_the_wheel_is_abi3_and_holds_every_file_of_the_package(wheel, repository):
    tracked = call("git", "ls-files", "hf_ext", "templates", cwd=repository).split()
    expected = {
        name if name.startswith("hf_ext/") else f"hf_ext/{name}"
        for name in tracked
        if not name.endswith((".c", ".h"))
    }
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if name.startswith("hf_ext/")}
    assert "-cp311-abi3-" in wheel.name
    assert {"hf_ext/py.typed", "hf_ext/core/_core.pyi", "hf_ext/templates/cards/tokenizer.md"} <= expected
    assert packed == expected | {"hf_ext/core/_core.abi3.so"}


CALLS = """
import sys
from hf_ext.core import _core
from hf_ext.engine.options import EncodeOptions, Padding
from hf_ext.training import from_scratch

engine = from_scratch.train_byte_bpe(["low lower lowest"], from_scratch.Request(262))
options = EncodeOptions(("attention_mask",), padding=Padding(0, ""), matrices=True)
before = [sys.getrefcount(constant) for constant in (None, True, False)]
for _ in range(20_000):
    engine.decode(engine.encode(("low", "lowest"), options)[0]["input_ids"][1].tolist())
changes = [sys.getrefcount(constant) - count for constant, count in zip((None, True, False), before)]
print(_core.__file__, min(changes))
"""


def test_a_wheel_built_on_a_newer_python_keeps_its_references_on_this_one(repository, tmp_path):
    """From 3.12 the headers' macros take no reference to None, as it never dies there. On 3.11 it does."""
    if not (newer := os.environ.get("HF_EXT_NEWER_PYTHON")):
        pytest.skip("set HF_EXT_NEWER_PYTHON to a Python of 3.12 or later")
    assert call(newer, "-c", "import sys; print(sys.version_info >= (3, 12))").strip() == "True"
    source = shutil.copytree(repository, tmp_path / "source", ignore=shutil.ignore_patterns("build"))
    call(
        sys.executable, "-m", "pip", "--python", newer, "wheel", "--no-deps", "--wheel-dir", tmp_path, source
    )
    (built,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(built).extractall(tmp_path / "unpacked")
    core, change = call(sys.executable, "-c", CALLS, cwd=tmp_path / "unpacked").rsplit(maxsplit=1)
    assert Path(core).is_relative_to(tmp_path)
    assert int(change) > -1000


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_chat_runs_from_an_install(source, wheel, repository, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    python = tmp_path / "env" / "bin" / "python"
    requirement = wheel if source == "wheel" else f"git+{repository.as_uri()}"
    call(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", requirement)
    # The dependencies come from here. A plain path brings no .pth file along, so not the editable install.
    packages = Path(call(python, "-c", "import site; print(site.getsitepackages()[0])").strip())
    (packages / "dependencies.pth").write_text(site.getsitepackages()[0])
    outside = {
        "cwd": tmp_path,
        "env": {key: value for key, value in os.environ.items() if key != "PYTHONPATH"},
    }
    where = call(python, "-c", "import hf_ext.core._core as core; print(core.__file__)", **outside)
    assert Path(where.strip()).is_relative_to(packages)

    save_tiny_model(tmp_path / "model")
    arguments = ("chat", "model", "Hi", "--template", "plain", "--max-new-tokens", 8, "--temperature", 0)
    assert call(python.with_name("hf-ext"), *arguments, **outside).strip()
