"""What a folder says beside tokenizer.json: the roles of special tokens, chat templates, defaults."""

import os
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from hf_ext.engine.engine import Engine
from hf_ext.spec.added import Added, added_token
from hf_ext.storage import converting, files, formats, sentencepiece, stock_classes
from hf_ext.storage.downloading import NotCached, Place, find

ROLES = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")

# For a bare file, or an early model whose stock class knew them: BERT, RoBERTa, T5, Llama, ours, GPT-2.
_CUSTOMARY_ROLES: tuple[dict[str, str], ...] = (
    {f"{role}_token": f"[{role.upper()}]" for role in ("unk", "sep", "pad", "cls", "mask")},
    {"bos_token": "<s>", "cls_token": "<s>", "eos_token": "</s>", "sep_token": "</s>"}
    | {f"{role}_token": f"<{role}>" for role in ("unk", "pad", "mask")},
    {"eos_token": "</s>", "unk_token": "<unk>", "pad_token": "<pad>"},
    {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"},
    {f"{role}_token": f"<{role}>" for role in ("pad", "bos", "eos", "unk")},
    {f"{role}_token": f"<{role}>" for role in ("pad", "bos", "eos")},
    dict.fromkeys(("bos_token", "eos_token", "unk_token"), "<|endoftext|>"),
)
# tokenizer.json has its own word on these.
_STAGE_SETTINGS = ("add_bos_token", "add_eos_token", "add_prefix_space")


def load(name: str | os.PathLike[str] | Place, **hub_options: Any) -> tuple[Engine, dict[str, Any]]:
    """The engine of a folder, a bare file or a Hub repository, and its settings."""
    return Folder(find(name, **hub_options)).load()


class Folder:
    """The files of a tokenizer, and the config of the model beside it."""

    def __init__(self, place: Place) -> None:
        self.place, self._file = place, files.tokenizer_file(place)
        self._beside = {} if place.is_bare_file else _files_beside(place)
        self._config = _read_config(self._beside)
        self._is_ours = formats.format_of(self._config, files.location(place)) is not None
        self._model: dict[str, Any] = {}
        with suppress(KeyError, ValueError):  # a tokenizer does not depend on that file
            self._model = files.read_object(self._beside[files.MODEL_CONFIG_FILE])

    def class_name(self, quick: bool = False) -> str | None:
        """Of the stock class for these files. Our own saves need none, and a `quick` search may miss one."""
        if self._is_ours:
            return None
        if named := self._config.get("tokenizer_class") or self._model.get("tokenizer_class"):
            return str(named)
        of_model = stock_classes.class_beside_model if quick else stock_classes.class_of_model
        return of_model(str(self._model["model_type"])) if self._model.get("model_type") else None

    def load(
        self, stock_arguments: dict[str, Any] | None = None, by_stock: bool = False
    ) -> tuple[Engine, dict[str, Any]]:
        """By tokenizer.json. Without one, or `by_stock`, the stock class builds the pipeline."""
        settings, listed = self._checked_settings()
        cls, found = None, {files.TOKENIZER_FILE: self._file} if self._file else {}
        arguments = dict(stock_arguments or ())
        asked = arguments.pop("tokenizer_class", None)
        if by_stock or not found:
            cls, found = converting.find_vocabulary(self.place, asked or self.class_name())
        if cls:
            model = {} if asked else self._model | {"_name_or_path": self.place.name}
            stock = converting.build(cls, found, self._beside, model, arguments)
            extra = settings.get("extra_special_tokens", ())
            engine, settings = converting.engine_of(stock), converting.settings_of(stock)
            if not arguments.keys() - {*ROLES, "add_prefix_space"}:  # another argument asks for other ids
                chosen = (self._config | arguments).get("add_prefix_space") is not None
                sentencepiece.check_agreement(
                    next(iter(found.values())), engine, type(stock).__name__, chosen
                )
            settings["extra_special_tokens"] = _union(stock.extra_special_tokens, extra)
        else:
            engine = with_missing(files.read_engine(*found.values()), listed)
            settings = {key: value for key, value in settings.items() if key not in _STAGE_SETTINGS}
            # Stock classes wrote these by default. In our saves they are a choice.
            if not self._is_ours:
                settings.pop("clean_up_tokenization_spaces", None)
                if not settings.get("sanitize_control_tokens"):
                    settings.pop("sanitize_control_tokens", None)
            if not settings.keys() & set(ROLES):
                known = engine.added.keys()
                settings |= next((roles for roles in _CUSTOMARY_ROLES if known >= set(roles.values())), {})
        engine = with_special(engine, [added_token(t, special=True) for t in _special_tokens(settings)])

        if templates := _read_templates(self.place, self._beside.get(files.TEMPLATE_FILE)):
            settings["chat_template"] = templates["default"] if templates.keys() == {"default"} else templates
        if (rows := model_vocab_size(self._beside.get(files.MODEL_CONFIG_FILE))) is not None:
            settings.pop("model_vocab_size", None)
            if rows > len(engine):
                settings["model_vocab_size"] = rows
        return engine, settings

    def _checked_settings(self) -> tuple[dict[str, Any], list[Added]]:
        where = files.location(self.place)
        try:
            settings = _plain_settings(self._config)
            listed = _listed_tokens(self._config, _special_tokens(settings))
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ValueError(
                f"{where}: the special or added tokens of its config are malformed ({error!r})"
            ) from None
        if not isinstance(length := settings.get("model_max_length"), int | float | None):
            raise ValueError(f"{where}: model_max_length in {files.CONFIG_FILE} is {length!r}, not a number")
        return settings, listed


def model_vocab_size(model_config: Path | None) -> int | None:
    """From a model's config.json. A tokenizer does not depend on that file, so a broken one says nothing."""
    with suppress(ValueError, AttributeError):
        config = files.read_object(model_config) if model_config else {}
        rows = (config.get("text_config") or config.get("decoder") or config).get("vocab_size")
        return rows if isinstance(rows, int) else None
    return None


def with_special(engine: Engine, tokens: list[Added]) -> Engine:
    """`with_missing`, and those of the tokens that were ordinary added tokens become special."""
    engine = with_missing(engine, tokens)
    held = (engine.added.get(token["content"]) for token in tokens)
    ordinary = [token | {"special": True} for token in held if token and not token["special"]]
    return engine.with_tokens(ordinary) if ordinary else engine


def with_missing(engine: Engine, tokens: list[Added]) -> Engine:
    """Adds those of the tokens that are not added tokens yet. Of two with one content, the first counts."""
    missing: dict[str, Added] = {}
    for token in tokens:
        if token["content"] not in engine.added:
            missing.setdefault(token["content"], token)
    return engine.with_tokens(list(missing.values()), refuse_clashes=False) if missing else engine


def _files_beside(place: Place) -> dict[str, Path]:
    """Offline, a cache may not know whether a repository has a file. Only the config is surely needed."""
    found = {files.CONFIG_FILE: place.file(files.CONFIG_FILE)}
    for name in (
        files.MODEL_CONFIG_FILE,
        files.ROLES_FILE,
        files.ADDED_FILE,
        files.TEMPLATE_FILE,
    ):
        try:
            found[name] = place.file(name)
        except NotCached:
            if name != files.MODEL_CONFIG_FILE:
                warnings.warn(
                    f"{place.name}: if it has a {name}, the cache lacks it; load it once online", stacklevel=2
                )
    return {name: path for name, path in found.items() if path}


def _read_config(beside: dict[str, Path]) -> dict[str, Any]:
    def read(file: str) -> dict[str, Any]:
        return files.read_object(beside[file]) if file in beside else {}

    config = read(files.CONFIG_FILE)
    if "added_tokens_decoder" in config:
        return config
    roles = read(files.ROLES_FILE)
    for key in ("additional_special_tokens", "extra_special_tokens"):
        if isinstance(config.get(key), list) and isinstance(roles.get(key), list):
            roles[key] = config[key] + roles[key]
    config |= roles
    added = {id_: {"content": token} for token, id_ in read(files.ADDED_FILE).items()}
    return config | {"added_tokens_decoder": added}


def _special_tokens(settings: dict[str, Any]) -> list[str]:
    tokens = [*filter(None, map(settings.get, ROLES)), *settings.get("extra_special_tokens", ())]
    for token in tokens:
        if not isinstance(token, str):
            raise TypeError(f"{token!r} is not a string")
    return tokens


def _listed_tokens(config: dict[str, Any], special: list[str]) -> list[Added]:
    listed = sorted(config.get("added_tokens_decoder", {}).items(), key=lambda item: int(item[0]))
    return [added_token(**{"special": token["content"] in special} | token) for _, token in listed]


def _plain_settings(config: dict[str, Any]) -> dict[str, Any]:
    """With every special token as a string, and the list of extra ones under one name."""

    def content(token: Any) -> Any:
        return token["content"] if isinstance(token, dict) else token

    settings = {
        key: value for key, value in formats.current_settings(config).items() if files.is_setting(key)
    }
    older, extra = settings.pop("additional_special_tokens", None), settings.pop("extra_special_tokens", None)
    named = settings.pop("model_specific_special_tokens", None) or {}
    if isinstance(extra, dict):
        named, extra = named | extra, None
    settings = {
        key: content(value) if key.endswith("_token") else value for key, value in (named | settings).items()
    }
    if extra or older:
        settings["extra_special_tokens"] = _union(map(content, extra or ()), map(content, older or ()))
    return settings


def _union(first: Iterable[str], second: Iterable[str]) -> list[str]:
    return list(dict.fromkeys([*first, *second]))


def _read_templates(place: Place, default: Path | None) -> dict[str, str]:
    if place.is_bare_file:
        return {}
    paths = {"default": default} if default else {}
    named = place.files(f"{files.TEMPLATE_FOLDER}/*.jinja", likely=default is not None)
    paths |= {path.stem: path for path in named}
    # The one template that a call picks without naming it must not depend on the Hub's listing.
    if default and "tool_use" not in paths:
        with suppress(NotCached):
            if path := place.file(f"{files.TEMPLATE_FOLDER}/tool_use.jinja"):
                paths["tool_use"] = path
    templates = {name: files.read_text(path) for name, path in paths.items()}
    return {name: source for name, source in templates.items() if source.strip()}
