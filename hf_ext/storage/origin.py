"""What a model's folder holds beside weights and tokenizer: a licence, and sentence-transformers' modules."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hf_ext.storage.downloading import Place
from hf_ext.storage.files import read_object, read_text
from hf_ext.storage.licences import Licence, licence_of
from hf_ext.storage.prompts import prompts_by_role
from hf_ext.storage.settings import Folder
from hf_ext.storage.stock_classes import class_named, own_logic, runs_in_python

MODULES_FILE, ID_MAP_FILE = "modules.json", "id_map.json"
_FAMILIES = ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
# sentence-transformers reads the first of these that exists.
_TRANSFORMER_SETTINGS = tuple(f"sentence_{family}_config.json" for family in _FAMILIES)
_MODEL_SETTINGS = "config_sentence_transformers.json"
SENTENCE_FILES = (MODULES_FILE, _MODEL_SETTINGS, *_TRANSFORMER_SETTINGS)
# Modules that hold nothing for each token. LogitScore names two ids, in its config.
_CARRIED = ("Pooling", "Dense", "Normalize", "LayerNorm", "Dropout", "WeightedLayerPooling", "LogitScore")


@dataclass(frozen=True)
class Origin:
    """All of it goes with a model that is made from that folder."""

    hub_name: str | None = None  # a path is private, and is named nowhere
    licence: Licence = field(default_factory=Licence)
    tokenizer_class: str | None = None  # a stock one with logic of its own, such as NLLB's languages
    sentence_files: dict[str, bytes] = field(default_factory=dict)  # of sentence-transformers, by path
    sentence_settings: dict[str, Any] = field(default_factory=dict)  # with those of its pooling
    modules: tuple[str, ...] = ()  # the kinds of its modules, such as "Pooling"
    role_prompts: dict[str, str] = field(default_factory=dict)  # for "query" and "document", unless empty

    @property
    def prompts(self) -> list[str]:
        named = self.sentence_settings.get("prompts") or {}
        return list(filter(None, dict.fromkeys([*named.values(), *self.role_prompts.values()])))

    @property
    def pooled_position(self) -> int | None:
        """Of the token whose state is a text's vector. None for the mean of all."""
        settings = self.sentence_settings
        for mode, flag, position in (("cls", "cls_token", 0), ("lasttoken", "lasttoken", -1)):
            if settings.get("pooling_mode") == mode or settings.get(f"pooling_mode_{flag}"):
                return position
        return None

    @property
    def named_ids(self) -> set[int]:
        """Token ids in the modules' configs, such as a reranker's "yes" and "no"."""
        return {id_ for name in self.sentence_files for id_ in self._ids_in(name).values()}

    def as_read(self, text: str) -> str:
        """What sentence-transformers gives the tokenizer."""
        return text.lower() if self.sentence_settings.get("do_lower_case") else text

    def renumbered(self, new_ids: Mapping[int, int]) -> "Origin":
        files = dict(self.sentence_files)
        for name, content in files.items():
            if moved := {key: new_ids[id_] for key, id_ in self._ids_in(name).items()}:
                files[name] = json.dumps(json.loads(content) | moved, indent=2).encode()
        return replace(self, sentence_files=files)

    def _ids_in(self, name: str) -> dict[str, int]:
        config = json.loads(self.sentence_files[name]) if name.endswith("/config.json") else {}
        return {key: id_ for key, id_ in config.items() if key.endswith("_token_id") and id_ is not None}


def read_origin(place: Place, with_modules: bool = True) -> Origin:
    """`with_modules` refuses a sentence-transformers module that a change of vocabulary would break."""
    cls = class_named(name) if (name := Folder(place).class_name()) else None
    has_logic = cls and not getattr(cls, "is_dummy", False) and not runs_in_python(cls) and own_logic(cls)
    hub_name = None if os.path.exists(place.name) else place.name
    origin = Origin(hub_name, licence_of(place), cls.__name__ if cls and has_logic else None)
    return _with_modules(origin, place) if with_modules and place.file(MODULES_FILE) else origin


def modules_of(place: Place) -> list[tuple[str, str]]:
    """The kind and the folder of each sentence-transformers module, such as `("Pooling", "1_Pooling")`."""
    if not (path := place.file(MODULES_FILE)):
        return []
    try:
        modules = [
            (each["type"].rpartition(".")[2], str(each["path"])) for each in json.loads(read_text(path))
        ]
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise ValueError(f"{path}: expected a list of modules ({error!r})") from None
    for _, folder in modules:
        if not re.fullmatch(r"\.?|\w[\w.-]*", folder):
            raise ValueError(f"{path}: a module's path must name a folder beside it, and one is {folder!r}")
    return modules


def transformer_settings_file(place: Place) -> Path | None:
    """The one that holds a sentence-transformers model's `max_seq_length` and `do_lower_case`."""
    if place.is_bare_file:
        return None
    names = _TRANSFORMER_SETTINGS if place.file(MODULES_FILE) else _TRANSFORMER_SETTINGS[:1]
    return next(filter(None, map(place.file, names)), None)


def module_files(place: Place, folder: str) -> dict[str, Path]:
    """The config and the weights of one module, by their paths in the model's folder."""
    paths = {}
    for choices in (["config.json"], ["model.safetensors", "pytorch_model.bin"]):
        for name in choices:
            if path := place.file(f"{folder}/{name}"):
                paths[f"{folder}/{name}"] = path
                break
    return paths


def _with_modules(origin: Origin, place: Place) -> Origin:
    paths = {name: path for name in (MODULES_FILE, _MODEL_SETTINGS) if (path := place.file(name))}
    paths |= {path.name: path for path in filter(None, [transformer_settings_file(place)])}
    settings = [path for name, path in paths.items() if name != MODULES_FILE]
    for kind, folder in (modules := modules_of(place)):
        if (kind, folder) == ("Transformer", ""):
            continue
        if kind not in _CARRIED or folder in ("", "."):
            raise ValueError(
                f"{place.name}: hf-ext cannot carry its sentence-transformers module {kind} in {folder!r}; "
                f"it takes one Transformer at the top of the folder, with {', '.join(_CARRIED)}"
            )
        paths |= module_files(place, folder)
        settings += filter(None, [paths.get(f"{folder}/config.json")] if kind == "Pooling" else [])
    stated = {key: value for path in settings for key, value in read_object(path).items()}
    prompts = prompts_by_role(stated.get("prompts") or {}, stated.get("default_prompt_name"), place)
    return replace(
        origin,
        sentence_files={name: path.read_bytes() for name, path in paths.items()},
        sentence_settings=stated,
        modules=tuple(kind for kind, _ in modules),
        role_prompts={role: prompt for role, prompt in prompts.items() if prompt},
    )
