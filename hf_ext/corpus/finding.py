"""The files that a name stands for: a file, a folder, standard input, or an hf:// path."""

import os
import re
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from hf_ext.corpus.files import NO_TEXT, ROWS, File, reason_of, standard_input
from hf_ext.corpus.splits import data_of

STDIN = "-"
_WILDCARD = re.compile(r"[*?\[]")


def is_on_hub(name: str | os.PathLike[str]) -> bool:
    """A Path keeps just one of the two slashes."""
    return PurePath(name).as_posix().startswith("hf:/")


def label_of(name: str | os.PathLike[str]) -> str:
    return "hf://" + PurePath(name).as_posix().removeprefix("hf:/") if is_on_hub(name) else os.fspath(name)


def find_files(name: str | os.PathLike[str], every_split: bool = False) -> list[File]:
    """In order of name. Of a dataset's folder, only the data, and by default only its train split."""
    if os.fspath(name) == STDIN:
        return [standard_input()]
    label = label_of(name if is_on_hub(name) else Path(name))
    files = _on_hub(label) if is_on_hub(name) else _on_disk(Path(name))
    if [file.label for file in files] in ([label], []):
        return files
    if not is_on_hub(name):
        files = _only(files, lambda file: file.ending not in NO_TEXT, label, "which hold no text")
        return data_of({PurePath(file.label).relative_to(name): file for file in files}, label, every_split)
    # The paths start at the folder above a pattern's first wildcard.
    depth = next((at for at, part in enumerate(PurePath(label).parts) if _WILDCARD.search(part)), None)
    top = len(PurePath(label).parts[:depth])
    paths = {PurePath(*PurePath(file.label).parts[top:]): file for file in files}
    return _with_known_endings(data_of(paths, label, every_split, always_dataset=True), label)


def _on_disk(path: Path, above: tuple[Path, ...] = ()) -> list[File]:
    """All but what is hidden. Links are followed, though not in circles."""
    if not os.path.exists(path):
        broken = f"a link to {os.readlink(path)}, which is not there" if os.path.islink(path) else None
        raise FileNotFoundError(f"{str(path)[:200]}: {broken or 'no such file or folder'}")
    if not path.is_dir():
        return [File(str(path), path.stat().st_size if path.is_file() else None, lambda: path.open("rb"))]
    if (real := path.resolve()) in above:
        return []
    visible = sorted(inner for inner in path.iterdir() if not inner.name.startswith("."))
    return [file for inner in visible for file in _on_disk(inner, (*above, real))]


def _on_hub(label: str) -> list[File]:
    from huggingface_hub import HfFileSystem

    hub: Any = HfFileSystem(skip_instance_cache=True)  # a kept one would keep its listings too
    try:
        found: dict[str, Any] = {}
        matches = hub.glob(label, detail=True) if _WILDCARD.search(label) else {label: hub.info(label)}
        for match, entry in matches.items():
            found |= {entry["name"]: entry} if entry["type"] == "file" else hub.find(match, detail=True)
    except FileNotFoundError:
        found = {}
    except Exception as error:  # among them those of the client's HTTP library
        raise OSError(f"{label}: cannot be listed ({reason_of(error)})") from error
    if not found:
        raise FileNotFoundError(
            f"{label}: no such file, folder or revision on the Hub. A dataset's path is "
            "hf://datasets/OWNER/NAME/FILES; if it is private, run `hf auth login`, or set HF_TOKEN"
        )
    return [
        File(f"hf://{path}", found[path]["size"], partial(hub.open, path, "rb"))
        for path in sorted(found, key=PurePath)
        if "/." not in path or f"hf://{path}" == label
    ]


def _with_known_endings(files: list[File], label: str) -> list[File]:
    """A repository also holds pictures and scripts."""
    if not any(map(_has_known_ending, files)):
        raise FileNotFoundError(f"{label}: it holds no file that ends in .txt, {', '.join(ROWS)}")
    return _only(files, _has_known_ending, label, "whose endings are not those of a corpus")


def _has_known_ending(file: File) -> bool:
    return file.ending in (".txt", *ROWS)


def _only(files: list[File], is_wanted: Callable[[File], bool], label: str, reason: str) -> list[File]:
    if others := [file for file in files if not is_wanted(file)]:
        warnings.warn(
            f"{label}: left out {len(others):,} of its files, {reason}, such as {others[0].label}",
            stacklevel=3,
        )
    return list(filter(is_wanted, files))
