"""`trim`: count a corpus, choose the tokens that stay, measure the loss, change the model and save it."""

from __future__ import annotations

import os
from collections.abc import Iterable
from numbers import Integral
from pathlib import Path

from transformers import PreTrainedModel

from hf_ext.corpus.documents import Source, read_documents
from hf_ext.embedding.id_map import IdMap
from hf_ext.embedding.placement import input_table
from hf_ext.embedding.table import TokenEmbedding
from hf_ext.model.reading import origin_of, remember_origin
from hf_ext.refit.checks import check_model
from hf_ext.refit.choose.dropped import dropped_scripts
from hf_ext.refit.choose.keeping import Chooser
from hf_ext.refit.choose.renumbering import renumbered
from hf_ext.refit.choose.required import required_ids
from hf_ext.refit.choose.scripts import Writing, checked_names
from hf_ext.refit.choose.usage import Usage, count_usage
from hf_ext.refit.progress import console_for, stage
from hf_ext.refit.report import weights_of
from hf_ext.refit.saving import save
from hf_ext.refit.tasks.trial import apply_checked, try_out
from hf_ext.refit.trim_report import Size, TrimReport
from hf_ext.refit.undo import undone_on_error
from hf_ext.static.embedding import TextEmbedding
from hf_ext.storage.staging import check_output_folder
from hf_ext.tokenizer import Tokenizer, engine_of
from hf_ext.tokenizer.engines import take_vocabulary, with_engine


def trim(
    model: PreTrainedModel | TextEmbedding | None,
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
    documents, named = read_documents(files_or_texts, field), checked_names(scripts)
    check_size(tokenizer, vocab_size)
    transformer, prompts = model, []
    if isinstance(model, TextEmbedding):
        transformer, prompts = None, list(model.pooling.prompts.values())
        if tokenizer.get_vocab() != model.tokenizer.get_vocab():
            raise ValueError("the tokenizer and the model do not match; pass model.tokenizer")
    elif model is not None:
        check_model(model, tokenizer)
    if output is not None:
        check_output_folder(Path(output))
    engine, origin, console = engine_of(tokenizer), origin_of(model, tokenizer), console_for(show_progress)
    required = required_ids(transformer, tokenizer, prompts + origin.prompts) | origin.named_ids
    # A setting may name a spare row, which then stays a row without a token.
    spare = sorted(id_ for id_ in required if engine.id_to_token(id_) is None)

    with stage(console, "Counting the corpus's tokens"):
        usage = count_usage(engine, map(origin.as_read, documents))
    writing = Writing(usage.characters, named)
    chooser = Chooser(engine, required, writing)
    if vocab_size is not None and vocab_size < (least := chooser.least(usage)):
        raise ValueError(
            f"a vocabulary of {vocab_size:,} tokens is too small: {least:,} must stay (special and added "
            "tokens, those that the model's settings name, and the bytes or the corpus's characters). "
            f"With {chooser.needed(usage):,} the corpus is tokenized as before"
        )

    def id_map_for(usage: Usage) -> IdMap:
        return IdMap(chooser.choose(usage, vocab_size) + spare)

    trial = None
    if usage.aside:
        with stage(console, "Measuring the loss on text set aside"):
            trial = try_out(
                model, tokenizer, id_map_for(usage.without_aside(engine)), list(usage.aside), origin
            )

    with stage(console, "Trimming"), undone_on_error(model, tokenizer):
        id_map, before = id_map_for(usage), _size(model, tokenizer)
        if transformer is not None:
            apply_checked(transformer, id_map, tokenizer)
            remember_origin(transformer, origin.renumbered(id_map.new_ids))
            if isinstance(table := input_table(transformer), TokenEmbedding):
                table.tokenizer = tokenizer
        take_vocabulary(tokenizer, with_engine(tokenizer, renumbered(engine, id_map.new_ids)))
        if isinstance(model, TextEmbedding):
            model.__dict__ = vars(model.select(id_map.kept, tokenizer)) | {
                "place": getattr(model, "place", None)
            }
        tokenizer.model_vocab_size = id_map.size if spare else None
        report = TrimReport(
            before=before,
            after=_size(model, tokenizer),
            tokens_needed=chooser.needed(usage),
            scripts=writing.scripts,
            dropped_scripts=dropped_scripts(chooser.texts, id_map.new_ids, writing, engine_of(tokenizer)),
            set_aside=trial,
            writes_text=isinstance(model, PreTrainedModel)
            and model.can_generate()
            and not origin.sentence_files,
            id_map=id_map.new_ids,
        )
        if output is not None:
            save(Path(output), model, tokenizer, report)
    return report


def check_size(tokenizer: Tokenizer, size: int | None) -> None:
    tokens = len(engine_of(tokenizer))
    if size is not None and not isinstance(size, Integral):
        raise TypeError(f"vocab_size must be a whole number, not {size!r}")
    if size is not None and size > tokens:
        raise ValueError(
            f"a vocabulary of {size:,} tokens is larger than the present one, of {tokens:,}; "
            "to add tokens, use extend"
        )


def _size(model: PreTrainedModel | TextEmbedding | None, tokenizer: Tokenizer) -> Size:
    return Size(len(tokenizer)) if model is None else Size(len(tokenizer), *weights_of(model))
