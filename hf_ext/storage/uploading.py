"""Uploading a saved tokenizer, table or model to the Hub."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hf_ext.storage import files, settings
from hf_ext.storage.cards import CARD_FILE, MODEL, TOKENIZER, may_replace, subject_of
from hf_ext.storage.downloading import find, status_of
from hf_ext.storage.licences import LICENCE_FILES
from hf_ext.storage.origin import ID_MAP_FILE, SENTENCE_FILES, module_files, modules_of

if TYPE_CHECKING:
    from huggingface_hub import CommitInfo

_BUSY = (429, 500, 502, 503, 504)
_TEMPLATES = (files.TEMPLATE_FILE, f"{files.TEMPLATE_FOLDER}/*.jinja")
_WEIGHTS = ("model.safetensors", "model-*-of-*.safetensors", "model.safetensors.index.json")
_ANY_WEIGHTS = ("*.safetensors", "*model*.bin", "*.gguf", "*.onnx", "*.h5", "*.msgpack")
TOKENIZER_FILES = (files.TOKENIZER_FILE, files.CONFIG_FILE, *_TEMPLATES)
ALL_FILES = (
    *TOKENIZER_FILES,
    *_WEIGHTS,
    *LICENCE_FILES,
    *SENTENCE_FILES,
    ID_MAP_FILE,
    "embedding.safetensors",
    "config.json",
    "generation_config.json",
)
OPTIONS = ("private", "token", "revision", "create_pr", "commit_message", "commit_description")


def check_access(
    repo_id: str, token: str | bool | None = None, create_pr: bool = False, private: bool | None = None
) -> str:
    """Refuses, before any work, what would stop the upload. Returns the name, with its owner if known."""
    from huggingface_hub import HfApi, errors

    repo_id = _writable_name(repo_id, token, create_pr)
    if private:
        # A busy Hub is asked again before anything is sent.
        with suppress(errors.HfHubHTTPError):
            _check_private(HfApi(token=token), repo_id)
    return repo_id


def check_no_weights(repo_id: str) -> None:
    """Refuses, before it is trained, a new tokenizer for a repository that holds a model."""
    from huggingface_hub import HfApi, errors

    with suppress(errors.HfHubHTTPError):
        if _matching(HfApi().list_repo_files(repo_id), _ANY_WEIGHTS):
            raise _misfit(repo_id, "the new one would have other ids")


def _writable_name(repo_id: str, token: str | bool | None, create_pr: bool) -> str:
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
    repo_id = check_access(
        repo_id, options.get("token"), bool(options.get("create_pr")), options.get("private")
    )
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
    for _, module in modules_of(find(folder)) if patterns == ALL_FILES else ():
        sent.update(module_files(find(folder), module) if module not in ("", ".") else ())
    # Loaders would read an earlier upload's templates, shards and modules along with the new files.
    replaced = (
        *_TEMPLATES,
        *((*_WEIGHTS, *SENTENCE_FILES, ID_MAP_FILE) if _matching(sent, _WEIGHTS) else ()),
    )
    api = HfApi(token=token)
    with _as_os_error(f"{repo_id}: the upload failed"):
        repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
        if private:
            _check_private(api, repo_id)
        is_new_branch = bool(revision) and not api.revision_exists(repo_id, revision or "")
        base = None if is_new_branch else revision
        there = api.list_repo_files(repo_id, revision=base)
        if (
            (weights := _matching(there, _ANY_WEIGHTS))
            and not _matching(sent, _WEIGHTS)
            and set(weights) - sent
        ):
            _check_fit(folder, repo_id, there, partial(api.hf_hub_download, repo_id, revision=base))
            replaced = replaced if _matching(sent, _TEMPLATES) else ()  # the model still needs its template
        if is_new_branch:
            api.create_branch(repo_id, branch=revision or "", exist_ok=True)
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


class _Refused(ValueError):
    """An upload that would fail again in the same way."""


def _check_private(api: Any, repo_id: str) -> None:
    if not api.repo_info(repo_id).private:
        raise _Refused(
            f"{repo_id} is public, and an upload cannot make it private. Change that in its settings on the "
            "Hub, choose another name, or upload without private"
        )


def _check_fit(folder: Path, repo_id: str, there: list[str], download: Callable[[str], str]) -> None:
    """The folder's tokenizer must give the ids that the repository's weights know, and no higher ones."""
    new = settings.load(folder)[0]
    if files.TOKENIZER_FILE not in there and _matching(there, ("vocab.*", "*.model")):
        raise _misfit(repo_id, "it has no tokenizer.json to compare with")
    rows = None
    if files.MODEL_CONFIG_FILE in there:
        rows = settings.model_vocab_size(Path(download(files.MODEL_CONFIG_FILE)))
    if files.TOKENIZER_FILE in there:
        old = files.read_engine(Path(download(files.TOKENIZER_FILE)))
        rows = max(rows or 0, old.id_limit)
        for id_, token in old.vocabulary.tokens.items():
            if new.id_to_token(id_) != old.id_to_token(id_):
                raise _misfit(repo_id, f"id {id_} is {token!r} there, and {new.id_to_token(id_)!r} here")
    if rows is None or new.id_limit > rows:
        raise _misfit(
            repo_id, f"it has {new.id_limit:,} ids, and they have {f'{rows:,}' if rows else 'unknown'} rows"
        )


def _misfit(repo_id: str, reason: str) -> Exception:
    return _Refused(
        f"{repo_id} holds weights that this tokenizer does not fit: {reason}. Upload it with its model, or "
        "to another repository"
    )


def _matching(names: Iterable[str], patterns: Iterable[str]) -> list[str]:
    return [name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns)]


@contextmanager
def _as_os_error(context: str) -> Iterator[None]:
    """The client raises its HTTP library's errors too, and RuntimeError for a large file."""
    try:
        yield
    except Exception as error:
        if isinstance(error, TypeError | _Refused):
            raise
        raise OSError(f"{context} ({' '.join(str(error).split())})") from error
