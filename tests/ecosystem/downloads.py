"""Other projects' code and older releases, which pip fetches once into .venv/ecosystem."""

import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path

STORE = Path(sys.prefix, "ecosystem")


def pip(*arguments) -> None:
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *map(str, arguments)], check=True)


def _stored(name: str, fill: Callable[[Path], None]) -> Path:
    """A folder appears under its name only when it is whole."""
    if not (STORE / name).exists():
        STORE.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=STORE) as scratch:
            fill(Path(scratch, name))
            Path(scratch, name).rename(STORE / name)
    return STORE / name


def transformers_tests(version: str) -> Path:
    """A folder from which transformers' own tests import as the package `transformers_tests`."""

    def fill(folder: Path) -> None:
        pip("download", "--no-deps", "--no-binary", "transformers", f"transformers=={version}", "-d", folder)
        package = folder / "transformers_tests"
        (package / "fixtures").mkdir(parents=True)
        with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
            for member in archive:
                if member.isfile() and Path(member.name).parent.name == "tests":
                    (package / Path(member.name).name).write_bytes(archive.extractfile(member).read())
        (package / "__init__.py").touch()
        # The source distribution leaves this fixture out.
        (package / "fixtures" / "sample_text.txt").write_text("This is a sample.\n\nIt has two parts.\n")

    return _stored(f"transformers-tests-{version}", fill)


def release(requirement: str) -> Path:
    """A folder for PYTHONPATH with that release and what it needs. torch stays the installed one."""
    return _stored(
        requirement, lambda folder: pip("install", "--no-warn-conflicts", "--target", folder, requirement)
    )
