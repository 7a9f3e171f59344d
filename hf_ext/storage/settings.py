"""What a folder says beside tokenizer.json: the roles of special tokens, chat templates, defaults."""

import os
from pathlib import Path
from typing import Any

from hf_ext.engine import files
from hf_ext.engine.added import Added, added_token
from hf_ext.engine.engine import Engine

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
)
# tokenizer.json has its own word on these.
_STAGE_SETTINGS = ("add_bos_token", "add_eos_token", "add_prefix_space")


def load(name: str | os.PathLike[str], **hub_options: Any) -> tuple[Engine, dict[str, Any]]:
    """The engine of a folder, a bare tokenizer.json or a Hub repository, and its settings."""
    located = files.locate(name, **hub_options)
    folder = located.folder
    config = _read_config(folder) if folder else {}
    engine = files.read_engine(*located.vocabulary)
    try:
        settings = _plain_settings(config)
        listed = _listed_tokens(config, _special_tokens(settings))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"{folder}: the special or added tokens of its config are malformed ({error!r})"
        ) from None
    if not isinstance(length := settings.get("model_max_length"), int | float | None):
        raise ValueError(f"{folder}: model_max_length in {files.CONFIG_FILE} is {length!r}, not a number")
    if len(located.vocabulary) == 1:
        settings = {key: value for key, value in settings.items() if key not in _STAGE_SETTINGS}
    # Stock classes wrote this by default, and it changes the decoded text. In our own saves, the
    # only ones with `missing_bytes`, it was a choice.
    if "missing_bytes" not in settings:
        settings.pop("clean_up_tokenization_spaces", None)
    if not settings.keys() & set(ROLES):
        known = engine.added if len(located.vocabulary) == 1 else engine.vocabulary.ids
        settings |= next((roles for roles in _CUSTOMARY_ROLES if all(t in known for t in roles.values())), {})
    if folder and (templates := _read_templates(folder)):
        settings["chat_template"] = templates["default"] if templates.keys() == {"default"} else templates

    named = [added_token(token, special=True) for token in _special_tokens(settings)]
    return with_missing(engine, listed + named), settings


def with_missing(engine: Engine, tokens: list[Added]) -> Engine:
    """Adds those of the tokens that are not added tokens yet. Of two with one content, the first counts."""
    missing: dict[str, Added] = {}
    for token in tokens:
        if token["content"] not in engine.added:
            missing.setdefault(token["content"], token)
    return engine.with_tokens(list(missing.values()), refuse_clashes=False) if missing else engine


def _read_config(folder: Path) -> dict[str, Any]:
    def read(file: str) -> dict[str, Any]:
        return files.read_object(folder / file) if (folder / file).is_file() else {}

    config = read(files.CONFIG_FILE)
    if "added_tokens_decoder" in config:
        return config
    config |= read("special_tokens_map.json")
    added = {id_: {"content": token} for token, id_ in read("added_tokens.json").items()}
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


def _read_templates(folder: Path) -> dict[str, str]:
    paths = {path.stem: path for path in sorted((folder / files.TEMPLATE_FOLDER).glob("*.jinja"))}
    if (folder / files.TEMPLATE_FILE).is_file():
        paths = {"default": folder / files.TEMPLATE_FILE} | paths
    templates = {name: files.read_text(path) for name, path in paths.items()}
    return {name: source for name, source in templates.items() if source.strip()}
