"""`hf-ext similar`: the nearest tokens in a model's embedding matrix."""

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
    """List a word's nearest neighbours in the model's embedding matrix, by cosine similarity."""
    from hf_ext.reports.table.similar import similar

    show(similar(model, word, count, revision=revision), as_json)
