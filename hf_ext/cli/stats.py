"""`hf-ext stats`: tokenizers side by side on some texts."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from hf_ext.cli.corpora import FILES_HELP, Field, SkipBadRows, corpus
from hf_ext.cli.showing import Html, check_output_file, progress, show
from hf_ext.cli.terminal import AsJson, Revision


class ManyTexts(TyperCommand):
    """Reads `--text a b` as `--text a --text b`. The parser has no option that takes any number of values."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spread: list[str] = []
        in_texts = False
        for argument in args:
            if argument.startswith("-") and argument != "-":
                in_texts = argument.partition("=")[0] == "--text"
            elif in_texts and spread[-1] != "--text":
                spread.append("--text")
            spread.append(argument)
        return super().parse_args(ctx, spread)


def stats(
    models: Annotated[
        list[str], typer.Argument(metavar="MODEL...", help="Hub names, folders or tokenizer.json files.")
    ],
    text: Annotated[list[Path], typer.Option(metavar="FILE...", help=FILES_HELP)],
    unit: Annotated[
        Literal["paragraph", "line", "file"], typer.Option(help="What one document of a text file is.")
    ] = "paragraph",
    field: Field = None,
    skip_bad_rows: SkipBadRows = False,
    revision: Revision = None,
    html: Html = None,
    as_json: AsJson = False,
) -> None:
    """Compare tokenizers on your texts: how compact they are, what they lose, and how long documents get."""
    from hf_ext.corpus.finding import label_of
    from hf_ext.reports.stats.work import stats

    check_output_file(html, text)
    corpora = {label_of(name): corpus([name], skip_bad_rows) for name in text}
    with progress("Measuring") as advance:
        report = stats(models, corpora, field=field, unit=unit, revision=revision, on_read=advance)
    show(report, as_json, html)
