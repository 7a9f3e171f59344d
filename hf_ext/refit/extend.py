"""`extend`: choose tokens, give them rows, train, measure and save."""

from __future__ import annotations

import hashlib
import os
import time
from pathlib import Path

import torch
from accelerate import Accelerator
from transformers import PreTrainedModel

from hf_ext.adapters.transformers import tied_weights
from hf_ext.corpus.documents import Source, read_corpus, read_documents
from hf_ext.corpus.rows import Chat
from hf_ext.embedding.extended import check_plain_layers
from hf_ext.embedding.growth import grow_embeddings
from hf_ext.embedding.placement import input_table, read_weight
from hf_ext.embedding.table import rows_needed
from hf_ext.model.reading import origin_of, remember_origin
from hf_ext.refit import checks, texts
from hf_ext.refit.choose.adding import with_new_tokens
from hf_ext.refit.extend_report import ExtendReport
from hf_ext.refit.progress import console_for, stage
from hf_ext.refit.saving import save
from hf_ext.refit.tasks.causal import CausalTask
from hf_ext.refit.tasks.encoder import EncoderTask
from hf_ext.refit.tasks.task import Corpus, Task, is_causal
from hf_ext.refit.train.checkpoints import STATE_FILE, read_checkpoint
from hf_ext.refit.train.device import runs_on_cpu
from hf_ext.refit.train.loop import Budget, Run
from hf_ext.refit.undo import undone_on_error
from hf_ext.tokenizer import Tokenizer, engine_of
from hf_ext.tokenizer.engines import take_vocabulary
from hf_ext.tokenizer.kinds import SubwordTokenizer

DEFAULT_MINUTES = 10.0


def extend(
    model: PreTrainedModel,
    tokenizer: Tokenizer,
    files_or_texts: Source,
    new_tokens: int = 4096,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    keep: Source = (),
    eval: Source | None = None,
    field: str | None = None,
    train_body: bool = False,
    freeze_body: bool = False,
    keep_tied: bool = False,
    batch_size: int | None = None,
    seed: int = 0,
    output: str | os.PathLike[str] | None = None,
    resume: bool = False,
    show_progress: bool = True,
) -> ExtendReport:
    """Fit a model and its tokenizer, both in place, to the language of a corpus.

    It trains for `minutes` of wall time (10 by default), or for `steps`. A causal model's layers learn
    by LoRA, or in full with `train_body`, or not at all with `freeze_body`. An encoder's never change.
    `keep` is text that must be cut and predicted as before, and `eval` is text of another kind for the
    report to score. With `output` the result is saved there, and an interrupted run can go on: load the
    source model again, and repeat the call with `resume=True`. After an error, the model and the tokenizer
    are as they were.

    >>> model, tokenizer = hf_ext.load("HuggingFaceTB/SmolLM2-135M")  # doctest: +SKIP
    >>> print(extend(model, tokenizer, ["hebrew.txt"], 4096, minutes=10, output="he"))  # doctest: +SKIP
    """
    folder = None if output is None else Path(output)
    budget = Budget(DEFAULT_MINUTES if minutes is None else minutes, steps, batch_size)
    checks.check_amounts(new_tokens, minutes, steps, batch_size)
    checks.check_output(folder, resume)
    task, console = _task(model, tokenizer, train_body, freeze_body, keep_tied), console_for(show_progress)
    resumed = read_checkpoint(folder) if folder and resume else None
    own = texts.for_scoring(read_documents(eval, field)) if eval is not None else []
    first_new_id = rows_needed(tokenizer)

    with stage(console, f"Choosing {new_tokens:,} tokens"):
        began, documents = time.perf_counter(), read_documents(files_or_texts, field)
        chunks, aside = texts.set_aside(texts.chunked(map(task.origin.as_read, documents)))
        kept: list[str | Chat] = []
        assert isinstance(tokenizer, SubwordTokenizer)
        for extended in with_new_tokens(
            tokenizer, chunks, new_tokens, texts.noting(read_corpus(keep, texts.whole), kept), resume
        ):
            stream, pieces = texts.token_stream(extended, chunks), texts.spellings(extended, first_new_id)
            corpus = Corpus(chunks, aside, own, kept, extended, stream, pieces)
            fingerprint = _fingerprint(task, corpus)
            if resumed is None or resumed.fingerprint == fingerprint:
                break
        else:
            raise ValueError(
                f"{output}: its {STATE_FILE} is from another run; resume with the same source model, corpus, "
                "--new-tokens, --keep, --keep-tied and --train-body"
            )
        choosing_seconds = time.perf_counter() - began

    with undone_on_error(model, tokenizer, train_body or task.adapts_body), torch.random.fork_rng():
        torch.manual_seed(seed)
        remember_origin(model, task.origin)
        if (rows := input_table(model).num_embeddings) < first_new_id:  # special tokens that had no row
            grow_embeddings(model, tokenizer, rows)
        with stage(console, "Measuring the original model"):
            task.study(corpus, budget)
        take_vocabulary(tokenizer, extended)
        grow_embeddings(model, tokenizer, first_new_id)
        with task.learning(corpus, first_new_id) as learner:
            run = Run(budget, console, folder, fingerprint, resumed)
            effort, interrupted = run.train(learner, runs_on_cpu(model))
        with stage(console, "Measuring the extended model"):
            before, after = task.compare(corpus)
        report = ExtendReport(
            first_new_id=first_new_id,
            new_tokens=new_tokens,
            choosing_seconds=choosing_seconds,
            training_seconds=effort.seconds,
            steps=effort.steps,
            tokens_seen=learner.tokens_seen,
            trained_body=train_body,
            interrupted=interrupted,
            before=before,
            after=after,
            adapted_body=task.adapts_body,
            why_frozen=task.why_frozen,
            passes=learner.tokens_seen / len(stream) if effort.steps else 0.0,
        )
        if folder is not None:
            with stage(console, "Saving"):
                save(folder, model, tokenizer, report)
            if not interrupted:
                (folder / STATE_FILE).unlink(missing_ok=True)
    return report


