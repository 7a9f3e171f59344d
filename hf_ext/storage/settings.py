"""What a folder says beside tokenizer.json: the roles of special tokens, chat templates, defaults."""

import os
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from hf_ext.engine.engine import Engine
from hf_ext.spec.added import Added, added_token
from hf_ext.storage import files
from hf_ext.storage.downloading import NotCached, Place, find

ROLES = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")
# The version of the saved format, in tokenizer_config.json.
FORMAT_KEY, FORMAT = "hf_ext_format", 2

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
# These name code or files, or say how the saving program had loaded the folder.
_NOT_SETTINGS = (
    "auto_map",
    "backend",
    "init_inputs",
    "is_local",
    "local_files_only",
    "name_or_path",
    "tokenizer_object",
    "added_tokens_decoder",
    FORMAT_KEY,
)
# tokenizer.json has its own word on these.
_STAGE_SETTINGS = ("add_bos_token", "add_eos_token", "add_prefix_space")


def load(name: str | os.PathLike[str] | Place, **hub_options: Any) -> tuple[Engine, dict[str, Any]]:
    """The engine of a folder, a bare tokenizer.json or a Hub repository, and its settings."""
    place = find(name, **hub_options)
    vocabulary = files.vocabulary_files(place)
    folder = vocabulary[0].parent
    beside = {} if place.is_bare_file else _files_beside(place)
    config = _read_config(beside)
    engine = files.read_engine(*vocabulary)
    try:
        settings = _plain_settings(config)
        listed = _listed_tokens(config, _special_tokens(settings))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"{folder}: the special or added tokens of its config are malformed ({error!r})"
        ) from None
    if not isinstance(length := settings.get("model_max_length"), int | float | None):
        raise ValueError(f"{folder}: model_max_length in {files.CONFIG_FILE} is {length!r}, not a number")
    if len(vocabulary) == 1:
        settings = {key: value for key, value in settings.items() if key not in _STAGE_SETTINGS}
    # Stock classes wrote this by default, and it changes the decoded text. In our own saves it was a choice.
    if _format_of(config, folder) is None:
        settings.pop("clean_up_tokenization_spaces", None)
    if not settings.keys() & set(ROLES):
        known = engine.added if len(vocabulary) == 1 else engine.vocabulary.ids
        settings |= next((roles for roles in _CUSTOMARY_ROLES if all(t in known for t in roles.values())), {})
    if not place.is_bare_file and (templates := _read_templates(place, beside.get(files.TEMPLATE_FILE))):
        settings["chat_template"] = templates["default"] if templates.keys() == {"default"} else templates

    engine = with_special(
        with_missing(engine, listed), [added_token(t, special=True) for t in _special_tokens(settings)]
    )
    if (rows := model_vocab_size(beside.get(files.MODEL_CONFIG_FILE))) is not None:
        settings.pop("model_vocab_size", None)
        if rows > len(engine):
            settings["model_vocab_size"] = rows
    return engine, settings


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
    """Offline, a cache may not know whether the repository has a file. Only the config is sure to be needed."""
    found = {files.CONFIG_FILE: place.file(files.CONFIG_FILE)}
    for name in (
        files.MODEL_CONFIG_FILE,
        "special_tokens_map.json",
        "added_tokens.json",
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
    config |= read("special_tokens_map.json")
    added = {id_: {"content": token} for token, id_ in read("added_tokens.json").items()}
    return config | {"added_tokens_decoder": added}


def _format_of(config: dict[str, Any], folder: Path) -> int | None:
    """None if hf-ext did not save it. Version 1 had no number, and alone had `missing_bytes`."""
    version = config.get(FORMAT_KEY, 1 if "missing_bytes" in config else None)
    if version not in (None, *range(1, FORMAT + 1)):
        raise ValueError(
            f"{folder}: it has format {version!r}, and this hf-ext reads up to {FORMAT}; upgrade hf-ext"
        )
    return version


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
        key: value for key, value in config.items() if key not in _NOT_SETTINGS and not key.endswith("_file")
    }
    older, extra = settings.pop("additional_special_tokens", None), settings.pop("extra_special_tokens", None)
    named = settings.pop("model_specific_special_tokens", None) or {}
    if isinstance(extra, dict):
        named, extra = named | extra, None
    settings = {
        key: content(value) if key.endswith("_token") else value for key, value in (named | settings).items()
    }
    if extra or older:
        settings["extra_special_tokens"] = [content(token) for token in extra or older]
    return settings


def _read_templates(place: Place, default: Path | None) -> dict[str, str]:
    paths = {"default": default} if default else {}
    named = place.files(f"{files.TEMPLATE_FOLDER}/*.jinja", likely=default is not None)
    paths |= {path.stem: path for path in named}
    templates = {name: files.read_text(path) for name, path in paths.items()}
    return {name: source for name, source in templates.items() if source.strip()}
