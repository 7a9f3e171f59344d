"""`hf-ext export`: write a model and its tokenizer as one GGUF file."""

from pathlib import Path
from typing import Annotated

import typer

from hf_ext.cli.corpora import Field, SkipBadRows, corpus
from hf_ext.cli.terminal import AsJson, Revision, write, write_json


def export(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A Hub name or a folder.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The GGUF file to write.")],
    dtype: Annotated[
        str | None,
        typer.Option(
            metavar="f16|bf16|q8_0",
            help="For other types, run llama-quantize on the file. [default: bf16 for bfloat16, else f16]",
        ),
    ] = None,
    eval_: Annotated[
        list[Path] | None,
        typer.Option("--eval", metavar="FILE", help="Text on which to compare llama.cpp's ids; repeatable."),
    ] = None,
    field: Field = None,
    skip_bad_rows: SkipBadRows = False,
    revision: Revision = None,
    as_json: AsJson = False,
) -> None:
    """Write a model and its tokenizer as one GGUF file, for llama.cpp and Ollama."""
    if skip_bad_rows and not eval_:
        raise ValueError("--skip-bad-rows goes with --eval")
    from hf_ext.export.writing import export_gguf

    report = export_gguf(
        model,
        output,
        dtype=dtype,
        eval=corpus(eval_, skip_bad_rows) if eval_ else None,
        field=field,
        **({"revision": revision} if revision else {}),
    )
    if as_json:
        write_json(report.to_dict())
    else:
        write(f"{report}\n")
