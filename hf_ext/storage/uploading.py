"""Uploading a saved tokenizer, table or model to the Hub."""

import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hf_ext.storage import files
from hf_ext.storage.cards import CARD_FILE, MODEL, TOKENIZER, may_replace, subject_of
from hf_ext.storage.downloading import status_of
from hf_ext.storage.licences import LICENCE_FILES

if TYPE_CHECKING:
    from huggingface_hub import CommitInfo

_BUSY = (429, 500, 502, 503, 504)
_TEMPLATES = (files.TEMPLATE_FILE, f"{files.TEMPLATE_FOLDER}/*.jinja")
_WEIGHTS = ("model.safetensors", "model-*-of-*.safetensors", "model.safetensors.index.json")
TOKENIZER_FILES = (files.TOKENIZER_FILE, files.CONFIG_FILE, *_TEMPLATES)
ALL_FILES = (
    *TOKENIZER_FILES,
    *_WEIGHTS,
    *LICENCE_FILES,
    "embedding.safetensors",
    "config.json",
    "generation_config.json",
)
OPTIONS = ("private", "token", "revision", "create_pr", "commit_message", "commit_description")


def check_access(repo_id: str, token: str | bool | None = None, create_pr: bool = False) -> str:
    """Refuses a bad name, token or owner before any work. Returns the name, with its owner if known."""
    from huggingface_hub import get_token, whoami
    from huggingface_hub.utils import validate_repo_id

    validate_repo_id(repo_id)
    if not isinstance(token, str) and (token is False or get_token() is None):
        raise OSError(f"{repo_id}: an upload needs a token; run `hf auth login`, or set HF_TOKEN")
    with _as_os_error(f"{repo_id}: cannot log in to the Hub"):
        try:
            user = whoami(token)
        except Exception as error:
            if status_of(error) in _BUSY:  # the Hub limits this one call far more than uploads
                return repo_id
            raise
    access = user.get("auth", {}).get("accessToken", {})
    if access.get("role") == "read":
        raise PermissionError(f"{repo_id}: the token can only read; log in with one that can write")
    owner, _, name = repo_id.rpartition("/")
    owners = [user["name"], *(org["name"] for org in user.get("orgs", ()) if org.get("roleInOrg") != "read")]
    # A fine-grained token may name a repository, and still not be allowed to list its organization.
    scopes = [
        scope.get("entity", {}).get("name", "") for scope in access.get("fineGrained", {}).get("scoped", ())
    ]
    allowed = {name.lower() for name in (*owners, *scopes)}
    if owner and not create_pr and allowed.isdisjoint((owner.lower(), repo_id.lower())):
        raise PermissionError(
            f"{repo_id}: {user['name']} cannot write to the organization or user {owner}; "
            f"choose a name under {' or '.join(owners)}"
        )
    return f"{owner or user['name']}/{name}"


def push(repo_id: str, fill: Callable[[Path, str], object], **options: Any) -> "CommitInfo":
    """Uploads what `fill(folder, full_name)` writes into a temporary folder. Options are `upload`'s."""
    repo_id = check_access(repo_id, options.get("token"), bool(options.get("create_pr")))
    with tempfile.TemporaryDirectory() as folder:
        fill(Path(folder), repo_id)
        return upload(Path(folder), repo_id, **options)


def upload(
    folder: Path,
    repo_id: str,
    patterns: tuple[str, ...] = ALL_FILES,
    *,
    private: bool | None = None,
    token: str | bool | None = None,
    revision: str | None = None,
    create_pr: bool = False,
    commit_message: str | None = None,
    commit_description: str | None = None,
) -> "CommitInfo":
    """Sends the files that match, and the folder's card unless the repository has one that must stay."""
    from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

    # A half-saved folder must not be published, and this read refuses one.
    files.read_object(folder / files.CONFIG_FILE)
    paths = [path for pattern in patterns for path in folder.glob(pattern) if path.is_file()]
    sent = {path.relative_to(folder).as_posix() for path in paths}
    # Loaders would read an earlier upload's templates and shards along with the new files.
    replaced = (*_TEMPLATES, *(_WEIGHTS if _matching(sent, _WEIGHTS) else ()))
    api = HfApi(token=token)
    with _as_os_error(f"{repo_id}: the upload failed"):
        repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
        if private and not api.repo_info(repo_id).private:
            warnings.warn(f"{repo_id} is public already, and an upload does not change that", stacklevel=2)
        if revision and not api.revision_exists(repo_id, revision):
            api.create_branch(repo_id, branch=revision, exist_ok=True)
        there = api.list_repo_files(repo_id, revision=revision)
        # A card that is about weights does not go without them.
        card = folder / CARD_FILE
        if card.exists() and not (patterns == TOKENIZER_FILES and subject_of(card) > TOKENIZER):
            old = api.hf_hub_download(repo_id, CARD_FILE, revision=revision) if CARD_FILE in there else None
            if old is None or may_replace(Path(old), subject_of(card) or MODEL):
                sent.add(CARD_FILE)
        # `upload_folder` cannot open a pull request against a branch.
        return api.create_commit(
            repo_id,
            [
                *(CommitOperationDelete(name) for name in _matching(there, replaced) if name not in sent),
                *(CommitOperationAdd(name, folder / name) for name in sorted(sent)),
            ],
            revision=revision,
            create_pr=create_pr,
            commit_message=commit_message or "Upload with hf-ext",
            commit_description=commit_description,
        )


def _matching(names: Iterable[str], patterns: Iterable[str]) -> list[str]:
    return [name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns)]


@contextmanager
def _as_os_error(context: str) -> Iterator[None]:
    """The client raises its HTTP library's errors too, and RuntimeError for a large file."""
    try:
        yield
    except Exception as error:
        if isinstance(error, TypeError):
            raise
        raise OSError(f"{context} ({' '.join(str(error).split())})") from error
