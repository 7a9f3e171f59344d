"""`stats`: compares tokenizers on corpora by compression, lost text and sequence length."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import filterfalse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hf_ext.chunking.limits import model_limit
from hf_ext.corpus.documents import Source, Unit, batches, read_corpus
from hf_ext.engine.engine import Engine
from hf_ext.reports.stats.chats import ChatRuler, MeasuredChat, measured
from hf_ext.reports.stats.result import MOST_LOST, Measure, Stats
from hf_ext.reports.subject import PLAIN, Model, Subject, open_subject

PERCENTILES = (50, 90, 95, 99, 100)


def stats(
    models: "Model | Sequence[Model]",
    texts: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | Mapping[str, Source],
    *,
    field: str | None = None,
    unit: Unit = "paragraph",
    on_read: Callable[[int, int | None], None] | None = None,
    revision: str | None = None,
) -> Stats:
    """Tokenizers side by side on each file: `stats(["openai-community/gpt2", tok], ["en.txt", "he.txt"])`.

    `texts` is files or folders, or a dict from a name to any corpus, such as a list of texts or a Dataset.
    `unit` is what counts as a document of a text file: a "paragraph", a "line" or the "file".
    A chat is one document, whose length is that of the rendered chat template.
    """
    if unit not in ("paragraph", "line", "file"):
        raise ValueError(f'unit is "paragraph", "line" or "file", not {unit!r}')
    if isinstance(texts, str | os.PathLike):
        texts = [texts]
    sources = texts if isinstance(texts, Mapping) else {os.fspath(name): Path(name) for name in texts}
    rulers: list[ChatRuler] = []  # filled below, so that a missing file is reported before any model loads
    corpora = {
        name: read_corpus(source, lambda chat: measured(chat, rulers), field, unit=unit, on_read=on_read)
        for name, source in sources.items()
    }
    each = models if isinstance(models, list | tuple) else [models]
    subjects = [open_subject(model, revision) for model in each]  # type: ignore[arg-type]
    if not corpora or not subjects:
        raise ValueError("stats needs at least one tokenizer and one text")
    rulers += map(ChatRuler, subjects)
    return Stats([row for name, documents in corpora.items() for row in _measure(subjects, name, documents)])


def _measure(subjects: list[Subject], name: str, documents: Iterable[str | MeasuredChat]) -> list[Measure]:
    """The corpus is read once, so it may be a pipe."""
    tallies = [_Tally(subject) for subject in subjects]
    size = words = 0
    for batch in batches(documents):
        plain = [document for document in batch if isinstance(document, str)]
        chats = [document for document in batch if not isinstance(document, str)]
        texts = (*plain, *(text for chat in chats for text in chat.texts))
        joined = "".join(texts)
        size += len(joined.encode())
        words += sum(len(text.split()) for text in texts)
        for at, tally in enumerate(tallies):
            counts = tally.add(texts, joined)
            tally.add_lengths(counts[: len(plain)], [chat.lengths[at] for chat in chats])
    if not size:
        raise ValueError(f"{name}: there is no text in it")
    return _ranked([tally.total(name, size, words) for tally in tallies])


def _ranked(rows: list[Measure]) -> list[Measure]:
    counts = sorted(row.tokens for row in rows if row.lost_share <= MOST_LOST)
    return [
        replace(row, rank=counts.index(row.tokens) + 1) if row.lost_share <= MOST_LOST else row
        for row in rows
    ]


class _Tally:
    """The running counts of one tokenizer on one corpus."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._engine = engine = _with_unknown(subject.engine)
        self._unknown = engine.vocabulary.unknown_id
        self._used: set[int] = set()
        self._lengths: list[NDArray[np.int64]] = []
        self._tokens = self._documents = self._chats = 0
        self._unknown_tokens = self._unknown_bytes = self._dropped_bytes = 0
        self._vanishes = cache(self._gives_no_token)

    def add(self, batch: tuple[str, ...], text: str) -> NDArray[np.int64]:
        """Returns the number of tokens of each text. `text` is all of them joined."""
        ids, bounds = self._engine.encode_flat(batch, PLAIN)
        self._used.update(np.unique(ids).tolist())
        self._tokens += len(ids)
        unknown = np.flatnonzero(ids == self._unknown)
        self._unknown_tokens += len(unknown)
        if len(unknown):
            rows = np.unique(np.searchsorted(bounds, unknown, side="right") - 1)
            self._unknown_bytes += self._behind_unknown(tuple(batch[row] for row in rows))
        if self._engine.spelling.byte_level:
            data = text.encode()
            self._dropped_bytes += len(data) - len(data.translate(None, self._engine.missing_bytes))
        else:
            lost = filter(self._vanishes, set(text))
            self._dropped_bytes += sum(text.count(char) * len(char.encode()) for char in lost)
        return np.diff(bounds)

    def add_lengths(self, of_texts: NDArray[np.int64], of_chats: list[int | None]) -> None:
        self._documents += len(of_texts) + len(of_chats)
        self._chats += len(of_chats)
        self._lengths.append(of_texts + self._subject.engine.special_token_count(pair=False))
        self._lengths.append(np.array([length for length in of_chats if length is not None], np.int64))

    def _behind_unknown(self, documents: tuple[str, ...]) -> int:
        """The bytes that unknown tokens stand for. A text that spells that token out loses nothing by it."""
        engine, size = self._engine, 0
        spelled = engine.id_to_token(self._unknown or 0)
        columns = engine.encode(documents, PLAIN._replace(columns=("offset_mapping",)))[0]
        for document, ids, spans in zip(
            documents, columns["input_ids"], columns["offset_mapping"], strict=True
        ):
            for start, end in {span for id_, span in zip(ids, spans, strict=True) if id_ == self._unknown}:
                if (text := document[start:end]).strip() != spelled:
                    size += len("".join(filterfalse(self._vanishes, text)).encode())
        return size

    def _gives_no_token(self, char: str) -> bool:
        """Whitespace is not counted: a word-level scheme keeps it as the border between words."""
        alone, nothing, space = self._engine.encode((char, "", " "), PLAIN)[0]["input_ids"]
        return not char.isspace() and alone in (nothing, space) and char != "▁"

    def total(self, name: str, size: int, words: int) -> Measure:
        tokens, lengths, limit = self._tokens, np.concatenate(self._lengths), limit_of(self._subject)
        is_known = len(lengths) == self._documents
        found = np.percentile(lengths, PERCENTILES, method="inverted_cdf").tolist() if is_known else None
        lost = self._unknown_bytes + self._dropped_bytes
        return Measure(
            text=name,
            model=self._subject.name,
            documents=self._documents,
            chats=self._chats,
            bytes=size,
            words=words,
            tokens=tokens,
            bytes_per_token=size / tokens if tokens else None,
            tokens_per_word=tokens / words if words else None,
            unknown_tokens=self._unknown_tokens,
            dropped_bytes=self._dropped_bytes,
            vocabulary_used=len(self._used - {self._unknown}),
            vocabulary_size=len(self._subject.engine),
            lengths={
                "max" if share == 100 else f"p{share}": found and int(found[at])
                for at, share in enumerate(PERCENTILES)
            },
            limit=limit,
            over_limit=int((lengths > limit).sum()) if limit and is_known else None,
            lost_bytes=lost,
            lost_share=lost / size,
        )


def limit_of(subject: Subject) -> int | None:
    """The longest sequence that the model takes, if its files state one."""
    stated = subject.settings.get("model_max_length")
    try:
        return model_limit(subject.place(), stated)
    except FileNotFoundError:  # offline with only the tokenizer in the cache, or its folder is gone
        return model_limit(None, stated)


def _with_unknown(engine: Engine) -> Engine:
    """A vocabulary that refuses what it does not know gets an unknown token, so that it can be counted."""
    vocabulary = engine.vocabulary
    if vocabulary.kind not in ("WordLevel", "WordPiece") or engine.vocabulary.unknown_id is not None:
        return engine
    vocab = vocabulary.ids | {vocabulary.model["unk_token"]: max(vocabulary.tokens, default=-1) + 1}
    return Engine(engine.spec | {"model": vocabulary.model | {"vocab": vocab}})
