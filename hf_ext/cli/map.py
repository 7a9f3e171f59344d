"""`hf-ext map`: a model's embedding matrix as a page to explore."""

from pathlib import Path
from typing import Annotated

import typer

from hf_ext.cli.showing import ModelWithTable, check_output_file, progress, show
from hf_ext.cli.terminal import AsJson, Revision


def map_(
    model: ModelWithTable,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The page to write.")],
    max_tokens: Annotated[
        int | None, typer.Option(help="Draw the first ids of a larger vocabulary. [default: 65536]")
    ] = None,
    as_json: AsJson = False,
    revision: Revision = None,
) -> None:
    """Draw a 2-D map of the embedding matrix, as a page to zoom and search. Needs the extra "map"."""
    from hf_ext.reports.table.map import DEFAULT_TOKENS, token_map

    check_output_file(output)
    with progress("Mapping") as advance:
        limit = DEFAULT_TOKENS if max_tokens is None else max_tokens
        report = token_map(model, limit, on_progress=lambda share: advance(share, 1), revision=revision)
    show(report, as_json, output)
