"""The text of each measurement. No slice of a corpus is used twice, because repeats flatter every cache."""

import hashlib
import json
import lzma
import os
from functools import cache
from pathlib import Path

DATA = Path(os.environ.get("HF_EXT_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
WORK = Path(__file__).resolve().parents[1] / "build" / "bench"
LANGUAGES = ("en", "code", "zh", "he")
MOST_BYTES = 10_000_000
# In the order in which they run.
SHARES = {"warm-up": 0.3, "flat": 0.25, "lists": 0.2, "padded": 0.15, "offsets": 0.05, "short": 0.05}


def unpacked(language):
    path = WORK / f"{language}.txt"
    if not path.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        path.write_bytes(lzma.decompress((DATA / "corpus" / f"{language}.txt.xz").read_bytes()))
    return path


@cache
def _slices(language):
    documents = unpacked(language).read_bytes()[:MOST_BYTES].split(b"\n\n")[:-1]
    slices, start = {}, 0
    for name, share in SHARES.items():
        slices[name] = documents[start : (start := start + int(share * len(documents)))]
    return slices


def texts(language, name):
    """Fresh str objects: CPython keeps the UTF-8 of one that was encoded before."""
    return [document.decode() for document in _slices(language)[name]]


def megabytes(language, name):
    return sum(map(len, _slices(language)[name])) / 1e6


def fingerprint(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
