import pytest

from tests.cli.conftest import run  # noqa: F401


@pytest.fixture(autouse=True)
def without_llama_cpp(monkeypatch, tmp_path):
    """tests/ecosystem/test_llama_cpp.py has the tests that run it."""
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
