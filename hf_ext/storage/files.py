"""Finding a tokenizer's files, in a folder or on the Hub, and reading them."""

import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hf_ext.bpe.patterns import Pattern
from hf_ext.engine import recipes
from hf_ext.engine.downloading import download
from hf_ext.engine.engine import Engine
from hf_ext.engine.limits import LARGEST_FILE
from hf_ext.engine.options import Spec

TOKENIZER_FILE = "tokenizer.json"
CONFIG_FILE = "tokenizer_config.json"
TEMPLATE_FILE = "chat_template.jinja"
TEMPLATE_FOLDER = "additional_chat_templates"
# Stands in for the config while a save replaces the other files. No loader can take it for JSON.
UNFINISHED_SAVE = "hf-ext is saving this tokenizer. If this text stays, the save was cut short.\n"
HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "revision", "token")

_OLD_FILES = ("vocab.json", "merges.txt")
_SETTINGS_FILES = (
    CONFIG_FILE,
    "special_tokens_map.json",
    "added_tokens.json",
    TEMPLATE_FILE,
    f"{TEMPLATE_FOLDER}/*",
)


@dataclass(frozen=True)
class Located:
    vocabulary: tuple[Path, ...]  # tokenizer.json, or vocab.json and merges.txt
    folder: Path | None  # None for a bare file, which brings no settings


def locate(name: str | os.PathLike[str], subfolder: str | None = None, **hub_options: Any) -> Located:
    """`name` is a folder, a tokenizer.json or a Hub repository, of which only these files are fetched."""
    if not isinstance(name, str | os.PathLike):
        raise TypeError(f"expected a folder, a file or a Hub name, got {type(name).__name__}")
    if os.path.isfile(name):
        return Located((Path(name),), None)
    for files in ((TOKENIZER_FILE,), _OLD_FILES):
        wanted = [f"{subfolder}/{file}" if subfolder else file for file in files + _SETTINGS_FILES]
        root = Path(name) if os.path.isdir(name) else download(name, wanted, subfolder, hub_options)
        folder = root and root / (subfolder or "")
        if folder and all((folder / file).is_file() for file in files):
            return Located(tuple(folder / file for file in files), folder)
    raise FileNotFoundError(
        f"{Path(name, subfolder or '')}: found neither tokenizer.json nor vocab.json with merges.txt"
    )


def check_output_folder(folder: Path, overwrite: bool = False) -> None:
    """Refuses, before the work starts, a folder that holds something or cannot be written."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder}: the output must be a folder, and this is a file")
    if not overwrite and folder.exists() and any(folder.iterdir()):
        raise FileExistsError(
            f"{folder}: the output folder already holds other work; choose a new or empty one"
        )
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise OSError(f"{folder}: cannot write there ({error.strerror})") from None


def read_text(path: Path) -> str:
    if path.stat().st_size > LARGEST_FILE:
        raise ValueError(f"{path}: the file is larger than the limit of {LARGEST_FILE >> 20} MiB")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{path}: not UTF-8 text ({error.reason} at byte {error.start}); save it as UTF-8"
        ) from None


def read_object(path: Path) -> dict[str, Any]:
    text = read_text(path)
    if text == UNFINISHED_SAVE:
        raise ValueError(
            f"{path.parent}: a save was cut short, so old and new files may be mixed; save again"
        )
    if text.startswith("version https://git-lfs"):
        raise ValueError(f"{path}: this is a Git LFS pointer, not the file; run `git lfs pull`")
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path}: not valid JSON ({error})") from None
    if not isinstance(value, dict):
        raise ValueError(f"{path}: expected a JSON object, got a {type(value).__name__}")
    return value


def read_engine(*files: Path) -> Engine:
    """From a tokenizer.json, or from vocab.json and merges.txt, which imply GPT-2's stages."""
    spec = read_object(files[0]) if len(files) == 1 else _gpt2_spec(*files)
    try:
        return Engine(spec)
    except ValueError as error:
        raise ValueError(f"{' with '.join(map(str, files))}: {error}") from None


def _gpt2_spec(vocab: Path, merges: Path) -> Spec:
    lines = [
        line for line in read_text(merges).split("\n") if line.strip() and not line.startswith("#version")
    ]
    if not lines:
        raise ValueError(f"{merges}: the file holds no merges")
    return recipes.byte_bpe(Pattern.GPT2, read_object(vocab), [line.split() for line in lines])
