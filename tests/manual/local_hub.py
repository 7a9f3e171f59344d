"""The Hub on loopback, for a page that uploads or streams a dataset."""

import json
import re
import threading
from contextlib import contextmanager
from urllib.parse import parse_qs

from tests.ecosystem.hub.server import TOKEN, Hub
from tests.manual import stand_ins

MODELS = ("HuggingFaceTB/SmolLM2-135M", stand_ins.CHAT_MODEL)
DATASET = "me/corpus"


@contextmanager
def local_hub(home, code):
    """Yields the environment that leads to it. SmolLM2's names give the tiny model there."""
    hub = Hub()
    hub.RequestHandlerClass = _with_datasets(hub.RequestHandlerClass)
    if MODELS[0] in code:
        stand_ins.write_tiny_llama(home / "model")
        for name in MODELS:
            hub.commit(name, {file.name: file.read_bytes() for file in (home / "model").iterdir()})
    rows = "".join(json.dumps({"text": text}) + "\n" for text in stand_ins.paragraphs()).encode()
    for revision in ("main", "v1.0"):
        hub.commit(DATASET, {"data/train-0.jsonl": rows, "data/test-0.jsonl": rows}, revision)
    threading.Thread(target=hub.serve_forever, daemon=True).start()
    try:
        yield {
            "HF_ENDPOINT": hub.url,
            "HF_TOKEN": TOKEN,
            "HF_HOME": str(home),
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }
    finally:
        hub.shutdown()
        hub.server_close()


def _with_datasets(handler):
    class Handler(handler):
        """Serves a dataset as it does a model, and knows folders, which `HfFileSystem` asks about."""

        def route(self, path):
            path = path.replace("/api/datasets/", "/api/models/").removeprefix("/datasets")
            if match := re.fullmatch(rf"/api/models/{DATASET}/paths-info/([^/]+)", path):
                asked = parse_qs(self.body.decode())["paths"]
                return [entry for entry in self.tree(DATASET, match[1], "") if entry["path"] in asked]
            return super().route(path)

        def tree(self, repo, revision, folder):
            folders = [{"type": "directory", "path": "data", "oid": "0"}] * (repo == DATASET and not folder)
            return folders + super().tree(repo, revision, folder)

    return Handler
