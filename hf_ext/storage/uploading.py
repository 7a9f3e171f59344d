"""Uploading a saved tokenizer, table or model to the Hub."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hf_ext.engine import files
from hf_ext.tokenizer.cards import CARD_FILE, is_generated

if TYPE_CHECKING:
    from huggingface_hub import CommitInfo

_TEMPLATES = (files.TEMPLATE_FILE, f"{files.TEMPLATE_FOLDER}/*.jinja")
_WEIGHTS = ("model.safetensors", "model-*-of-*.safetensors", "model.safetensors.index.json")
TOKENIZER_FILES = (files.TOKENIZER_FILE, files.CONFIG_FILE, *_TEMPLATES)
ALL_FILES = (*TOKENIZER_FILES, *_WEIGHTS, "embedding.safetensors", "config.json", "generation_config.json")


def check_access(repo_id: str, token: str | bool | None = None) -> str:
    """Refuses a bad name or token, before the work starts. Returns the name, with its owner."""
    from huggingface_hub import get_token, whoami
    from huggingface_hub.utils import validate_repo_id

    validate_repo_id(repo_id)
    if not isinstance(token, str) and (token is False or get_token() is None):
        raise OSError(f"{repo_id}: an upload needs a token; run `hf auth login`, or set HF_TOKEN")
    with _as_os_error(f"{repo_id}: cannot log in to the Hub"):
        user = whoami(token)
    if user.get("auth", {}).get("accessToken", {}).get("role") == "read":
        raise PermissionError(f"{repo_id}: the token can only read; log in with one that can write")
    return repo_id if "/" in repo_id else f"{user['name']}/{repo_id}"


def push(repo_id: str, fill: Callable[[Path, str], object], **options: Any) -> "CommitInfo":
    """Uploads what `fill(folder, full_name)` writes into a temporary folder. Options are `upload`'s."""
    repo_id = check_access(repo_id, options.get("token"))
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
    """Sends the files that match, and the folder's card unless the repository has one of its owner's."""
    from huggingface_hub import HfApi

    # A half-saved folder must not be published, and this read refuses one.
    files.read_object(folder / files.CONFIG_FILE)
    has_weights = any(any(folder.glob(pattern)) for pattern in _WEIGHTS if pattern in patterns)
    api = HfApi(token=token)
    with _as_os_error(f"{repo_id}: the upload failed"):
        repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
        if revision and not revision.startswith("refs/pr/") and not create_pr:
            api.create_branch(repo_id, branch=revision, exist_ok=True)
        keeps_card = api.file_exists(repo_id, CARD_FILE, revision=revision) and not is_generated(
            Path(api.hf_hub_download(repo_id, CARD_FILE, revision=revision))
        )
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
