"""`trim`: count a corpus, choose the tokens that stay, measure the loss, change the model and save it."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import nullcontext
from numbers import Integral
from pathlib import Path

from rich.console import Console
from torch import nn
from transformers import PreTrainedModel

from hf_ext.corpus.documents import Source, read_documents
from hf_ext.embedding.dependents import find_dependents
from hf_ext.embedding.id_map import IdMap
from hf_ext.embedding.placement import input_table
from hf_ext.embedding.table import TokenEmbedding, check_fit
from hf_ext.refit.choose.dropped import dropped_scripts
from hf_ext.refit.choose.keeping import Chooser
from hf_ext.refit.choose.renumbering import renumbered
from hf_ext.refit.choose.required import required_ids
from hf_ext.refit.choose.scripts import Writing, checked_names
from hf_ext.refit.choose.usage import Usage, count_usage
from hf_ext.storage.origin import find_origin
from hf_ext.refit.saving import save
from hf_ext.refit.tasks.trial import applying_checked, try_out
from hf_ext.refit.trim_report import Size, TrimReport
from hf_ext.storage.downloading import Place
from hf_ext.storage.staging import check_output_folder
from hf_ext.tokenizer import Tokenizer


def trim(
    model: PreTrainedModel | None,
    tokenizer: Tokenizer,
    files_or_texts: Source,
    vocab_size: int | None = None,
    *,
    scripts: Iterable[str] = (),
    field: str | None = None,
    output: str | os.PathLike[str] | None = None,
    show_progress: bool = True,
) -> TrimReport:
    """Cut a model and its tokenizer, both in place, down to the languages of a corpus.

    Without `vocab_size` the corpus's scripts stay whole, and so do those named in `scripts`. With it, exactly
    that many tokens stay. `model` is None for a bare tokenizer. With `output` the result is saved there.
    After an error, both are as they were.

    >>> print(trim(model, tokenizer, ["he.txt", "en.txt"], 32768, output="small"))  # doctest: +SKIP
    """
    folder = None if output is None else Path(output)
    documents = read_documents(files_or_texts, field)
    return trim_documents(model, tokenizer, documents, vocab_size, scripts, folder, show_progress)


def trim_documents(
    model: PreTrainedModel | None,
    tokenizer: Tokenizer,
    documents: Iterable[str],
    size: int | None,
    scripts: Iterable[str],
    folder: Path | None,
    show_progress: bool = True,
    place: Place | None = None,
    repo_id: str | None = None,
) -> TrimReport:
    """`trim`, for a caller that knows the `place` of the source, and the `repo_id` for the card."""
    check_size(tokenizer, size)
    if model is not None:
        _check_model(model, tokenizer)
    named = checked_names(scripts)
    if folder is not None:
        check_output_folder(folder)
    engine, origin = tokenizer._engine, find_origin(model, tokenizer, place)
    required = required_ids(model, tokenizer, origin.prompts)
    # A setting may name a spare row, which then stays a row without a token.
    spare = sorted(id_ for id_ in required if engine.id_to_token(id_) is None)
    console = Console(stderr=True, quiet=not show_progress, highlight=False)

    console.print("Counting the corpus's tokens")
    lowered = origin.sentence_settings.get("do_lower_case")
    usage = count_usage(tokenizer, map(str.lower, documents) if lowered else documents)
    writing = Writing(usage.characters, named)
    chooser = Chooser(engine, required, writing)
    if size is not None and size < (least := chooser.least(usage)):
        raise ValueError(
            f"a vocabulary of {size:,} tokens is too small: {least:,} must stay (special and added tokens, "
            "those that the model's settings name, and the bytes or the corpus's characters). "
            f"With {chooser.needed(usage):,} the corpus keeps its cut"
        )

    def id_map_for(usage: Usage) -> IdMap:
        return IdMap(chooser.choose(usage, size) + spare)

    trial = None
    if usage.aside:
        console.print("Measuring the loss on text set aside")
        trial = try_out(
            model, tokenizer, id_map_for(usage.without_aside(tokenizer)), list(usage.aside), origin
        )

    console.print("Trimming")
    id_map, before = id_map_for(usage), _size(model, tokenizer)
    trimmed = tokenizer._with_engine(renumbered(engine, id_map.new_ids))
    trimmed.model_vocab_size = id_map.size if spare else None
    with nullcontext() if model is None else applying_checked(model, id_map):
        report = TrimReport(
            before=before,
            after=_size(model, trimmed),
            tokens_needed=chooser.needed(usage),
            scripts=writing.scripts,
            dropped_scripts=dropped_scripts(chooser.texts, id_map.new_ids, writing, trimmed._engine),
            set_aside=trial,
            writes_text=model is not None and model.can_generate() and not origin.sentence_files,
            id_map=id_map.new_ids,
        )
        if folder is not None:
            save(folder, model, trimmed, report, origin, repo_id)
    tokenizer._engine, tokenizer.model_vocab_size = trimmed._engine, trimmed.model_vocab_size
    if model is not None and isinstance(table := input_table(model), TokenEmbedding):
        table.tokenizer = tokenizer
    return report


def check_size(tokenizer: Tokenizer, size: int | None) -> None:
    if not isinstance(tokenizer, Tokenizer):
        raise TypeError(
            f"expected a tokenizer from hf_ext.load_tokenizer or hf_ext.from_stock, "
            f"not {type(tokenizer).__name__}"
        )
    if size is not None and not isinstance(size, Integral):
        raise TypeError(f"vocab_size must be a whole number, not {size!r}")
    if size is not None and size > len(tokenizer):
        raise ValueError(
            f"a vocabulary of {size:,} tokens is larger than the present one, of {len(tokenizer):,}; "
            "to add tokens, use extend"
        )


def _check_model(model: PreTrainedModel, tokenizer: Tokenizer) -> None:
    rows, name = input_table(model).num_embeddings, type(model).__name__
    if model.main_input_name != "input_ids":
        raise TypeError(
            f"{name} reads {model.main_input_name}, and only a model that reads text can be trimmed"
        )
    check_fit(rows, tokenizer)
    if isinstance(head := model.get_output_embeddings(), nn.Linear) and head.out_features != rows:
        raise ValueError(
            f"{name} reads {rows:,} tokens and writes {head.out_features:,}; trimming needs one vocabulary"
        )
    find_dependents(model)


def _size(model: PreTrainedModel | None, tokenizer: Tokenizer) -> Size:
    if model is None:
        return Size(len(tokenizer))
    # Offloading leaves tied weights as two Parameters, so their names tell too.
    tied = model.all_tied_weights_keys
    weights = [value for name, value in model.named_parameters() if not (value.is_meta and name in tied)]
    return Size(
        len(tokenizer), sum(value.numel() for value in weights), sum(value.nbytes for value in weights) / 1e6
    )
