"""Saving a tokenizer into a folder, and uploading it from there."""

import json
from pathlib import Path
from typing import Any

from transformers.tokenization_utils_base import PreTrainedTokenizerBase

from hf_ext.storage import files, formats, settings, uploading
from hf_ext.storage.staging import make_portable, save_staged


def save(
    copy: Any, folder: Path, filename_prefix: str | None, push: bool, portable: bool, options: dict[str, Any]
) -> tuple[str, ...]:
    """`copy` is a copy of the tokenizer, since this changes it. Returns the files' paths."""
    prefix = f"{filename_prefix}-" if filename_prefix else ""
    # transformers saves the present value of just those settings that the constructor was given.
    copy.init_kwargs |= dict.fromkeys((*files.SAVED_SETTINGS, *settings.ROLES))
    copy.init_kwargs[formats.FORMAT_KEY] = formats.FORMAT
    jinja_files = options.pop("save_jinja_files", True)

    def write(stage: Path) -> None:
        PreTrainedTokenizerBase.save_pretrained(
            copy, stage, None, filename_prefix, save_jinja_files=jinja_files
        )
        # With this list, no loader reads a special_tokens_map.json that an older save left in the folder.
        config = stage / (prefix + files.CONFIG_FILE)
        added = {str(id_): token.__getstate__() for id_, token in copy.added_tokens_decoder.items()}
        whole = dict(sorted((json.loads(config.read_bytes()) | {"added_tokens_decoder": added}).items()))
        if "sanitize_control_tokens" not in copy.init_kwargs:  # our default must not change stock's
            whole.pop("sanitize_control_tokens", None)
        config.write_bytes(json.dumps(whole, indent=2, ensure_ascii=False).encode() + b"\n")
        if portable:
            make_portable(config)

    upload = {key: options.pop(key) for key in (*uploading.OPTIONS, "repo_id") if key in options}
    if push:
        if unused := sorted([*options, *(["filename_prefix"] if prefix else [])]):
            raise TypeError(
                f"an upload cannot use {', '.join(unused)}; it takes {', '.join(uploading.OPTIONS)}"
            )
        repo_id = upload.pop("repo_id", None) or folder.resolve().name
    elif upload.get("private"):
        raise TypeError("private=True goes with push_to_hub=True")
    written = save_staged(folder, prefix, write)
    if push:
        copy.push_to_hub(repo_id, portable=portable, **upload)
    return written
