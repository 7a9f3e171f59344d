"""The models that the page has opened. The Hub is asked only for what the cache lacks."""

import gc
import os
import threading
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from hf_ext.embedding.geometry import Rows
from hf_ext.forks import lazy
from hf_ext.reports.explain.text import explain_text
from hf_ext.reports.subject import Subject, open_subject
from hf_ext.reports.table.rows import table_of
from hf_ext.storage.downloading import find

BAD_INPUT = (OSError, TypeError, ValueError, MemoryError)
_KEPT = 6  # models; a table can take a gigabyte


class NeedsDownload(FileNotFoundError):
    """The weights are on the Hub alone. They can be large, so the page asks first."""


class Entry:
    """One name. A failure is kept too, or each keystroke would ask the Hub again."""

    def __init__(self, name: str, revision: str | None) -> None:
        self._name, self._revision = name, revision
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
        subject = self._cached() or open_subject(self._name, self._revision)
        # The first use builds the indexes. After that, the collector would take 100 ms to walk them in
        # the middle of someone's typing.
        with suppress(ValueError):
            explain_text(subject.name, subject.engine, "a", add_special_tokens=False)
        gc.collect()
        gc.freeze()
        return subject

    def _cached(self) -> Subject | None:
        """None unless the cache is sure of every file."""
        if os.path.exists(self._name):
            return None
        with suppress(FileNotFoundError, UserWarning), warnings.catch_warnings():
            warnings.filterwarnings("error", ".*the cache lacks", UserWarning)
            return open_subject(find(self._name, revision=self._revision, local_files_only=True))
        return None

    @lazy
    def for_chats(self) -> Subject:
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
                    if download or os.path.exists(self._name):
                        raise
                    raise NeedsDownload from None
            return self._rows


class Shelf:
    def __init__(self, revisions: Mapping[str, str | None]) -> None:
        self.entry = lru_cache(_KEPT)(lambda name: Entry(name, revisions.get(name)))
