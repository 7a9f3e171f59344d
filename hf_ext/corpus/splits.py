"""Which files of a folder are a dataset's data, and which of those are its train split."""

import re
import warnings
from pathlib import PurePath

from hf_ext.corpus.files import ROWS, File

# What `datasets` and Spark keep beside the data. A cache holds the rows a second time.
_METADATA = re.compile(
    r"(config|dataset_(infos?|dict)|state)\.json|dummy_data\.zip|cache-[0-9a-f_of]+\.arrow"
    r"|_SUCCESS|(_common)?_metadata|_(committed|started)_\d+|_delta_log"
)
_CARD = re.compile(r"README\.md|LICEN[CS]E(\.md|\.txt)?")
# The names of splits, and the characters that may stand around them, are those of `datasets`.
_TRAIN = ("train", "training")
_NAMES = "|".join((*_TRAIN, "validation", "valid", "dev", "val", "test", "testing", "eval", "evaluation"))
_SPLIT = re.compile(rf"(?<![^-._ 0-9])({_NAMES})(?![^-._ 0-9])")
_ONLY_A_SPLIT = re.compile(rf"({_NAMES})([-._ 0-9]|of)*(\..*)?")


def data_of(
    files: dict[PurePath, File], label: str, every_split: bool, always_dataset: bool = False
) -> list[File]:
    """`files` are by their paths within the folder. One of prose or code keeps all but the metadata."""
    files = {path: file for path, file in files.items() if not any(map(_METADATA.fullmatch, path.parts))}
    # pyarrow passes over names that start with _, and a script at the top loads the data.
    data = {
        path: file
        for path, file in files.items()
        if not (_CARD.fullmatch(path.name) or any(part.startswith("_") for part in path.parts))
    }
    scripts = [path for path in data if path.suffix == ".py" and len(path.parts) == 1]
    data = {path: file for path, file in data.items() if path not in scripts or len(scripts) > 2}
    if not every_split and (train := _train_split(data, label)):
        return train
    if always_dataset or (data and all(file.ending in ROWS for file in data.values())):
        return list(data.values())
    return list(files.values())


def _train_split(data: dict[PurePath, File], label: str) -> list[File] | None:
    """None if the files are not laid out in splits."""
    tables = {path: _split_of(path) for path, file in data.items() if file.ending in (".txt", *ROWS)}
    train = [path for path, split in tables.items() if split in _TRAIN]
    held_out = [path for path, split in tables.items() if split and split not in _TRAIN]
    unnamed = [path for path, split in tables.items() if not split]
    # Among other documents, "train-times.txt" or "blood-test.txt" is just one more.
    if unnamed and not any(map(_names_only_a_split, train)):
        if not (held_out := list(filter(_names_only_a_split, held_out))):
            return None
        train = [path for path in data if path not in held_out]
    if not train:
        return None
    if others := sorted(data.keys() - train):
        warnings.warn(
            f"{label}: only its train split is read, so {len(others):,} of its files are left out, such as "
            f"{others[0]}. To read others, name them",
            stacklevel=2,
        )
    return [data[path] for path in train]


def _split_of(path: PurePath) -> str | None:
    """A folder's name decides before a file's. A file that names two, such as train_test, is held out."""
    for part in path.parts:
        if found := {"train" if name in _TRAIN else name for name in _SPLIT.findall(part.lower())}:
            if len(found) == 1:
                return found.pop()
            if part == path.name:
                return min(found - {"train"})
    return None


def _names_only_a_split(path: PurePath) -> bool:
    return any(_ONLY_A_SPLIT.fullmatch(part.lower()) for part in path.parts)
