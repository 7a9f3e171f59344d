"""Writing into a folder so that a kill or a full disk leaves nothing that loads wrongly, or blocks a new try.

Files are written into a hidden stage inside the folder, and moved out when all are whole.
"""

import errno
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from hf_ext.storage.files import CONFIG_FILE, TEMPLATE_FILE, TEMPLATE_FOLDER, TOKENIZER_FILE, UNFINISHED_SAVE
from hf_ext.storage.settings import ROLES

_STAGE = ".saving-"
_MOVING = ".moving"  # in a stage: what is being moved out and was not in the folder before


def check_output_folder(folder: Path, overwrite: bool = False) -> None:
    """Refuses, before the work starts, a folder that holds other work or cannot be written.

    What a killed run left is removed.
    """
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder}: the output must be a folder, and this is a file")
    for stage in folder.glob(f"{_STAGE}*/"):
        with _claimed(stage) as abandoned:
            if abandoned:
                _undo(stage)
    if not overwrite and folder.exists() and any(folder.iterdir()):
        raise FileExistsError(
            f"{folder}: the output folder already holds other work; choose a new or empty one"
        )
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise OSError(f"{folder}: cannot write there ({error.strerror})") from None


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A stage to write into, and then to `publish`. It is removed on any exit."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder}: the output must be a folder, and this is a file")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with _claimed(stage := Path(tempfile.mkdtemp(prefix=_STAGE, dir=folder))):
            try:
                yield stage
            finally:
                _undo(stage)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise OSError(error.errno, error.strerror, str(folder)) from None
        raise


def publish(stage: Path, last: str, before: Callable[[], object] = lambda: None) -> list[Path]:
    """Moves the stage's files into its folder, the one that readers go by `last`. Returns their new paths."""
    names = [path.relative_to(stage) for path in stage.rglob("[!.]*") if path.is_file()]
    names.sort(key=lambda name: (str(name) == last, str(name) == TOKENIZER_FILE, name))
    new = {name.parts[0] for name in names if not (stage.parent / name.parts[0]).exists()}
    for path in filter(Path.is_file, stage.rglob("*")):
        with path.open("rb+") as file:
            os.fsync(file.fileno())
    (stage / _MOVING).write_text(json.dumps([last, *new] if last in new else []))
    before()
    for name in names:
        (stage.parent / name).parent.mkdir(exist_ok=True)
        (stage / name).replace(stage.parent / name)
    return [stage.parent / name for name in names]


def save_staged(folder: Path, prefix: str, write: Callable[[Path], object]) -> tuple[str, ...]:
    """Replaces the folder's tokenizer by the one that `write` puts into a stage. Returns the files' paths."""
    with staged(folder) as stage:
        write(stage)
        marker = stage / ".marker"
        marker.write_text(UNFINISHED_SAVE)

        def retire_old() -> None:
            # Without a config the other files would still load, so an unreadable one guards them.
            marker.replace(folder / (prefix + CONFIG_FILE))
            named = (folder / (prefix + TEMPLATE_FOLDER)).glob("*.jinja")
            for template in (folder / (prefix + TEMPLATE_FILE), *named):
                template.unlink(missing_ok=True)

        *others, config = publish(stage, prefix + CONFIG_FILE, retire_old)
    return tuple(map(str, (config, *others)))


@contextmanager
def _claimed(stage: Path) -> Iterator[bool]:
    """False if a living process holds the stage. Where there are no such locks, none does."""
    with ExitStack() as stack:
        free = True
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                stack.callback(os.close, descriptor := os.open(stage, os.O_RDONLY))
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    free = False
        yield free


def _undo(stage: Path) -> None:
    """Removes a stage, and what it had moved out, unless that was all of it."""
    with suppress(FileNotFoundError, ValueError):
        last, *moved = json.loads((stage / _MOVING).read_bytes())
        for path in stage.parent.iterdir() if (stage / last).exists() else ():
            if path.name in moved:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
    shutil.rmtree(stage)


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
