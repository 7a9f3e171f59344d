"""Progress on standard error: a bar on a terminal, and a line a minute in a log."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

_LOG_SECONDS = 60


def console_for(show_progress: bool) -> Console:
    return Console(stderr=True, quiet=not show_progress, highlight=False, markup=False)


@contextmanager
def stage(console: Console, doing: str) -> Iterator[Callable[[float, str], None]]:
    """Shows one stage of a job. The block may call what it gets with the share done, and a remark."""
    if not console.is_terminal:
        console.print(doing)
    columns = (
        TextColumn(doing),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}"),
    )
    with Progress(*columns, console=console, refresh_per_second=2, disable=not console.is_terminal) as bar:
        task, logged = bar.add_task("", total=None), monotonic()

        def advance(share: float, remark: str) -> None:
            nonlocal logged
            bar.update(task, total=1, completed=share, description=remark)
            if not console.is_terminal and monotonic() - logged >= _LOG_SECONDS:
                console.print(f"{doing}: {share:.0%} {remark}".rstrip())
                logged = monotonic()

        yield advance
        if bar.tasks[0].total is None:
            bar.update(task, total=1, completed=1)
