"""Where a model's files are: a folder, a bare file, or one commit of a Hub repository.

Files come one by one, into a cache that stock transformers can then use offline. After a partial
`snapshot_download`, stock would lose the named chat templates there.
"""

import os
import re
import warnings
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from hf_ext.forks import lazy

HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "revision", "subfolder", "token")
_BUSY = (429, 500, 502, 503, 504)


class NotCached(FileNotFoundError):
    """The cache cannot say whether the repository has a file, and the caller asked for the cache alone."""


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

    def files(self, pattern: str, likely: bool = True) -> list[Path]:
        return sorted(
            filter(Path.is_file, Path(self.name, self.options.get("subfolder") or "").glob(pattern))
        )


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
        from huggingface_hub import ResolvedRevision, constants

        super().__init__(name, options)
        self._prefix = f"{options['subfolder'].strip('/')}/" if options.get("subfolder") else ""
        self._offline = bool(options.get("local_files_only") or constants.is_offline_mode())
        self._failure: Exception | None = None  # of a Hub that is not worth asking again
        self._listed: list[str] | None = None
        self._fetched = False
        revision = options.get("revision")
        self._commit: str = getattr(revision, "resolved", revision or "")
        self._pinned = bool(re.fullmatch("[0-9a-f]{40}", self._commit))
        if not self._pinned:
            self._commit = self._resolve(revision)
            self.options = options | {"revision": ResolvedRevision(self._commit, revision)}
        if self._failure:
            self.options = self.options | {"local_files_only": True}

    def _resolve(self, revision: str | None) -> str:
        from huggingface_hub import errors, resolve_revision

        commit = None if self._offline else self._list(revision)
        if not (self._offline or self._failure):
            # Asking for any file by the branch's name also notes its commit, for use offline.
            try:
                self._download(f"{self._prefix}config.json", revision)
            except Exception as error:
                self._failure = None if _is_absent(error) else error
        try:
            cache = self.options.get("cache_dir")
            return (
                commit
                or resolve_revision(
                    self.name, revision=revision, cache_dir=cache, local_files_only=True
                ).resolved
            )
        except errors.RevisionResolutionError:
            raise self._explained(self._failure) from self._failure

    def _list(self, revision: str | None) -> str | None:
        """Learns the names of the files, and returns the commit. A busy Hub may still serve the files."""
        from huggingface_hub import constants, model_info

        try:
            token, timeout = self.options.get("token"), constants.HF_HUB_ETAG_TIMEOUT
            listing = model_info(self.name, revision=revision, token=token, timeout=timeout)
        except Exception as error:  # among them those of the client's HTTP library, which has changed before
            self._failure = None if is_busy(error) else error
            return None
        self._listed = [file.rfilename for file in listing.siblings or ()]
        return listing.sha

    def _download(self, path: str, revision: str | None) -> Path:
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
        """The listing that a `snapshot_download` leaves."""
        from huggingface_hub import errors, get_cached_repo_tree

        with suppress(errors.CachedRepoTreeNotFoundError):
            tree = get_cached_repo_tree(
                self.name, revision=self._commit, cache_dir=self.options.get("cache_dir")
            )
            return [file.path for file in tree]
        return None

    def file(self, name: str) -> Path | None:
        from huggingface_hub import try_to_load_from_cache

        path = self._prefix + name
        if not self.options.get("force_download"):
            if cached := try_to_load_from_cache(self.name, path, self.options.get("cache_dir"), self._commit):
                return Path(cached) if isinstance(cached, str) else None
            if self._cached_names is not None and path not in self._cached_names:
                return None
        if self._offline or self._failure:
            raise self._explained(self._failure, path) from self._failure
        self._fetched = True
        if self._listed is None or path in self._listed:
            try:
                return self._download(path, self._commit)
            except Exception as error:
                if self._listed is not None or not _is_absent(error):
                    raise self._explained(error, path) from error
        with suppress(OSError):  # the cache may be read-only
            note = self._in_cache(".no_exist") / name
            note.parent.mkdir(parents=True, exist_ok=True)
            note.touch()
        return None

    def _in_cache(self, part: str) -> Path:
        """This commit's folder among the cache's "snapshots", or among its notes of absent files."""
        from huggingface_hub import constants

        cache = Path(self.options.get("cache_dir") or constants.HF_HUB_CACHE).expanduser()
        return cache / f"models--{self.name.replace('/', '--')}" / part / self._commit / self._prefix

    def files(self, pattern: str, likely: bool = True) -> list[Path]:
        """Call it after `file`: if the cache answered all of those, it is trusted here too.

        If the Hub gives no listing, that is worth a warning only where such files are `likely`.
        """
        if self._listed is None and self._fetched and self._pinned:
            self._list(self._commit)
        if (names := self._listed or self._cached_names) is not None:
            inner = (name.removeprefix(self._prefix) for name in names if name.startswith(self._prefix))
            wanted = (
                name for name in inner if fnmatch(name, pattern) and name.count("/") == pattern.count("/")
            )
            return list(filter(None, map(self.file, sorted(wanted))))
        if self._fetched and likely:
            warnings.warn(
                f"{self.name}: the Hub did not list its files, so any {pattern} is missing; load it again later",
                stacklevel=2,
            )
        return sorted(self._in_cache("snapshots").glob(pattern))

    def _explained(self, error: Exception | None, path: str = "it") -> OSError:
        """The cause, and what to do."""
        from huggingface_hub import constants, errors

        page, login = f"{constants.ENDPOINT}/{self.name}", "run `hf auth login`, or set HF_TOKEN"
        if error is None:
            return NotCached(
                f"{self.name}: the cache lacks {path}, and downloads are turned off; load it once online"
            )
        if isinstance(error, errors.GatedRepoError):
            return PermissionError(
                f"{self.name}: the repository is gated. Ask for access at {page}, then {login}"
            )
        if isinstance(error, errors.RevisionNotFoundError):
            revision = self.options.get("revision")
            return FileNotFoundError(
                f"{self.name}: it has no revision {revision!r}; see its branches and tags at {page}"
            )
        if isinstance(error, errors.RepositoryNotFoundError):
            return FileNotFoundError(
                f"{self.name}: no such file or folder, and no such repository on the Hub. Check the spelling; "
                f"if it is private, {login}"
            )
        cause = (
            error.__cause__
            if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__
            else error
        )
        reason = (str(cause).strip() or type(cause).__name__).splitlines()[0]
        if _status(cause) in (401, 403):
            return PermissionError(
                f"{self.name}: the Hub refuses access ({reason}). Check the name and your token: {login}"
            )
        return OSError(
            f"{self.name}: the cache lacks {path}, and it cannot be fetched from the Hub ({reason}); try again later"
        )


def _is_absent(error: Exception) -> bool:
    """Whether the answer was that there is no such file. A mirror says so without the Hub's own code."""
    from huggingface_hub import errors

    other = isinstance(error, errors.RepositoryNotFoundError | errors.RevisionNotFoundError)
    return not other and 404 in (_status(error), _status(error.__cause__ or error))


def is_busy(error: Exception) -> bool:
    """Whether the Hub answered that it is overloaded or down."""
    return _status(error) in _BUSY


def _status(error: BaseException) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)
