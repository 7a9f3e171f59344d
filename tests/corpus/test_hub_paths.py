"""hf:// paths, through the real client and a server on loopback."""

import gzip
import io
import json
import random
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import huggingface_hub
import pyarrow
import pytest
from pyarrow import parquet

from hf_ext.corpus.documents import read_documents
from tests.cli.conftest import run  # noqa: F401

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
REPO = "hf://datasets/me/tales"


def as_parquet(texts, **options):
    parquet.write_table(pyarrow.table({"text": texts}), sink := io.BytesIO(), **options)
    return sink.getvalue()


class Handler(BaseHTTPRequestHandler):
    def serve(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, answer = self.route(urlsplit(self.path))
        body = {"error": answer} if status >= 400 else answer
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.server.bytes_sent += len(content)
        self.send_response(status)
        self.send_header("Content-Length", len(content))
        self.send_header("X-Error-Code", answer if status >= 400 else "")
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = serve

    def route(self, url):
        match = re.fullmatch(r"(?:/api)?/datasets/me/tales(?:/([\w-]+)/(\w+)/?(.*))?", unquote(url.path))
        if not match:
            return 404, "RepoNotFound"
        action, revision, path = match.groups()
        if (files := self.server.branches.get(revision or "main")) is None:
            return 404, "RevisionNotFound"
        if action == "resolve":
            first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
            return (403, "GatedRepo") if self.server.gated else (206, files[path][first : last + 1])
        if action not in ("tree", "paths-info"):
            return 200, {"id": "me/tales"}
        entries = {str(Path(name).parent): {"type": "directory"} for name in files if "/" in name}
        entries |= {name: {"type": "file", "size": len(content)} for name, content in files.items()}
        deep = "recursive=true" in url.query.lower()
        listed = [
            entry | {"path": name, "oid": "0"}
            for name, entry in entries.items()
            if Path(path) in (Path(name).parents if deep else [Path(name).parent])
        ]
        return (200, listed) if listed else (404, "EntryNotFound")

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    files = {"README.md": b"A card", ".gitattributes": b"*.gz", "data/train-1.parquet": as_parquet(["c"])}
    files |= {"data/train-0.jsonl.gz": gzip.compress(b'{"text": "a"}\n{"text": "b"}')}
    server.branches = {"main": files, "v1": {"old.csv": b"text\nold"}}
    server.bytes_sent, server.gated = 0, False
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    # The client derives the address of files from the other one as it is imported.
    url, constants = f"http://127.0.0.1:{server.server_port}", huggingface_hub.constants
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", url)
    for name, value in {"HF_TOKEN": "hf_dummy", "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}.items():
        monkeypatch.setenv(name, value)

    def stay_on_loopback(request):
        if not str(request.url).startswith(f"{url}/"):
            pytest.fail(f"a request was about to go to {request.url}")

    huggingface_hub.close_session()
    huggingface_hub.get_session().event_hooks["request"].insert(0, stay_on_loopback)
    yield server
    huggingface_hub.close_session()
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    ("path", "documents"),
    [
        ("", ["a", "b", "c"]),
        ("/data/", ["a", "b", "c"]),
        ("/data/train-1.parquet", ["c"]),
        ("/**/*.parquet", ["c"]),
        ("/data/train*", ["a", "b", "c"]),
        ("/README.md", ["A card"]),
        ("@v1", ["old"]),
    ],
)
def test_a_path_names_a_dataset_a_folder_a_file_a_pattern_or_a_revision(hub, path, documents):
    for source in (REPO + path, [REPO + path], Path(REPO + path)):
        assert list(read_documents(source)) == documents


def test_a_file_is_fetched_as_it_is_read(hub):
    texts = [random.Random(number).randbytes(50_000).hex() for number in range(400)]
    hub.branches["main"] = {
        "a.parquet": (content := as_parquet(texts, compression="none", row_group_size=20))
    }
    documents = read_documents(REPO)
    assert next(documents) == texts[0]
    assert hub.bytes_sent < len(content) / 3
    assert list(documents) == texts[1:]
    assert hub.bytes_sent < len(content) * 1.1


def test_other_splits_and_files_that_are_left_out_are_reported(hub):
    hub.branches["main"] |= {"data/test.csv": b"text\nt", "banner.png": b"\x89PNG"}
    with pytest.warns(UserWarning) as caught:
        assert list(read_documents(REPO)) == ["a", "b", "c"]
    assert "only its train split is read, so 2 of its files are left out" in str(caught[0].message)


@pytest.mark.parametrize("path", [f"{REPO}s", f"{REPO}@v2", f"{REPO}/data/a.csv", f"{REPO}/*.tsv"])
def test_what_is_not_there_is_reported_at_once(hub, path):
    with pytest.raises(FileNotFoundError, match=re.escape(f"{path}: no such file")):
        read_documents(path)


def test_a_refusal_names_the_file_and_the_cause(hub):
    hub.gated = True
    with pytest.raises(OSError, match=r"train-0\.jsonl\.gz: cannot be read \(403.*gated"):
        list(read_documents(REPO))


def test_the_commands_take_it(hub, run, tmp_path):  # noqa: F811
    assert run("train", REPO, "--kind", "char", "-o", tmp_path).status == 0
    assert run("encode", tmp_path, REPO, "--no-special-tokens").out == "3\n4\n5\n"
    assert f'"text": "{REPO}"' in run("stats", tmp_path, "--text", REPO, "--json").out
