"""Fetching some files of a Hub repository, into a cache that stock transformers can then use offline."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any


def download(
    name: str | os.PathLike[str], patterns: list[str], subfolder: str | None, hub_options: dict[str, Any]
) -> Path | None:
    """The repository's folder in the cache, or None if no file matches. Offline, the cache answers alone."""
    from huggingface_hub import errors, model_info, snapshot_download

    if isinstance(name, os.PathLike) or name.endswith(".json"):
        raise FileNotFoundError(f"{name}: no such file or folder")
    revision, token = hub_options.get("revision"), hub_options.get("token")
    try:
        if hub_options.get("local_files_only"):
            raise errors.OfflineModeIsEnabled("local_files_only is set, and the cache lacks it")
        listing = model_info(name, revision=revision, token=token)
    except errors.HFValidationError:
        raise FileNotFoundError(f"{name}: no such file or folder") from None
    except Exception as error:  # among them those of the client's HTTP library, which has changed before
        with suppress(errors.LocalEntryNotFoundError, errors.HFValidationError):
            cached: dict[str, Any] = hub_options | {"local_files_only": True}
            return Path(snapshot_download(name, allow_patterns=patterns, **cached))
        raise _cannot_fetch(name, error) from error
    try:
        return _fetch(name, listing, patterns, subfolder, hub_options)
    except (errors.HfHubHTTPError, errors.LocalEntryNotFoundError) as error:
        raise _cannot_fetch(name, error) from error


def _fetch(
    name: str, listing: Any, patterns: list[str], subfolder: str | None, options: dict[str, Any]
) -> Path | None:
    """File by file: after a partial `snapshot_download`, stock loses the named chat templates offline."""
    from huggingface_hub import errors, hf_hub_download
    from huggingface_hub.utils import filter_repo_objects, tqdm

    class Silent(tqdm):  # type: ignore[misc,unused-ignore]
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs | {"disable": True})

    options = options | {"tqdm_class": Silent}
    wanted = filter_repo_objects([file.rfilename for file in listing.siblings], allow_patterns=patterns)
    paths = {file: hf_hub_download(name, file, **options | {"revision": listing.sha}) for file in wanted}
    # This notes the branch's commit. Offline, AutoTokenizer also needs the file, or a note of its absence.
    with suppress(errors.RemoteEntryNotFoundError):
        hf_hub_download(name, "config.json", subfolder=subfolder, **options)
    return next((Path(path).parents[file.count("/")] for file, path in paths.items()), None)


def _cannot_fetch(name: str, error: Exception) -> OSError:
    reason = (str(error).strip() or type(error).__name__).splitlines()[0]
    return OSError(f"{name}: no such file or folder, and it cannot be fetched from the Hub ({reason})")
