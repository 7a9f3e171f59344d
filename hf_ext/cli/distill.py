"""`hf-ext distill`: a sentence-transformers model to a static one, fitted to a corpus."""

from pathlib import Path
from typing import Annotated

import typer

from hf_ext.cli.corpora import Field, Files, SkipBadRows, corpus
from hf_ext.cli.push import Private, Push, checked_repo, deliver
from hf_ext.cli.showing import ModelWithTable
from hf_ext.cli.terminal import AsJson, Revision, keep_bars_out_of_logs


def distill(
    model: ModelWithTable,
    files: Files,
    output: Annotated[Path, typer.Option("--output", "-o", help="A new folder for the static model.")],
    minutes: Annotated[float, typer.Option(help="The most that the whole job takes.")] = 5,
    dim: Annotated[
        int | None, typer.Option(min=1, help="The size of a vector. [default: 256, or the teacher's if less]")
    ] = None,
    trim: Annotated[
        bool, typer.Option("--trim", help="Keep only the tokens of the corpus's scripts.")
    ] = False,
    query_prompt: Annotated[
        str | None, typer.Option(help="What the teacher reads before a query. [default: its own]")
    ] = None,
    document_prompt: Annotated[
        str | None, typer.Option(help="What the teacher reads before a document. [default: its own]")
    ] = None,
    field: Field = None,
    skip_bad_rows: SkipBadRows = False,
    revision: Revision = None,
    push: Push = None,
    private: Private = False,
    as_json: AsJson = False,
) -> None:
    """Turn a sentence-transformers model into a static one that is fitted to your documents."""
    from hf_ext.storage.downloading import find
    from hf_ext.storage.staging import check_output_folder

    check_output_folder(output)
    repo = checked_repo(push, private)
    from hf_ext.vectors import distill as pipeline

    keep_bars_out_of_logs()
    static, report = pipeline.distill(
        find(model, **({"revision": revision} if revision else {})),
        corpus(files, skip_bad_rows),
        output,
        minutes=minutes,
        dim=dim,
        trim=trim,
        query_prompt=query_prompt,
        document_prompt=document_prompt,
        field=field,
    )
    deliver(static, static.tokenizer, report, output, repo, private, as_json)
