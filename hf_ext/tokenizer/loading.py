"""From a name and a caller's arguments to an engine and its settings. No argument is ignored in silence."""

import os
import warnings
from collections.abc import Mapping
from typing import Any

from hf_ext.engine.engine import Engine
from hf_ext.storage import files, stock_classes
from hf_ext.storage.downloading import HUB_OPTIONS, Place, find
from hf_ext.storage.settings import ROLES, Folder

# Those that every kind takes, beside the special tokens.
SETTINGS = (
    *files.SAVED_SETTINGS,
    "add_prefix_space",
    "chat_template",
    "missing_bytes",
    "model_max_length",
    "sanitize_control_tokens",
)
_OTHER_SETTINGS = (
    files.TIDY_BPE,
    "added_tokens_decoder",
    "additional_special_tokens",
    "backend",
    "chat_control_tokens",
    "extra_special_tokens",
    "max_len",
    "model_specific_special_tokens",
    "model_vocab_size",
    "name_or_path",
    "processor_class",
    "response_template",
    "verbose",
)
# What AutoTokenizer and pipelines pass along that concerns only them.
_LOCATING = ("cache_dir", "revision", "subfolder")
_LOADER_ARGUMENTS = ("trust_remote_code", "use_fast", "code_revision", "proxies", "config")


def read_pretrained(
    name: str | os.PathLike[str] | Place,
    options: dict[str, Any],
    refuse: bool = True,
    pipeline_only: bool = False,
) -> tuple[Engine, dict[str, Any]]:
    """The engine, and the constructor's other arguments: the folder's settings under the caller's.

    A class with logic of its own is refused, unless the caller needs only its pipeline.
    """
    folder = Folder(find(name, **{key: options[key] for key in HUB_OPTIONS if key in options}))
    given = {
        key: value
        for key, value in options.items()
        if key not in (*HUB_OPTIONS, *_LOADER_ARGUMENTS) and not key.startswith("_")
    }
    asked = given.pop("tokenizer_class", None)
    foreign = _foreign(given)
    class_name = asked or folder.class_name(quick=not foreign)
    cls = stock_classes.class_named(class_name) if class_name else None
    taken = foreign.keys() & stock_classes.parameters(cls) if cls else set()
    if not pipeline_only and (logic := cls and stock_classes.own_logic(cls)):
        raise ValueError(
            f"{folder.place.name}: {class_name} has logic of its own, which hf-ext lacks: it {logic}. Load "
            "it with AutoTokenizer. For its pipeline alone, give hf-ext the path of its tokenizer.json"
        )

    # A stock class needs the special-token attributes, such as unk_token, to build its model.
    for_stock = {key: value for key, value in given.items() if key in taken or (key in ROLES and value)}
    engine, saved = folder.load(for_stock | {"tokenizer_class": asked}, by_stock=bool(taken or asked))
    saved = stock_classes.defaults_of(cls, engine.spec, engine.added) | saved if cls else saved
    unused = {key: value for key, value in foreign.items() if key not in taken and value != saved.get(key)}
    report_unused(unused, folder.place.name, refuse)
    found_with = {key: value for key, value in folder.place.options.items() if key in _LOCATING}
    origin = {"name_or_path": folder.place.name, "_found_with": found_with, "_saved_roles": saved}
    return engine, saved | as_settings(given) | origin


def report_unused(arguments: Mapping[str, Any], subject: str, refuse: bool = True) -> None:
    """Refuses those that are meant to change the ids, if asked to, and warns of the rest."""
    if not (unused := _foreign(arguments).keys()):
        return
    if refuse and (meant := unused & stock_classes.parameters_of_any()):
        raise TypeError(
            f"{subject}: {', '.join(sorted(meant))} cannot apply, since no stock class that takes it builds "
            "this pipeline. Name one to load_tokenizer as tokenizer_class, or edit backend_tokenizer"
        )
    warnings.warn(f"{subject}: the tokenizer does not use {', '.join(sorted(unused))}", stacklevel=4)


def as_settings(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """What transformers' constructor can take, with the extra special tokens under one name."""
    dropped = (*_LOADER_ARGUMENTS, "tokenizer_class")
    settings = {key: value for key, value in arguments.items() if key not in dropped}
    if (older := settings.pop("additional_special_tokens", None)) is not None:
        extra = settings.get("extra_special_tokens") or []
        if isinstance(extra, dict):
            settings, extra = extra | settings, []
        settings["extra_special_tokens"] = [*extra, *(token for token in older if token not in extra)]
    return settings


def _foreign(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those that only a stock class may know."""
    return {
        key: value
        for key, value in arguments.items()
        if key not in (*SETTINGS, *_OTHER_SETTINGS, *_LOADER_ARGUMENTS) and not key.endswith("_token")
    }
