"""The names of a tokenizer's files, and reading them."""

import json
from pathlib import Path
from typing import Any

from hf_ext.core.text.patterns import Pattern
from hf_ext.corpus.files import LFS_POINTER
from hf_ext.engine.engine import Engine
from hf_ext.spec import recipes
from hf_ext.spec.limits import LARGEST_FILE
from hf_ext.spec.stages import Spec
from hf_ext.storage.downloading import NotCached, Place

TOKENIZER_FILE = "tokenizer.json"
CONFIG_FILE = "tokenizer_config.json"
TEMPLATE_FILE = "chat_template.jinja"
TEMPLATE_FOLDER = "additional_chat_templates"
# Stands in for the config while a save replaces the other files. No loader can take it for JSON.
UNFINISHED_SAVE = "hf-ext is saving this tokenizer. If this text stays, the save was cut short.\n"
MODEL_CONFIG_FILE = "config.json"


def vocabulary_files(place: Place) -> tuple[Path, ...]:
    """tokenizer.json, or vocab.json and merges.txt."""
    if place.is_bare_file:
        return (Path(place.name),)
    unknown = None
    for names in ((TOKENIZER_FILE,), ("vocab.json", "merges.txt")):
        try:
            if len(found := tuple(filter(None, map(place.file, names)))) == len(names):
                return found
        except NotCached as error:
            unknown = unknown or error
    raise unknown or FileNotFoundError(
        f"{Path(place.name, place.options.get('subfolder') or '')}: found neither tokenizer.json nor vocab.json with merges.txt"
    )


def read_text(path: Path) -> str:
    if path.stat().st_size > LARGEST_FILE:
        raise ValueError(f"{path}: the file is larger than the limit of {LARGEST_FILE >> 20} MiB")
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{path}: not UTF-8 text ({error.reason} at byte {error.start}); save it as UTF-8"
        ) from None
    if text.startswith(LFS_POINTER):
        raise ValueError(f"{path}: this is a Git LFS pointer, not the file; run `git lfs pull`")
    return text


def read_object(path: Path) -> dict[str, Any]:
    text = read_text(path)
    if text == UNFINISHED_SAVE:
        raise ValueError(
            f"{path.parent}: a save was cut short, so old and new files may be mixed; save again"
        )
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