def _task(
    model: PreTrainedModel, tokenizer: Tokenizer, train_body: bool, freeze_body: bool, keep_tied: bool
) -> Task:
    engine, accelerator = engine_of(tokenizer), Accelerator()
    if not (engine.spelling.byte_tokens or engine.vocabulary.kind in ("WordPiece", "Unigram")):
        raise ValueError(
            "only a byte-level BPE, byte-fallback BPE, WordPiece or Unigram tokenizer can be extended, and "
            "this is "
            f"a {type(tokenizer).__name__}; call add_tokens and hf_ext.grow_embeddings, and then fine-tune"
        )
    if accelerator.num_processes > 1:
        raise ValueError("extending runs in one process; spread a large model over devices with device_map")
    checks.check_model(model, tokenizer)
    checks.check_match(model, tokenizer)
    check_plain_layers(model)
    if train_body and freeze_body:
        raise ValueError("give train_body or freeze_body, not both")
    if keep_tied and not tied_weights(model):
        raise ValueError("this model's head is not tied to its table; leave out keep_tied")
    origin = origin_of(model, tokenizer)
    kind = CausalTask if is_causal(model, origin) else EncoderTask
    return kind(model, tokenizer, origin, accelerator, train_body, freeze_body, keep_tied)


def _fingerprint(task: Task, corpus: Corpus) -> str:
    """Equal for two runs that start from the same table and learn the same things from the same text."""
    table = read_weight(input_table(task.model))
    digest = hashlib.sha256(repr((corpus.pieces, task.train_body, tuple(table.shape))).encode())
    digest.update(b"tied" * task.keep_tied)
    digest.update(corpus.stream.numpy().tobytes())
    digest.update(table[:1024].float().cpu().numpy().tobytes())
    return digest.hexdigest()
