"""Replacing a folder's tokenizer so that a kill or a full disk never leaves a mix that loads."""

import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from hf_ext.engine.files import CONFIG_FILE, TEMPLATE_FILE, TEMPLATE_FOLDER, UNFINISHED_SAVE
from hf_ext.engine.settings import ROLES


def save_staged(folder: Path, prefix: str, write: Callable[[Path], object]) -> tuple[str, ...]:
    """Has `write` fill a hidden folder, then moves its files into `folder`. Returns their paths."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder}: a tokenizer is saved into a folder, and this is a file")
    folder.mkdir(parents=True, exist_ok=True)
    config = Path(prefix + CONFIG_FILE)
    with tempfile.TemporaryDirectory(prefix=".saving-", dir=folder) as temporary:
        stage = Path(temporary)
        write(stage)
        others = sorted({path.relative_to(stage) for path in stage.rglob("*") if path.is_file()} - {config})
        marker = stage / "marker"
        marker.write_text(UNFINISHED_SAVE)
        for file in (*others, config, Path(marker.name)):
            _flush(stage / file)

        # Without a config the other files would still load, so an unreadable one guards them.
        marker.replace(folder / config)
        for template in (
            folder / (prefix + TEMPLATE_FILE),
            *(folder / (prefix + TEMPLATE_FOLDER)).glob("*.jinja"),
        ):
            template.unlink(missing_ok=True)
        for file in (*others, config):
            (folder / file).parent.mkdir(exist_ok=True)
            (stage / file).replace(folder / file)
    return tuple(str(folder / file) for file in (config, *others))


def make_portable(path: Path) -> None:
    """Rewrites a tokenizer_config.json in the words that transformers 4 and 5 both read."""
    config = json.loads(path.read_bytes()) | {"tokenizer_class": "PreTrainedTokenizerFast"}
    if extra := config.pop("extra_special_tokens", None):
        config["additional_special_tokens"] = extra
    config.pop("model_specific_special_tokens", None)
    roles = (key for key, value in config.items() if key.endswith("_token") and isinstance(value, str))
    if named := {role: config[role] for role in roles if role not in ROLES}:
        config["extra_special_tokens"] = named
    path.write_bytes(json.dumps(config, indent=2, sort_keys=True, ensure_ascii=False).encode() + b"\n")


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
