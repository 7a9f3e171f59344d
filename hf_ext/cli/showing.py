"""What the inspecting commands share: a report as text, JSON or a page."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hf_ext.cli.terminal import tell, write, write_json

if TYPE_CHECKING:
    from hf_ext.reports.report import Report

_PAGE_HEAD = 1 << 16  # bytes, within which each of our pages has its style

ModelWithTable = Annotated[str, typer.Argument(metavar="MODEL", help="A Hub name or a folder.")]
Html = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a page too, which works offline.")]


def check_output_file(file: Path | None, inputs: Iterable[Path] = ()) -> None:
    """Refuses, before the work starts, a page that could not be written, or would replace other work."""
    if file is None:
        return
    if file.is_dir():
        raise IsADirectoryError(f"{file}: the output must be a file, and this is a folder")
    if not file.parent.is_dir():
        raise FileNotFoundError(f"{file}: there is no folder {file.parent}")
    if not os.access(file if file.exists() else file.parent, os.W_OK):
        raise PermissionError(f"{file}: cannot write there")
    if not file.is_file():
        return
    if any(given.exists() and given.samefile(file) for given in inputs):
        raise FileExistsError(f"{file}: the output is also an input; choose another name")
    with file.open("rb") as held:
        start = held.read(_PAGE_HEAD)
    if start and not (start.startswith(b"<!doctype html>") and b"body > .hf-ext" in start):
        raise FileExistsError(
            f"{file}: the file is not a page of hf-ext's; choose another name, or delete it"
        )


@contextmanager
def progress(doing: str) -> Iterator[Callable[[float, float | None], None]]:
    """A bar on stderr, if that is a terminal. Call what it yields with the work done and its total."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(
        console=console, redirect_stdout=False, transient=True, disable=not console.is_terminal
    ) as bars:
        bar = bars.add_task(doing, total=None)
        yield lambda done, total: bars.update(bar, completed=done, total=total)


def show(report: "Report", as_json: bool, html: Path | None = None) -> None:
    from rich.console import Console

    if html:
        report.save_html(html)
    if as_json:
        write_json(report.to_dict())
    elif (console := Console()).is_terminal:
        console.print(report)
    else:
        write(f"{report}\n")
    if html:
        tell(f"Wrote {html}")
