"""`extend`: choose tokens, give them rows, train, measure and save."""

from __future__ import annotations

import hashlib
import os
import time
from collections.abc import Sequence
from pathlib import Path

import torch
from accelerate import Accelerator
from rich.console import Console
from safetensors import SafetensorError
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_ext.corpus.documents import Source, read_corpus, read_documents
from hf_ext.corpus.rows import Chat
from hf_ext.embedding.extended import train_new_rows
from hf_ext.embedding.growth import grow_embeddings
from hf_ext.embedding.placement import input_table, read_weight, untie_head
from hf_ext.embedding.table import rows_needed
from hf_ext.refit import checks, texts
from hf_ext.refit.choose.adding import merge_guard
from hf_ext.refit.extend_report import ExtendReport
from hf_ext.refit.publishing import source_licence
from hf_ext.refit.recipe.learner import Learner
from hf_ext.refit.recipe.lora import adaptable_layers, low_rank
from hf_ext.refit.recipe.replay import Rehearsal
from hf_ext.refit.recipe.windows import Windows
from hf_ext.refit.tasks.causal import Bench
from hf_ext.refit.train.body import context_length, start_id
from hf_ext.refit.train.checkpoints import Checkpoints
from hf_ext.refit.train.device import quick_products, ready_to_run, runs_on_cpu
from hf_ext.refit.train.loop import Budget, stage, train
from hf_ext.refit.undo import undone_on_error
from hf_ext.storage.files import TOKENIZER_FILE
from hf_ext.storage.staging import publish, staged

DEFAULT_MINUTES = 10.0


def extend(
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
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

    It trains for `minutes` of wall time (10 by default), or for `steps`. The layers learn by LoRA,
    or in full with `train_body`, or not at all with `freeze_body`.
    `keep` is text that must be cut and predicted as before, and `eval` is text of another kind for the
    report to score. With `output` the result is saved there, and an interrupted run can go on: load the
    source model again, and repeat the call with `resume=True`. After an error, the model and the tokenizer
    are as they were.

    >>> model, tokenizer = hf_ext.load("HuggingFaceTB/SmolLM2-135M")  # doctest: +SKIP
    >>> print(extend(model, tokenizer, ["hebrew.txt"], 4096, minutes=10, output="he"))  # doctest: +SKIP
    """
    folder = None if output is None else Path(output)
    budget = Budget(DEFAULT_MINUTES if minutes is None else minutes, steps)
    checks.check_amounts(new_tokens, minutes, steps, batch_size)
    checks.check_output(folder, resume)
    original = checks.check_tokenizer(tokenizer)
    accelerator = Accelerator()
    checks.check_model(model, tokenizer, train_body, accelerator)
    checks.check_choices(model, train_body, freeze_body, keep_tied)
    layers, why_frozen = ({}, None) if train_body or freeze_body else _layers_to_adapt(model)
    console = Console(stderr=True, quiet=not show_progress, highlight=False)
    own = texts.for_scoring(read_documents(eval, field)) if eval is not None else []

    with stage(console, f"Choosing {new_tokens:,} tokens"):
        began = time.perf_counter()
        chunks, aside = texts.set_aside(texts.chunked(read_documents(files_or_texts, field)))
        kept: list[str | Chat] = []
        guard = merge_guard(tokenizer, chunks, texts.noting(read_corpus(keep, texts.whole), kept))
        extended = original.train_more(iter(chunks), new_tokens, allow=guard)
        choosing_seconds = time.perf_counter() - began
        first_new_id, stream = rows_needed(tokenizer), texts.token_stream(extended, chunks)
    pieces = texts.spellings(extended, first_new_id)
    checkpoints = Checkpoints(folder, _fingerprint(model, stream, pieces, train_body, keep_tied), resume)
    bench = Bench(model, original, aside, own, accelerator)

    with undone_on_error(model, tokenizer, train_body or bool(layers)) as unchanged, torch.random.fork_rng():
        torch.manual_seed(seed)
        with stage(console, "Measuring the original model"):
            before = bench.measure()
        with stage(console, "Noting what it must keep"), ready_to_run(model, accelerator), quick_products():
            long_run = budget.is_long(runs_on_cpu(model))
            rehearsal = Rehearsal(model, original, first_new_id, stream, kept, bool(before.answers), long_run)
        windows = Windows(stream, start_id(tokenizer), context_length(model))
        vars(tokenizer).update(vars(extended))
        grow_embeddings(model, tokenizer, first_new_id)
        if not keep_tied:
            untie_head(model)
        with ready_to_run(model, accelerator, train_body), quick_products():
            with (
                train_new_rows(model, first_new_id, train_body=train_body) as table,
                low_rank(layers) as factors,
            ):
                with stage(console, "Starting the new rows"):
                    learner = Learner(
                        model, table, factors, pieces, windows, rehearsal, batch_size, accelerator
                    )
                effort = train(learner, budget, checkpoints, console)
            learner.outputs.write()
        interrupted = budget.share(effort) < 1 or learner.unfinished
        adapted = bool(layers) and learner.body_learned
        del learner
        if folder is not None:
            with stage(console, "Saving"):
                _save(model, tokenizer, folder)
            if not interrupted:
                checkpoints.remove()
        with stage(console, "Measuring the extended model"):
            before, after = bench.timed_in_turns(unchanged, before, bench.measure())
    return ExtendReport(
        first_new_id=first_new_id,
        new_tokens=new_tokens,
        choosing_seconds=choosing_seconds,
        training_seconds=effort.seconds,
        steps=effort.steps,
        tokens_seen=windows.tokens_seen,
        trained_body=train_body,
        interrupted=interrupted,
        before=before,
        after=after,
        adapted_body=adapted,
        why_frozen=why_frozen,
        passes=windows.tokens_seen / len(stream) if effort.steps else 0.0,
    )


def _layers_to_adapt(model: PreTrainedModel) -> tuple[dict[str, torch.nn.Module], str | None]:
    """The layers that take LoRA, or else the reason that none does."""
    if obstacle := checks.why_frozen(model):
        return {}, obstacle
    layers = adaptable_layers(model)
    return layers, None if layers else "it has no plain linear layer for LoRA; pass --train-body"


def _fingerprint(
    model: PreTrainedModel,
    stream: torch.Tensor,
    pieces: Sequence[Sequence[int]],
    train_body: bool,
    keep_tied: bool,
) -> str:
    """Equal for two runs that start from the same table and learn the same things from the same text."""
    table = read_weight(input_table(model))
    digest = hashlib.sha256(repr((pieces, train_body, tuple(table.shape))).encode())
    digest.update(b"tied" * keep_tied)
    digest.update(stream.numpy().tobytes())
    digest.update(table[:1024].float().cpu().numpy().tobytes())
    return digest.hexdigest()


def _save(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, folder: Path) -> None:
    """A failure leaves no half of a model, for which the next run would be refused."""
    with staged(folder) as files:
        try:
            model.save_pretrained(files)
        except SafetensorError as error:
            raise OSError(f"cannot write the weights to {folder}: {error}") from None
        tokenizer.save_pretrained(files)
        source_licence(model).write(files)
        publish(files, TOKENIZER_FILE)
