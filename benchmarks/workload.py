"""The texts. No tokenizer is timed on text that it has seen, as repeats flatter every cache."""

import hashlib
import lzma
import os
from functools import cache
from pathlib import Path

import numpy as np

DATA = Path(os.environ.get("HF_EXT_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
WORK = Path(__file__).resolve().parents[1] / "build" / "bench"
LANGUAGES = ("en", "code", "zh", "he")
# Where each slice of a corpus starts and ends, in bytes. The smallest corpus has 4.4 MB.
SLICES = {"warm-up": (0, 1_000_000), "timed": (1_000_000, 4_400_000)}


def unpacked(language):
    path = WORK / f"{language}.txt"
    if not path.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        path.write_bytes(lzma.decompress((DATA / "corpus" / f"{language}.txt.xz").read_bytes()))
    return path


@cache
def _documents(language, name):
    return unpacked(language).read_bytes()[slice(*SLICES[name])].split(b"\n\n")[1:-1]


def texts(language, name):
    """Fresh str objects: CPython keeps the UTF-8 of one that was encoded before."""
    return [document.decode() for document in _documents(language, name)]


def megabytes(documents):
    return sum(len(document.encode()) for document in documents) / 1e6


def fingerprint(parts):
    """Of arrays of whole numbers, or of texts."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(
            part.encode() + b"\xff" if isinstance(part, str) else np.asarray(part, np.int64).tobytes()
        )
    return digest.hexdigest()
