"""`hf-ext similar`: the nearest tokens in a model's table."""

from typing import Annotated

import typer

from hf_ext.cli.showing import ModelWithTable, show
from hf_ext.cli.terminal import AsJson, Revision


def similar(
    model: ModelWithTable,
    word: Annotated[str, typer.Argument(metavar="WORD", help='A space before it matters: " Monday".')],
    count: Annotated[int, typer.Option("--count", "-n", min=1, help="How many tokens to list.")] = 10,
    as_json: AsJson = False,
    revision: Revision = None,
) -> None:
    """List the tokens nearest to a word, by cosine. Of the weights, it reads only the input table."""
    from hf_ext.reports.table.similar import similar

    show(similar(model, word, count, revision=revision), as_json)
