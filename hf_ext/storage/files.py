"""The names of a tokenizer's files, and reading them."""

import codecs
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hf_ext.core.text.patterns import Pattern
from hf_ext.corpus.files import LFS_POINTER
from hf_ext.engine.engine import Engine
from hf_ext.spec import recipes
from hf_ext.spec.checks import check_version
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
# Release 4 of transformers wrote these two.
ROLES_FILE, ADDED_FILE = "special_tokens_map.json", "added_tokens.json"

# Keys of tokenizer_config.json. These are saved with their present value, whatever the constructor got.
SAVED_SETTINGS = (
    "padding_side",
    "truncation_side",
    "model_input_names",
    "split_special_tokens",
    "clean_up_tokenization_spaces",
)
TIDY_BPE = "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"
# These name code, files or a method, or say how the saving program had loaded the folder.
_NOT_SETTINGS = (
    "add_special_tokens",
    "added_tokens_decoder",
    "auto_map",
    "backend",
    "fast_tokenizer_files",
    "init_inputs",
    "is_local",
    "local_files_only",
    "name_or_path",
    "tokenizer_object",
)


def is_setting(key: str) -> bool:
    return key not in _NOT_SETTINGS and not key.endswith("_file")


def location(place: Place) -> Path:
    """For messages."""
    return Path(place.name, place.options.get("subfolder") or "")


def tokenizer_file(place: Place) -> Path | None:
    if place.is_bare_file:
        return None if place.name.endswith((".model", "vocab.txt")) else Path(place.name)
    try:
        return place.file(TOKENIZER_FILE)
    except NotCached:
        return None


def all_of(place: Place, names: Sequence[str]) -> dict[str, Path]:
    """These files by name, or none if one is not there, or is not known to be."""
    try:
        found = {name: path for name in names if (path := place.file(name))}
    except NotCached:
        return {}
    return found if len(found) == len(names) else {}


def read_bytes(path: Path) -> bytes:
    if path.stat().st_size > LARGEST_FILE:
        raise ValueError(f"{path}: the file is larger than the limit of {LARGEST_FILE >> 20} MiB")
    data = path.read_bytes()
    if data.removeprefix(codecs.BOM_UTF8).startswith(LFS_POINTER.encode()):
        raise ValueError(f"{path}: this is a Git LFS pointer, not the file; run `git lfs pull`")
    return data


def read_text(path: Path) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path)), "utf-8-sig").read()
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
        check_version(spec)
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
