"""The arguments of every command that reads a corpus."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from hf_ext.corpus.documents import Source

FILES_HELP = "Text, JSON Lines, CSV, Parquet or Arrow: files, folders or hf:// paths; - is standard input."

Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help=FILES_HELP)]
Field = Annotated[
    str | None,
    typer.Option(
        help="The field or column of a row, such as body or page.text. [default: text, or messages]"
    ),
]
SkipBadRows = Annotated[
    bool, typer.Option("--skip-bad-rows", help="Skip null and broken rows, and say how many there were.")
]


def corpus(files: Sequence[Path], skip_bad_rows: bool) -> "Source":
    from hf_ext.corpus import documents

    return documents.skip_bad_rows(files) if skip_bad_rows else files
