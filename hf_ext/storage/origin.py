"""What else a model's folder holds: a licence, a tokenizer's class, and sentence-transformers' modules."""

from __future__ import annotations

import json
import os
import re
import warnings
from dataclasses import dataclass, field
from typing import Any

from transformers import PreTrainedModel

from hf_ext.model.load import origin_of
from hf_ext.storage.downloading import Place, find
from hf_ext.storage.files import read_object, read_text
from hf_ext.storage.licences import Licence, licence_of
from hf_ext.storage.settings import Folder
from hf_ext.storage.stock_classes import class_named, own_logic, runs_in_python
from hf_ext.tokenizer import Tokenizer

MODULES_FILE = "modules.json"
_SETTINGS_FILES = ("sentence_bert_config.json", "config_sentence_transformers.json")
_MODULE_FILES = ("config.json", "model.safetensors", "pytorch_model.bin")
_BLIND_TO_IDS = (
    "Pooling",
    "Dense",
    "Normalize",
    "LayerNorm",
    "Dropout",
    "WeightedLayerPooling",
    "LogitScore",
)


@dataclass(frozen=True)
class Origin:
    hub_name: str | None = None  # a path is private, and is named nowhere
    licence: Licence = field(default_factory=Licence)
    tokenizer_class: str | None = None  # a stock one with logic of its own, such as NLLB's languages
    sentence_files: dict[str, bytes] = field(default_factory=dict)  # of sentence-transformers, by path
    sentence_settings: dict[str, Any] = field(default_factory=dict)  # with those of its pooling

    @property
    def prompts(self) -> list[str]:
        return list(filter(None, (self.sentence_settings.get("prompts") or {}).values()))

    @property
    def pooled_position(self) -> int | None:
        """Of the token whose state is a text's vector. None for the mean of all."""
        for mode, older_key, position in (("cls", "cls_token", 0), ("lasttoken", "lasttoken", -1)):
            settings = self.sentence_settings
            if settings.get("pooling_mode") == mode or settings.get(f"pooling_mode_{older_key}"):
                return position
        return None


def find_origin(model: PreTrainedModel | None, tokenizer: Tokenizer, place: Place | None = None) -> Origin:
    name = tokenizer.name_or_path if model is None else model.name_or_path
    options = place.options if place else dict(tokenizer._found_with) if model is None else origin_of(model)
    if not name:
        return Origin()
    hub_name = name if re.fullmatch(r"\w[\w.-]*/[\w.-]+", name) and not os.path.exists(name) else None
    licence = licence_of(name, **options)
    try:
        place = place or find(name, **options)
        cls = _stock_class(place)
        name_to_keep = cls.__name__ if cls and not runs_in_python(cls) and own_logic(cls) else None
        modules = _sentence_modules(place) if model is not None and place.file(MODULES_FILE) else ({}, {})
        return Origin(hub_name, licence, name_to_keep, *modules)
    except FileNotFoundError as error:
        if model is not None:
            warnings.warn(
                f"if {name} has files of sentence-transformers, copy them by hand ({error})", stacklevel=2
            )
    return Origin(hub_name, licence)


def _stock_class(place: Place) -> Any:
    cls = class_named(name) if (name := Folder(place).class_name()) else None
    return None if getattr(cls, "is_dummy", False) else cls


def _sentence_modules(place: Place) -> tuple[dict[str, bytes], dict[str, Any]]:
    paths = {name: path for name in (MODULES_FILE, *_SETTINGS_FILES) if (path := place.file(name))}
    settings = [paths[name] for name in _SETTINGS_FILES if name in paths]
    try:
        listed = json.loads(read_text(paths[MODULES_FILE]))
        modules = [(module["type"].rpartition(".")[2], str(module["path"])) for module in listed]
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise ValueError(f"{paths[MODULES_FILE]}: expected a list of modules ({error!r})") from None
    for kind, folder in modules:
        if (kind, folder) == ("Transformer", ""):
            continue
        if kind not in _BLIND_TO_IDS or not re.fullmatch(r"\w[\w.-]*", folder):
            raise ValueError(
                f"{place.name}: hf-ext cannot trim its sentence-transformers module {kind} in {folder!r}; "
                f"it takes one Transformer at the top of the folder, with {', '.join(_BLIND_TO_IDS)}"
            )
        for name in _MODULE_FILES:
            if name == "pytorch_model.bin" and f"{folder}/model.safetensors" in paths:
                continue
            if path := place.file(f"{folder}/{name}"):
                paths[f"{folder}/{name}"] = path
                settings += [path] if (kind, name) == ("Pooling", "config.json") else []
    files = {name: path.read_bytes() for name, path in paths.items()}
    return files, {key: value for path in settings for key, value in read_object(path).items()}
