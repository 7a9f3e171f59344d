"""Uploading a saved tokenizer, table or model to the Hub."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hf_ext.storage import files
from hf_ext.storage.cards import CARD_FILE, MODEL, TOKENIZER, may_replace, subject_of
from hf_ext.storage.downloading import is_busy
from hf_ext.storage.licences import LICENCE_FILES

if TYPE_CHECKING:
    from huggingface_hub import CommitInfo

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
    """Refuses a bad name, token or owner, before the work starts. Returns the name, with its owner."""
    from huggingface_hub import get_token, whoami
    from huggingface_hub.utils import validate_repo_id

    validate_repo_id(repo_id)
    if not isinstance(token, str) and (token is False or get_token() is None):
        raise OSError(f"{repo_id}: an upload needs a token; run `hf auth login`, or set HF_TOKEN")
    with _as_os_error(f"{repo_id}: cannot log in to the Hub"):
        try:
            user = whoami(token)
        except Exception as error:
            if is_busy(error):  # the Hub limits this one call far more than uploads
                return repo_id
            raise
    if user.get("auth", {}).get("accessToken", {}).get("role") == "read":
        raise PermissionError(f"{repo_id}: the token can only read; log in with one that can write")
    owner, _, name = repo_id.rpartition("/")
    owners = [user["name"], *(org["name"] for org in user.get("orgs", ()) if org.get("roleInOrg") != "read")]
    if owner and not create_pr and owner.lower() not in map(str.lower, owners):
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
    from huggingface_hub import HfApi

    # A half-saved folder must not be published, and this read refuses one.
    files.read_object(folder / files.CONFIG_FILE)
    has_weights = any(any(folder.glob(pattern)) for pattern in _WEIGHTS if pattern in patterns)
    api = HfApi(token=token)
    with _as_os_error(f"{repo_id}: the upload failed"):
        repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
        if revision and not revision.startswith("refs/pr/") and not create_pr:
            api.create_branch(repo_id, branch=revision, exist_ok=True)
        # A card that is about weights does not go without them.
        card = folder / CARD_FILE
        keeps_card = not card.exists() or (patterns == TOKENIZER_FILES and subject_of(card) > TOKENIZER)
        if not keeps_card and api.file_exists(repo_id, CARD_FILE, revision=revision):
            there = Path(api.hf_hub_download(repo_id, CARD_FILE, revision=revision))
            keeps_card = not may_replace(there, subject_of(card) or MODEL)
        return api.upload_folder(
            repo_id=repo_id,
            folder_path=folder,
            allow_patterns=[*patterns, *(() if keeps_card else (CARD_FILE,))],
            # Loaders would read an earlier upload's templates and shards along with the new files.
            delete_patterns=[*_TEMPLATES, *(_WEIGHTS if has_weights else ())],
            revision=revision,
            create_pr=create_pr,
            commit_message=commit_message or "Upload with hf-ext",
            commit_description=commit_description,
        )


@contextmanager
def _as_os_error(context: str) -> Iterator[None]:
    """The client raises its HTTP library's errors too, and RuntimeError for a large file."""
    try:
        yield
    except Exception as error:
        if isinstance(error, TypeError):
            raise
        raise OSError(f"{context} ({' '.join(str(error).split())})") from error
