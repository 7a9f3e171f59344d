"""Where a model's files are: a folder, a bare file, or one commit of a Hub repository.

Files are downloaded one by one, and only huggingface_hub writes to its cache. A partial `snapshot_download`
would mark the snapshot as incomplete, and transformers would then miss its named chat templates offline.
"""

import json
import os
import re
import warnings
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from hf_ext.forks import lazy

HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "revision", "subfolder", "token")
_COMMIT = re.compile("[0-9a-f]{40}")
_LOG_IN = "run `hf auth login`, or set HF_TOKEN"
# A tokenizer would load without one of these, but incomplete. So not knowing whether they exist is an error.
_PARTS = ("special_tokens_map.json", "added_tokens.json", "chat_template.jinja")


class NotCached(FileNotFoundError):
    """The cache cannot say whether the repository has a file, and the Hub cannot be asked."""


class Place:
    """A folder on this machine. `options` are what transformers needs to read the same files."""

    def __init__(self, name: str, options: dict[str, Any]) -> None:
        self.name, self.options = name, options

    @property
    def is_bare_file(self) -> bool:
        return os.path.isfile(self.name)

    def file(self, name: str) -> Path | None:
        """None if there is no such file."""
        path = Path(self.name, self.options.get("subfolder") or "", name)
        return path if path.is_file() else None

    def files(self, pattern: str, likely: bool = True, trust_cache: bool = True) -> list[Path]:
        folder = Path(self.name, self.options.get("subfolder") or "")
        return sorted(filter(Path.is_file, folder.glob(pattern)))


def find(name: str | os.PathLike[str] | Place, **options: Any) -> Place:
    """`find("HuggingFaceTB/SmolLM2-135M", revision="main").file("config.json")`. Takes the `HUB_OPTIONS`."""
    if isinstance(name, Place):
        return name
    if not isinstance(name, str | os.PathLike):
        raise TypeError(f"expected a folder, a file or a Hub name, got {type(name).__name__}")
    if unknown := options.keys() - set(HUB_OPTIONS):
        raise TypeError(f"there is no option {min(unknown)!r}; a download takes {', '.join(HUB_OPTIONS)}")
    if os.path.exists(name):
        return Place(os.fspath(name), options)
    from huggingface_hub import errors, utils

    with suppress(errors.HFValidationError):
        if isinstance(name, str) and not name.endswith(".json"):
            utils.validate_repo_id(name)
            return _Repository(name, options)
    raise FileNotFoundError(f"{name}: no such file or folder")


