"""`hf-ext check`: faults in a tokenizer and its model."""

from typing import Annotated

import typer

from hf_ext.cli.showing import show
from hf_ext.cli.terminal import AsJson, Model, Revision

FOUND_ERRORS = 1
FOUND_WARNINGS = 3  # 2 is a wrong command line


def check(
    model: Model,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too, with status 3.")] = False,
    skip: Annotated[
        list[str] | None, typer.Option(metavar="CHECK", help="Leave out a check, by name; repeatable.")
    ] = None,
    as_json: AsJson = False,
    revision: Revision = None,
) -> None:
    """Find faults that spoil training or serving. The exit status is 1 for errors, 0 for warnings."""
    from hf_ext.reports.check.work import check

    report = check(model, skip or (), revision=revision)
    show(report, as_json)
    if report.errors or (strict and report.warnings):
        raise typer.Exit(FOUND_ERRORS if report.errors else FOUND_WARNINGS)
