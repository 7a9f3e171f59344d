"""The training loop: its budget, its progress bar, Ctrl-C, and checkpoints."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import monotonic

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    SpinnerColumn,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

from hf_ext.refit.recipe.learner import Learner
from hf_ext.refit.train.checkpoints import Checkpoints, Effort

_CHECKPOINT_SECONDS = 300
_LONG_RUN_STEPS, _STEPS_A_MINUTE_ON_A_CPU = 600, 40


@dataclass(frozen=True)
class Budget:
    """Training asked for: `steps` if given, else `minutes` of wall time."""

    minutes: float
    steps: int | None

    def is_long(self, on_cpu: bool) -> bool:
        if self.steps is not None:
            return self.steps >= _LONG_RUN_STEPS
        return self.minutes * _STEPS_A_MINUTE_ON_A_CPU >= _LONG_RUN_STEPS if on_cpu else self.minutes > 0

    def share(self, effort: Effort) -> float:
        """How much of the budget this effort has used, from 0 to 1."""
        used, total = (
            (effort.seconds, 60 * self.minutes) if self.steps is None else (effort.steps, self.steps)
        )
        return used / total if used < total else 1.0


def train(learner: Learner, budget: Budget, checkpoints: Checkpoints, console: Console) -> Effort:
    """Step until the budget is spent or Ctrl-C is pressed. Either way the rows are left fit for use."""
    effort = checkpoints.restore(learner)
    columns = TextColumn("Training"), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with (
        _deferred_interrupt() as interrupted,
        Progress(*columns, TextColumn("{task.description}"), console=console, refresh_per_second=1) as bar,
    ):
        task = bar.add_task("", total=1, completed=0, visible=budget.share(effort) < 1)
        began, saved = monotonic() - effort.seconds, effort.seconds
        while budget.share(effort) < 1 and not interrupted.is_set():
            if effort.seconds - saved > _CHECKPOINT_SECONDS:
                checkpoints.write(learner, effort)
                saved = effort.seconds
            learner.step(budget.share(effort))
            effort = Effort(effort.steps + 1, monotonic() - began)
            bar.update(
                task, completed=budget.share(effort), description=f"{learner.windows.tokens_seen:,} tokens"
            )
        # Also at the end, so that a full disk or a kill while the model is saved loses no training.
        if effort.steps or interrupted.is_set():
            checkpoints.write(learner, effort)
        if learner.unfinished and not interrupted.is_set():
            bar.reset(task, visible=True, description="fitting the head")
            for done in learner.finish():
                bar.update(task, completed=done)
                if interrupted.is_set():
                    break
            else:
                bar.update(task, completed=1, description=f"{learner.windows.tokens_seen:,} tokens")
        if not learner.calibrated:
            bar.update(task, visible=True, description="calibrating the head")
            learner.calibrate()
    return effort


@contextmanager
def stage(console: Console, doing: str) -> Iterator[None]:
    """On a terminal, a spinner and the time so far. In a log, one line as it starts."""
    if not console.is_terminal:
        console.print(doing)
    columns = SpinnerColumn(finished_text=" "), TextColumn(doing), TimeElapsedColumn()
    with Progress(*columns, console=console, refresh_per_second=2, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=1)
        yield
        bar.advance(task)


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Turn the first Ctrl-C into an event, so that no step is cut in half. A second one acts as usual."""
    event = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield event
        return
    usual = signal.getsignal(signal.SIGINT)

    def note(*_: object) -> None:
        event.set()
        signal.signal(signal.SIGINT, usual)

    signal.signal(signal.SIGINT, note)
    try:
        yield event
    finally:
        signal.signal(signal.SIGINT, usual)