class _Repository(Place):
    """Every file is of the commit that the revision named when this was made."""

    def __init__(self, name: str, options: dict[str, Any]) -> None:
        from huggingface_hub import constants

        super().__init__(name, options)
        self._prefix = f"{options['subfolder'].strip('/')}/" if options.get("subfolder") else ""
        self._cache_dir = options.get("cache_dir")
        self._offline = bool(options.get("local_files_only") or constants.is_offline_mode())
        self._failure: Exception | None = None  # once set, the Hub is not asked again
        self._listed: list[str] | None = None
        self._fetched = self._listed_again = False
        revision = options.get("revision")
        self._commit: str = getattr(revision, "resolved", revision or "")
        if not _COMMIT.fullmatch(self._commit):
            self._commit = self._resolve(revision or constants.DEFAULT_REVISION)
        self.options = options | {"revision": self._commit}
        if self._failure:
            self.options["local_files_only"] = True

    def _resolve(self, revision: str) -> str:
        """Online, `resolve_revision` alone would wait for a silent Hub for ever, and fail on one 429."""
        cached = self._cached_commit(revision)
        commit = self._list(revision) if self._can_ask else None
        if not commit and self._can_ask:
            commit = self._commit_of_files(revision, patient=not cached)
        if not (commit and _COMMIT.fullmatch(commit)):
            if cached:
                return cached
            raise self._explained(self._failure) from self._failure
        if commit != cached and (recorded := self._record_commit(revision)) not in (cached, commit, None):
            self._listed = None  # the branch moved meanwhile, and offline loads will use the newer commit
            return recorded or commit
        return commit

    def _cached_commit(self, revision: str) -> str | None:
        from huggingface_hub import errors, resolve_revision

        with suppress(errors.RevisionResolutionError):
            found = resolve_revision(
                self.name, revision=revision, cache_dir=self._cache_dir, local_files_only=True
            )
            return str(found.resolved)
        return None

    def _record_commit(self, revision: str) -> str | None:
        """Makes the client cache the commit for offline use, as any download by branch name does."""
        from huggingface_hub import resolve_revision

        config = f"{self._prefix}tokenizer_config.json"
        with suppress(Exception):  # this load can go on without it, and the cache may be read-only
            if self._listed is None or config in self._listed:
                self._fetched = True
                self._download(config, revision)
            else:
                token = self.options.get("token")
                resolve_revision(self.name, revision=revision, cache_dir=self._cache_dir, token=token)
        return self._cached_commit(revision)

    def _commit_of_files(self, revision: str, patient: bool) -> str | None:
        """A Hub whose API is busy may still serve files. It names the commit even for one that is absent."""
        from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url

        url = hf_hub_url(self.name, f"{self._prefix}tokenizer_config.json", revision=revision)
        token, timeout = self.options.get("token"), constants.HF_HUB_ETAG_TIMEOUT
        try:
            return get_hf_file_metadata(url, token, timeout, retry_on_errors=patient).commit_hash
        except Exception as error:
            headers = getattr(getattr(error, "response", None), "headers", {})
            commit = headers.get(constants.HUGGINGFACE_HEADER_X_REPO_COMMIT) if _is_absent(error) else None
            self._failure = None if commit else error
            return commit

    @property
    def _can_ask(self) -> bool:
        return not (self._offline or self._failure)

    def _list(self, revision: str) -> str | None:
        """Fetches the list of files, and returns the commit."""
        from huggingface_hub import constants, model_info

        try:
            token, timeout = self.options.get("token"), constants.HF_HUB_ETAG_TIMEOUT
            listing = model_info(self.name, revision=revision, token=token, timeout=timeout)
        except Exception as error:  # among them those of the client's HTTP library, which has changed before
            self._failure = None if status_of(error) else error  # if it answers at all, it may serve files
            return None
        self._listed = [file.rfilename for file in listing.siblings or ()]
        return listing.sha

    def _download(self, path: str, revision: str) -> Path:
        from huggingface_hub import hf_hub_download
        from huggingface_hub.utils import tqdm

        class Silent(tqdm):  # type: ignore[misc,unused-ignore]
            def __init__(self, *args: Any, **kwargs: Any) -> None:
                super().__init__(*args, **kwargs | {"disable": True})

        options = {
            key: self.options[key] for key in ("cache_dir", "force_download", "token") if key in self.options
        }
        bar = None if path.endswith(".safetensors") else Silent
        return Path(hf_hub_download(self.name, path, revision=revision, tqdm_class=bar, **options))

    @lazy
    def _cached_names(self) -> list[str] | None:
        """The list of files that `snapshot_download` or `_record_absence` left."""
        from huggingface_hub import errors, get_cached_repo_tree

        with suppress(errors.CachedRepoTreeNotFoundError):
            tree = get_cached_repo_tree(self.name, revision=self._commit, cache_dir=self._cache_dir)
            return [file.path for file in tree]
        with suppress(OSError, ValueError):
            return list(json.loads(self._listing_file().read_bytes()))
        return None

    def _listing_file(self) -> Path:
        from huggingface_hub import cached_assets_path

        return Path(cached_assets_path("hf-ext", self.name, "listings"), f"{self._commit}.json")

    def _cached(self, path: str) -> object:
        """A path, None if the cache does not know, or a marker for a file that does not exist."""
        from huggingface_hub import try_to_load_from_cache

        return try_to_load_from_cache(self.name, path, self._cache_dir, self._commit)

    def _record_absence(self, path: str) -> None:
        """For offline use. The client caches a 404 only with the Hub's error code, which mirrors omit."""
        if self._can_ask:
            with suppress(Exception):
                self._download(path, self._commit)
        if not self._cached(path):
            vars(self)["_cached_names"] = self._listed
            with suppress(OSError):
                self._listing_file().write_text(json.dumps(self._listed))

    def file(self, name: str) -> Path | None:
        path = self._prefix + name
        if not self.options.get("force_download"):
            if cached := self._cached(path):
                return Path(cached) if isinstance(cached, str) else None
            if self._cached_names is not None and path not in self._cached_names:
                return None
        if self._listed is not None and path not in self._listed:
            self._record_absence(path)
            return None
        if not self._can_ask:
            raise self._explained(self._failure, path) from self._failure
        try:
            found, self._fetched = self._download(path, self._commit), True
            return found
        except Exception as error:
            if self._listed is None and _is_absent(error):
                return None
            self._failure = error
            raise self._explained(error, path) from error

    def files(self, pattern: str, likely: bool = True, trust_cache: bool = True) -> list[Path]:
        """Call it after `file`. If the cache answered all those calls, it is taken to be complete here too.

        If the Hub gives no listing, that is worth a warning only where such files are `likely`.
        """
        in_doubt = self._fetched or not trust_cache
        if in_doubt and self._listed is None and self._can_ask and not self._listed_again:
            self._listed_again = True
            self._list(self._commit)
        if (names := self._listed or self._cached_names) is not None:
            inner = (name.removeprefix(self._prefix) for name in names if name.startswith(self._prefix))
            wanted = [
                name for name in inner if fnmatch(name, pattern) and name.count("/") == pattern.count("/")
            ]
            return list(filter(None, map(self.file, sorted(wanted))))
        cached = self._cached_files(pattern)
        if in_doubt and likely and not cached:
            warnings.warn(
                f"{self.name}: the Hub did not list its files, so any {pattern} is missing; try again later",
                stacklevel=2,
            )
        return cached

    def _cached_files(self, pattern: str) -> list[Path]:
        from huggingface_hub import errors, snapshot_download

        with suppress(errors.LocalEntryNotFoundError):
            where: dict[str, Any] = {"revision": self._commit, "cache_dir": self._cache_dir}
            folder = snapshot_download(self.name, local_files_only=True, **where)
            return sorted(Path(folder, self._prefix).glob(pattern))
        return []

    def _explained(self, error: BaseException | None, path: str = "") -> OSError:
        """The cause, and what to do."""
        from huggingface_hub import constants, errors

        name, page = self.name, f"{constants.ENDPOINT}/{self.name}"
        if isinstance(error, errors.LocalEntryNotFoundError):
            error = error.__cause__ or error
        match error:
            case None:
                return NotCached(
                    f"{name}: the cache lacks {path or 'it'}, and downloads are off; load it once online"
                )
            case errors.GatedRepoError():
                return PermissionError(
                    f"{name}: the repository is gated. Ask for access at {page}, then {_LOG_IN}"
                )
            case errors.RevisionNotFoundError():
                revision = self.options.get("revision")
                return FileNotFoundError(f"{name}: no revision {revision!r}; see those it has at {page}")
            case errors.RepositoryNotFoundError():
                return FileNotFoundError(
                    f"{name}: no such file or folder, and no such repository on the Hub. Check the spelling; "
                    f"if it is private, {_LOG_IN}"
                )
        reason = (str(error).strip() or type(error).__name__).splitlines()[0]
        if status_of(error) in (401, 403):
            refusal = (
                "the Hub refuses access" if path else "no such file or folder, and the Hub refuses access"
            )
            return PermissionError(f"{name}: {refusal} ({reason}). Check the name, or {_LOG_IN}")
        if status_of(error) == 404 and not path:  # a mirror does not say which is wrong
            return FileNotFoundError(
                f"{name}: no such file or folder, nor such a repository or revision ({reason})"
            )
        lack = f"the cache lacks {path}" if path else "no such file or folder"
        problem = f"{name}: {lack}, and it cannot be fetched from the Hub ({reason})"
        if path in (self._listed or ()):
            return OSError(f"{problem}; try again later")
        if path.removeprefix(self._prefix) in _PARTS:
            return OSError(f"{problem}; try again later, or set HF_HUB_OFFLINE=1 to do without it")
        return NotCached(f"{problem}; try again later")


def _is_absent(error: Exception) -> bool:
    """Whether the answer was that there is no such file. A mirror says so without the Hub's own code."""
    from huggingface_hub import errors

    other = isinstance(error, errors.RepositoryNotFoundError | errors.RevisionNotFoundError)
    return not other and 404 in (status_of(error), status_of(error.__cause__ or error))


def status_of(error: BaseException) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)
