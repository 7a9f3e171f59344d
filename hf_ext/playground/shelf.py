"""A cache of the models that the page has opened. The Hub is asked only for files that are not on disk."""

import gc
import os
import threading
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from hf_ext.embedding.geometry import Rows
from hf_ext.forks import lazy
from hf_ext.reports.explain.text import explain_text
from hf_ext.reports.subject import Subject, open_subject
from hf_ext.reports.table.rows import table_of
from hf_ext.storage.downloading import find

BAD_INPUT = (OSError, TypeError, ValueError, MemoryError)
_KEPT = 6  # models; an embedding matrix can take a gigabyte
_MODEL_FILES = (".json", ".jinja", ".txt", ".model", ".safetensors")
# What comes along unseen with a pasted name: spaces, direction marks and a byte order mark.
_STRAY = " \t\r\n\u00a0\u200b\u200e\u200f\u3000\ufeff"


class NeedsDownload(FileNotFoundError):
    """The weights are not on disk. They can be large, so the page asks before it downloads them."""


class Entry:
    """One model. A failure to load is cached too, or each keystroke would ask the Hub again."""

    def __init__(self, name: str, revision: str | None) -> None:
        self.name, self._revision = name, revision
        self._opened: Subject | Exception | None = None
        self._rows: Rows | None = None
        self._opening, self._reading = threading.Lock(), threading.Lock()

    def subject(self, retry: bool = False) -> Subject:
        with self._opening:
            if self._opened is None or (retry and isinstance(self._opened, Exception)):
                try:
                    self._opened = self._open()
                except BAD_INPUT as error:
                    self._opened = error
            if isinstance(self._opened, Exception):
                raise self._opened.with_traceback(None)
            return self._opened

    def _open(self) -> Subject:
        subject = self._cached() or open_subject(self.name, self._revision)
        # The first use builds the indexes. They are frozen, or the garbage collector would take 100 ms to
        # scan them in the middle of someone's typing.
        with suppress(ValueError):
            explain_text(subject.name, subject.engine, "a", add_special_tokens=False)
        gc.collect()
        gc.freeze()
        return subject

    def _cached(self) -> Subject | None:
        """The model from the Hub's cache, or None if any file may be missing there."""
        if os.path.exists(self.name):
            return None
        with suppress(FileNotFoundError, UserWarning), warnings.catch_warnings():
            warnings.filterwarnings("error", ".*the cache lacks", UserWarning)
            return open_subject(find(self.name, revision=self._revision, local_files_only=True))
        return None

    @lazy
    def with_tokenizer(self) -> Subject:
        """Building the tokenizer imports transformers, so only the tabs that need it wait for that."""
        subject = self.subject()
        return replace(subject, given=subject.tokenizer())

    def rows(self, download: bool) -> Rows:
        subject = self.subject()
        with self._reading:
            if self._rows is None:
                place = subject.place()
                place = place and find(place.name, **place.options | {"local_files_only": not download})
                try:
                    self._rows = table_of(replace(subject, source=place))
                except FileNotFoundError:
                    if download or os.path.exists(self.name):
                        raise
                    raise NeedsDownload from None
            return self._rows


class Shelf:
    def __init__(self, revisions: Mapping[str, str | None]) -> None:
        self._entry = lru_cache(_KEPT)(lambda name, _stamps: Entry(name, revisions.get(name)))

    def entry(self, typed: str) -> Entry:
        """A local model whose files have changed is loaded again."""
        name = typed if os.path.exists(typed) else os.path.expanduser(typed.strip(_STRAY))
        return self._entry(name, _stamps(name))


def _stamps(name: str) -> frozenset[tuple[Path, int, int]]:
    """The size and modification time of each local file that the model may be read from."""
    stamps = set()
    for file in [*Path(name).glob("*"), *Path(name).glob("*/*")] if os.path.isdir(name) else [Path(name)]:
        with suppress(OSError, ValueError):
            if file.suffix in _MODEL_FILES:
                status = file.stat()
                stamps.add((file, status.st_size, status.st_mtime_ns))
    return frozenset(stamps)
