"""Points the real Hub client at a server on loopback, with a dummy token and a temporary home."""

import os
import sys
import tempfile
import threading
import time
from types import SimpleNamespace

import pytest

from tests.cli.conftest import run  # noqa: F401
from tests.ecosystem.hub.server import TOKEN, Hub

if "huggingface_hub.constants" in sys.modules:
    raise pytest.UsageError("the Hub client has its address already; run tests/ecosystem/hub on its own")

_server, _home = Hub(), tempfile.TemporaryDirectory()
threading.Thread(target=_server.serve_forever, daemon=True).start()
for _name in [name for name in os.environ if name.startswith(("HF_", "HUGGING", "TRANSFORMERS_"))]:
    del os.environ[_name]
os.environ.update(HF_ENDPOINT=_server.url, HF_TOKEN=TOKEN, HF_HOME=_home.name, NO_PROXY="127.0.0.1")
os.environ.update(HF_HUB_DISABLE_XET="1", HF_HUB_DISABLE_TELEMETRY="1", no_proxy="127.0.0.1")


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    """The server and the client's cache, both empty."""
    from huggingface_hub import constants

    assert _server.url == constants.ENDPOINT
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "default-cache"))
    monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", str(tmp_path / "assets"))
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 2)
    # The client waits between its tries, 23 seconds in all.
    monkeypatch.setattr("huggingface_hub.utils._http.time", SimpleNamespace(**vars(time) | {"sleep": int}))
    yield _server
    _server.clear()


@pytest.fixture
def go_offline(hub, monkeypatch):
    """From the call on, HF_HUB_OFFLINE holds, and no request may arrive."""
    from huggingface_hub import constants

    def go():
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        hub.requests.clear()

    yield go
    assert hub.requests == []
