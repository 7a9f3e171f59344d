"""`stats`: what several tokenizers make of several corpora."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hf_ext.corpus import Source, Unit, batches, read_documents
from hf_ext.engine.engine import Engine
from hf_ext.engine.stages import is_byte_level
from hf_ext.reports.report import Report
from hf_ext.reports.subject import PLAIN, Model, Subject, open_subject, unknown_id
from hf_ext.reports.wording import counted

PERCENTILES = (50, 90, 95, 99, 100)
_NO_LIMIT = 10**9  # transformers writes 1e30 for a model_max_length that is not known


@dataclass(frozen=True)
class Measure:
    """One tokenizer on one corpus. Only the lengths count the special tokens put around a document."""

    text: str
    model: str
    documents: int
    bytes: int
    words: int
    tokens: int
    bytes_per_token: float | None
    tokens_per_word: float | None
    unknown_tokens: int
    dropped_bytes: int
    vocabulary_used: int
    vocabulary_size: int
    lengths: dict[str, int]  # "p50" to "p99", and "max"
    over_limit: int | None  # documents longer than the tokenizer's model_max_length, if it has one

    def summary(self) -> str:
        sizes = ", ".join(
            map(counted, (self.documents, self.words, self.bytes), ("document", "word", "byte"))
        )
        return sizes + (" (for the lengths of lines, set the unit to line)" if self.documents == 1 else "")

    def cells(self) -> dict[str, str]:
        """The figures as people read them, by heading."""

        def ratio(value: float | None) -> str:
            return "-" if value is None else f"{value:.2f}"

        share = self.vocabulary_used / max(self.vocabulary_size, 1)
        return {
            "tokens": f"{self.tokens:,}",
            "bytes per token": ratio(self.bytes_per_token),
            "tokens per word": ratio(self.tokens_per_word),
            "unknown tokens": f"{self.unknown_tokens:,}",
            "dropped bytes": f"{self.dropped_bytes:,}",
            "vocabulary used": f"{self.vocabulary_used:,} ({share:.0%})",
            **{f"length {name}": f"{length:,}" for name, length in self.lengths.items()},
            "over its limit": "-" if self.over_limit is None else f"{self.over_limit:,}",
        }


@dataclass(frozen=True, repr=False)
class Stats(Report):
    rows: list[Measure]

    _view = "stats"

    def by_text(self) -> list[list[Measure]]:
        return [list(rows) for _, rows in groupby(self.rows, key=lambda row: row.text)]


def stats(
    models: "Model | Sequence[Model]",
    texts: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | Mapping[str, Source],
    *,
    field: str | None = None,
    unit: Unit = "paragraph",
    on_read: Callable[[int, int | None], None] | None = None,
) -> Stats:
    """Tokenizers side by side on each file: `stats(["openai-community/gpt2", tok], ["en.txt", "he.txt"])`.

    `texts` is files or folders, or a dict from a name to any corpus, such as a list of texts or a Dataset.
    `unit` is what counts as a document of a text file: a "paragraph", a "line" or the "file".
    """
    if unit not in ("paragraph", "line", "file"):
        raise ValueError(f'unit is "paragraph", "line" or "file", not {unit!r}')
    if isinstance(texts, str | os.PathLike):
        texts = [texts]
    sources = texts if isinstance(texts, Mapping) else {os.fspath(name): Path(name) for name in texts}
    corpora = {
        name: read_documents(source, field, unit=unit, on_read=on_read) for name, source in sources.items()
    }
    subjects = [open_subject(model) for model in (models if isinstance(models, list | tuple) else [models])]  # type: ignore[arg-type]
    if not corpora or not subjects:
        raise ValueError("stats needs at least one tokenizer and one text")
    return Stats([row for name, documents in corpora.items() for row in _measure(subjects, name, documents)])


def _measure(subjects: list[Subject], name: str, documents: Iterable[str]) -> list[Measure]:
    """The corpus is read once, so it may be a pipe."""
    tallies = [_Tally(subject) for subject in subjects]
    size = words = 0
    for batch in batches(documents):
        text = "".join(batch)
        size += len(text.encode())
        words += sum(len(document.split()) for document in batch)
        for tally in tallies:
            tally.add(batch, text)
    if not size:
        raise ValueError(f"{name}: there is no text in it")
    return [tally.total(name, size, words) for tally in tallies]


class _Tally:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._engine = engine = _with_unknown(subject.engine)
        self._unknown = unknown_id(engine)
        self._used: set[int] = set()
        self._lengths: list[NDArray[np.int64]] = []
        self._unknown_tokens = self._dropped_bytes = 0
        self._vanishes = cache(self._gives_no_token)

    def add(self, batch: tuple[str, ...], text: str) -> None:
        ids, bounds = self._engine.encode_flat(batch, PLAIN)
        self._used.update(np.unique(ids).tolist())
        self._lengths.append(np.diff(bounds))
        self._unknown_tokens += int(np.count_nonzero(ids == self._unknown))
        if is_byte_level(self._engine.spec):
            data = text.encode()
            self._dropped_bytes += len(data) - len(data.translate(None, self._engine.missing_bytes))
        else:
            lost = filter(self._vanishes, set(text))
            self._dropped_bytes += sum(text.count(char) * len(char.encode()) for char in lost)

    def _gives_no_token(self, char: str) -> bool:
        """Whitespace is not counted: a word-level scheme keeps it as the border between words."""
        alone, nothing, space = self._engine.encode((char, "", " "), PLAIN)[0]["input_ids"]
        return not char.isspace() and alone in (nothing, space) and char != "▁"

    def total(self, name: str, size: int, words: int) -> Measure:
        engine = self._subject.engine
        bare = np.concatenate(self._lengths)
        tokens, lengths = int(bare.sum()), bare + engine.special_token_count(pair=False)
        found = np.percentile(lengths, PERCENTILES, method="inverted_cdf")
        limit = self._subject.settings.get("model_max_length")
        return Measure(
            text=name,
            model=self._subject.name,
            documents=len(lengths),
            bytes=size,
            words=words,
            tokens=tokens,
            bytes_per_token=size / tokens if tokens else None,
            tokens_per_word=tokens / words if words else None,
            unknown_tokens=self._unknown_tokens,
            dropped_bytes=self._dropped_bytes,
            vocabulary_used=len(self._used - {self._unknown}),
            vocabulary_size=len(engine),
            lengths={
                "max" if share == 100 else f"p{share}": int(length)
                for share, length in zip(PERCENTILES, found, strict=True)
            },
            over_limit=int((lengths > limit).sum()) if isinstance(limit, int) and limit < _NO_LIMIT else None,
        )


def _with_unknown(engine: Engine) -> Engine:
    """A vocabulary that refuses what it does not know gets an unknown token, so that it can be counted."""
    vocabulary = engine.vocabulary
    if vocabulary.kind not in ("WordLevel", "WordPiece") or unknown_id(engine) is not None:
        return engine
    vocab = vocabulary.ids | {vocabulary.model["unk_token"]: max(vocabulary.tokens, default=-1) + 1}
    return Engine(engine.spec | {"model": vocabulary.model | {"vocab": vocab}})
