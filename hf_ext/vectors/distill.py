"""`distill`: sample a corpus, ask the teacher, fit a table, measure it and save it."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from time import monotonic, perf_counter

import numpy as np
import torch
from rich.console import Console

from hf_ext.core.pool.pooling import Vectors
from hf_ext.corpus.documents import Source, read_documents
from hf_ext.engine.engine import FlatIds
from hf_ext.model.reading import remember_origin
from hf_ext.refit.choose.usage import BARE
from hf_ext.refit.progress import console_for, stage
from hf_ext.refit.saving import save
from hf_ext.refit.trim import trim as trim_vocabulary
from hf_ext.static.embedding import TextEmbedding
from hf_ext.storage.origin import Origin, read_origin
from hf_ext.storage.staging import check_output_folder
from hf_ext.tokenizer.base import Tokenizer
from hf_ext.tokenizer.engines import engine_of, with_engine
from hf_ext.vectors import recipe
from hf_ext.vectors.distill_report import NEIGHBOURS, Cost, DistillReport
from hf_ext.vectors.passages import sample_passages, span_rounds
from hf_ext.vectors.sentence_model import Given, SentenceModel
from hf_ext.vectors.teaching import TokenVectors, ask_spans, in_time

DEFAULT_DIM = 256
# The share of the time by which each stage ends. What one leaves unused goes to the next.
_LOADED, _READ, _MEASURED, _TOKENS_ASKED, _SPANS_ASKED, _FITTED = 0.1, 0.2, 0.25, 0.4, 0.78, 0.93
_ASIDE_IN_A_ROUND = 50


def distill(
    teacher: Given,
    files_or_texts: Source,
    output: str | os.PathLike[str] | None = None,
    *,
    minutes: float = 5,
    dim: int | None = None,
    trim: bool = False,
    query_prompt: str | None = None,
    document_prompt: str | None = None,
    field: str | None = None,
    show_progress: bool = True,
) -> tuple[TextEmbedding, DistillReport]:
    """Make a static model that imitates a sentence-transformers model on a corpus, in at most `minutes`.

    `teacher` is a name, a folder or a SentenceTransformer, which is left as it is. `dim` is 256 by default,
    or the teacher's if that is less. `trim` keeps only the tokens of the corpus's scripts.

    >>> model, report = distill("sentence-transformers/all-MiniLM-L6-v2", "notes/", "fast")  # doctest: +SKIP
    """
    _check_settings(minutes, dim)
    documents = read_documents(files_or_texts, field)
    if output is not None:
        check_output_folder(Path(output))
    clock = _Clock(60 * minutes, console_for(show_progress))
    model = SentenceModel(teacher, query_prompt, document_prompt)
    clock.excuse_delay(_LOADED)
    if (dim := dim or min(DEFAULT_DIM, model.width)) > model.width:
        raise ValueError(f"dim is {dim:,}, and the teacher's vectors have only {model.width:,} dimensions")
    original = model.own_tokenizer()
    engine = engine_of(original)
    tokenizer = with_engine(original, engine.with_stages(engine.spec | {"post_processor": None}))

    with clock.until(_READ, "Reading the corpus") as has_time:
        sample = sample_passages(tokenizer, documents, has_time)
        trimmed = (
            trim_vocabulary(None, tokenizer, iter(sample.training), show_progress=False) if trim else None
        )
        passages = _ids(tokenizer, sample.training)
        counts = np.bincount(passages.ids, minlength=engine_of(tokenizer).id_limit)
        kept = list(trimmed.id_map if trimmed else range(len(counts)))
    with clock.until(_MEASURED, "Running the teacher on text set aside") as has_time:
        reference, teacher_speed = _run_on_aside(model, tokenizer, sample.aside, has_time)
    alone = TokenVectors(model, original, kept, counts)
    with clock.until(_TOKENS_ASKED, "Running the teacher on single tokens") as has_time:
        alone.ask(has_time)
    with clock.until(_SPANS_ASKED, "Running the teacher on the corpus") as has_time:
        spans = ask_spans(model, span_rounds(tokenizer, sample.training), has_time)
        alone.ask(has_time)
    with stage(clock.console, "Fitting the table") as advance:
        tokens, span_ids, time_used = (
            alone.centered(),
            _ids(tokenizer, spans.texts),
            clock.meter(_FITTED, advance),
        )
        table = recipe.fit(tokens, counts, span_ids, spans.vectors, passages, dim, time_used)
    # With a zero row, the libraries that leave out the unknown token and those that count it agree.
    if (unknown := engine_of(tokenizer).vocabulary.unknown_id) is not None:
        table[unknown] = 0
    static = TextEmbedding.from_pretrained(table, tokenizer=tokenizer)
    remember_origin(static, read_origin(model.place, with_modules=False) if model.place else Origin())

    aside = sample.aside[: len(reference)]
    static.encode("warm up")
    started, vectors = perf_counter(), static.encode(aside)
    static_speed = len(aside) / (perf_counter() - started)
    found = _neighbours(reference)[:, :, None] == _neighbours(vectors)[:, None, :]
    teacher_bytes = sum(weight.nbytes for weight in model.model.parameters())
    report = DistillReport(
        teacher=Cost(len(original), model.width, teacher_bytes / 1e6, teacher_speed),
        static=Cost(len(tokenizer), dim, table.nbytes / 1e6, static_speed),
        nearest_found=float(found[:, 0].any(1).float().mean()),
        neighbours_found=float(found.any(2).float().mean()),
        passages=len(sample.training),
        passages_aside=len(aside),
        spans=len(spans.texts),
        tokens_estimated=len(kept) - alone.asked,
        prompts=model.prompts,
        scripts=list(trimmed.scripts) if trimmed else None,
        read_whole_corpus=sample.is_of_whole_corpus,
        seconds=clock.elapsed(),
    )
    if output is not None:
        save(Path(output), static, tokenizer, report)
    return static, report


class _Clock:
    """Gives each stage its share of the time, and shows its progress."""

    def __init__(self, seconds: float, console: Console) -> None:
        self._seconds, self.console = seconds, console
        self._called = self._start = monotonic()

    def elapsed(self) -> float:
        return monotonic() - self._called

    def excuse_delay(self, share: float) -> None:
        """A slow download must not use up the time for the work."""
        self._start = max(self._start, monotonic() - share * self._seconds)

    def meter(self, share: float, advance: Callable[[float, str], None]) -> Callable[[float], float]:
        """For a stage that starts now: takes the share of its work done, and gives that of its time used."""
        begun, end = monotonic(), self._start + share * self._seconds

        def time_used(done: float) -> float:
            used = min((monotonic() - begun) / (end - begun), 1) if end > begun else 1
            advance(max(done, used), "")
            return used

        return time_used

    @contextmanager
    def until(self, share: float, doing: str) -> Iterator[Callable[[], bool]]:
        """The block gets a function that says whether it may go on."""
        with stage(self.console, doing) as advance:
            time_used = self.meter(share, advance)
            yield lambda: time_used(0) < 1
            advance(1, "")


def _check_settings(minutes: object, dim: object) -> None:
    if isinstance(minutes, bool) or not isinstance(minutes, Real) or not 0 < float(minutes) < math.inf:
        raise ValueError(f"minutes is {minutes!r}, not a number above 0")
    if dim is not None and (type(dim) is not int or dim < 1):
        raise ValueError(f"dim is {dim!r}, not a whole number above 0")


def _ids(tokenizer: Tokenizer, texts: list[str]) -> FlatIds:
    return engine_of(tokenizer).encode_flat(tuple(texts), BARE)


def _run_on_aside(
    teacher: SentenceModel, tokenizer: Tokenizer, aside: list[str], has_time: Callable[[], bool]
) -> tuple[Vectors, float]:
    """The vectors of as many passages as there is time for, and how many that is a second."""
    lengths, started = np.diff(_ids(tokenizer, aside).bounds).tolist(), perf_counter()
    rounds = (slice(first, first + _ASIDE_IN_A_ROUND) for first in range(0, len(aside), _ASIDE_IN_A_ROUND))
    vectors = np.concatenate(
        [teacher.encode(aside[some], lengths[some], "document") for some in in_time(rounds, has_time)]
    )
    return vectors, len(vectors) / (perf_counter() - started)


def _neighbours(vectors: Vectors) -> torch.Tensor:
    unit = torch.nn.functional.normalize(torch.from_numpy(vectors))
    return (unit @ unit.T).fill_diagonal_(-math.inf).topk(NEIGHBOURS).indices
