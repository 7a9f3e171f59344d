"""As much of the Hub's HTTP interface as uploading and loading need, in memory, on loopback.

A test makes it fail through `refuse`, `fall_silent`, `gated` or its own `on_request`.
"""

import base64
import hashlib
import json
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

USER, TOKEN, READ_TOKEN = "me", "hf_dummy", "hf_dummy_read"
_REPO = r"([\w.-]+/[\w.-]+)"


class Refusal(Exception):
    """A status, and the Hub's code for it."""


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._cleared = threading.Event()
        self.clear()

    def clear(self):
        self._cleared.set()
        self._cleared = threading.Event()
        self.on_request = lambda path: None
        self.gated, self.organizations, self.scopes = set(), {}, []
        self.branches, self.commits, self.large_files = {}, {}, {}
        self.private, self.requests, self.refuses_commits = set(), [], False

    def refuse(self, status, pattern, times=10**6):
        """Answers the next requests whose paths match with that status."""
        left = iter(range(times))

        def act(path):
            if re.search(pattern, path) and next(left, None) is not None:
                raise Refusal(status, "Busy")

        self.on_request = act

    def fall_silent(self):
        """Accepts connections, and answers none until the test is over."""
        self.on_request = lambda path: self._cleared.wait()

    def handle_error(self, *_):
        if not isinstance(sys.exception(), ConnectionError):  # a client may stop waiting
            super().handle_error(*_)

    def files(self, repo, revision="main"):
        return self.commits[self.resolve(repo, revision)]

    def commit(self, repo, files, branch="main"):
        sha = hashlib.sha1(f"{len(self.commits)}{files}".encode()).hexdigest()
        self.commits[sha] = files
        self.branches.setdefault(repo, {})[branch] = sha
        return sha

    def resolve(self, repo, revision):
        if repo not in self.branches:
            raise Refusal(404, "RepoNotFound")
        if (sha := self.branches[repo].get(unquote(revision), revision)) not in self.commits:
            raise Refusal(404, "RevisionNotFound")
        return sha


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        self.hub, self.extra_headers = self.server, {}
        self.hub.requests.append((self.command, self.path))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        try:
            self.hub.on_request(self.path)
            status, answer = 200, self.route(urlsplit(self.path).path)
        except Refusal as refusal:
            status, code = refusal.args
            answer, self.extra_headers["X-Error-Code"] = {"error": code}, code
        content = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        for name, value in (self.extra_headers | {"Content-Length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = serve

    def log_message(self, *_):
        pass

    def route(self, path):
        for pattern, answer in {
            r"/api/whoami-v2": self.whoami,
            r"/api/validate-yaml": dict,
            r"/api/repos/create": self.create,
            rf"/api/models/{_REPO}/branch/([^/]+)": self.branch,
            rf"/api/models/{_REPO}/preupload/[^/]+": self.preupload,
            rf"/api/models/{_REPO}/commit/([^/]+)": self.commit,
            rf"/api/models/{_REPO}/tree/([^/]+)/?(.*)": self.tree,
            rf"/api/models/{_REPO}(?:/revision/([^/]+))?": self.info,
            rf"/{_REPO}\.git/info/lfs/objects/batch": self.large_file_addresses,
            r"/lfs/(\w+)": self.put_large_file,
            rf"/{_REPO}/resolve/([^/]+)/(.+)": self.file,
        }.items():
            if match := re.fullmatch(pattern, path):
                if self.command == "POST" and self.token != TOKEN:
                    raise Refusal(401, "Unauthorized")
                if self.hub.private.intersection(match.groups()) and self.token != TOKEN:
                    raise Refusal(401, "RepoNotFound")
                return answer(*match.groups())
        raise Refusal(404, "NoSuchRoute")

    def whoami(self):
        if self.token not in (TOKEN, READ_TOKEN):
            raise Refusal(401, "Unauthorized")
        access = {"role": "write" if self.token == TOKEN else "read"}
        if self.hub.scopes:
            scoped = [{"entity": {"type": "model", "name": name}} for name in self.hub.scopes]
            access = {"role": "fineGrained", "fineGrained": {"scoped": scoped}}
        organizations = [{"name": name, "roleInOrg": role} for name, role in self.hub.organizations.items()]
        return {"name": USER, "orgs": organizations, "auth": {"accessToken": access}}

    def check_writable(self, repo):
        owner = repo.split("/")[0]
        if (
            owner != USER
            and self.hub.organizations.get(owner, "read") == "read"
            and repo not in self.hub.scopes
        ):
            raise Refusal(403, "Forbidden")

    def create(self):
        request = json.loads(self.body)
        repo = f"{request.get('organization') or USER}/{request['name']}"
        self.check_writable(repo)
        if repo not in self.hub.branches:
            self.hub.commit(repo, {".gitattributes": b""})
            if request.get("private") or request.get("visibility") == "private":
                self.hub.private.add(repo)
        return {"url": f"{self.hub.url}/{repo}"}

    def branch(self, repo, name):
        self.hub.branches[repo].setdefault(unquote(name), self.hub.resolve(repo, "main"))
        return {}

    def preupload(self, repo):
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        modes = {path: "lfs" if path.endswith(".safetensors") else "regular" for path in paths}
        return {
            "files": [{"path": p, "uploadMode": mode, "shouldIgnore": False} for p, mode in modes.items()]
        }

    def large_file_addresses(self, repo):
        return {
            "objects": [
                item | {"actions": {"upload": {"href": f"{self.hub.url}/lfs/{item['oid']}"}}}
                for item in json.loads(self.body)["objects"]
            ]
        }

    def put_large_file(self, oid):
        self.hub.large_files[oid] = self.body
        return {}

    def commit(self, repo, branch):
        if self.hub.refuses_commits:
            raise Refusal(403, "StorageQuotaExceeded")
        files, answer = dict(self.hub.files(repo, branch)), {}
        if "create_pr=1" in self.path:
            branch, answer = "refs/pr/1", {"pullRequestUrl": f"{self.hub.url}/{repo}/discussions/1"}
        else:
            self.check_writable(repo)
        for line in map(json.loads, self.body.splitlines()):
            value = line["value"]
            if line["key"] == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif line["key"] == "lfsFile":
                files[value["path"]] = self.hub.large_files[value["oid"]]
            elif line["key"] == "deletedFile":
                del files[value["path"]]
        sha = self.hub.commit(repo, files, unquote(branch))
        return answer | {"commitOid": sha, "commitUrl": f"{self.hub.url}/{repo}/commit/{sha}"}

    def info(self, repo, revision):
        sha = self.hub.resolve(repo, revision or "main")
        siblings = [{"rfilename": path} for path in self.hub.commits[sha]]
        return {"id": repo, "sha": sha, "private": repo in self.hub.private, "siblings": siblings}

    def tree(self, repo, revision, folder):
        entries = [
            {"type": "file", "path": path, "size": len(content), "oid": hashlib.sha1(content).hexdigest()}
            for path, content in self.hub.files(repo, revision).items()
            if path.startswith(unquote(folder))
        ]
        if not entries:
            raise Refusal(404, "EntryNotFound")
        return entries

    def file(self, repo, revision, path):
        if repo in self.hub.gated:
            raise Refusal(403, "GatedRepo")
        self.extra_headers["X-Repo-Commit"] = self.hub.resolve(repo, revision)
        if (content := self.hub.files(repo, revision).get(unquote(path))) is None:
            raise Refusal(404, "EntryNotFound")
        self.extra_headers["ETag"] = f'"{hashlib.sha1(content).hexdigest()}"'
        return content
