"""The training loop: its budget, its progress bar, Ctrl-C, and checkpoints."""

from __future__ import annotations

import signal
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from time import monotonic

import torch
from rich.console import Console

from hf_ext.refit.progress import stage
from hf_ext.refit.train.checkpoints import Checkpoint, Effort, Tensors

_CHECKPOINT_SECONDS = 300
_LONG_RUN_STEPS, _STEPS_A_MINUTE_ON_A_CPU = 600, 40
CPU_BATCH, LARGEST_BATCH = 4, 32


class Learner(ABC):
    """What the loop needs of a recipe."""

    batch_size: int = CPU_BATCH

    @property
    @abstractmethod
    def tokens_seen(self) -> int: ...

    @abstractmethod
    def step(self, progress: float) -> None:
        """`progress` is the share of the budget that is spent."""

    @abstractmethod
    def drop_gradients(self) -> None:
        """Forget a step that failed."""

    @abstractmethod
    def state(self) -> Tensors:
        """All that `restore` needs for the run to go on as if it had never stopped."""

    @abstractmethod
    def restore(self, state: Tensors) -> None: ...

    def finish(self) -> Iterator[float]:
        """Work that follows the last step. It yields the share done, and changes no weight until its end."""
        yield from ()

    def settle(self) -> None:  # noqa: B027
        """Leave the model fit for use, however the run ended."""


@dataclass(frozen=True)
class Budget:
    """Training asked for: `steps` if given, else `minutes` of wall time. A `batch_size` is never lowered."""

    minutes: float
    steps: int | None
    batch_size: int | None = None

    def rounds(self, on_cpu: bool) -> int:
        """Of writing replay data. A long run would learn a single round by heart."""
        steps = self.minutes * (_STEPS_A_MINUTE_ON_A_CPU if on_cpu else _LONG_RUN_STEPS)
        return 4 if (steps if self.steps is None else self.steps) >= _LONG_RUN_STEPS else 1

    def share(self, effort: Effort) -> float:
        """How much of the budget this effort has used, from 0 to 1."""
        used, total = (
            (effort.seconds, 60 * self.minutes) if self.steps is None else (effort.steps, self.steps)
        )
        return used / total if used < total else 1.0


@dataclass(frozen=True)
class Run:
    """Its checkpoints go into `folder`, if there is one."""

    budget: Budget
    console: Console
    folder: Path | None
    fingerprint: str
    resumed: Checkpoint | None

    def train(self, learner: Learner, on_cpu: bool) -> tuple[Effort, bool]:
        """Step until the budget is spent or Ctrl-C is pressed. Also returns whether it was cut short."""
        learner.batch_size = self.budget.batch_size or (CPU_BATCH if on_cpu else LARGEST_BATCH)
        effort, unfinished = self._resume(learner, self.resumed) if self.resumed else (Effort(), False)
        with _deferred_interrupt() as interrupted:
            if self.budget.share(effort) < 1:
                effort, unfinished = self._steps(learner, effort, interrupted), True
            # Also at the end, so that a full disk or a kill while the model is saved loses no training.
            if effort.steps or interrupted.is_set():
                self._save(learner, effort, unfinished)
            if unfinished and not interrupted.is_set():
                with stage(self.console, "Finishing") as advance:
                    for done in learner.finish():
                        advance(done, "")
                        if interrupted.is_set():
                            break
                    else:
                        unfinished = False
                        advance(1, "")
            learner.settle()
        return effort, unfinished

    def _steps(self, learner: Learner, effort: Effort, interrupted: threading.Event) -> Effort:
        with stage(self.console, "Training") as advance:
            began, saved = monotonic() - effort.seconds, effort.seconds
            while self.budget.share(effort) < 1 and not interrupted.is_set():
                if effort.seconds - saved > _CHECKPOINT_SECONDS:
                    self._save(learner, effort, True)
                    saved = effort.seconds
                self._step(learner, self.budget.share(effort))
                effort = Effort(effort.steps + 1, monotonic() - began)
                advance(self.budget.share(effort), f"{learner.tokens_seen:,} tokens")
        return effort

    def _step(self, learner: Learner, progress: float) -> None:
        """The default batch is halved until the step fits the device's memory."""
        while True:
            try:
                return learner.step(progress)
            except RuntimeError as error:  # on Apple's GPUs it has no class of its own
                is_memory = isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)
                if not is_memory or self.budget.batch_size or learner.batch_size == 1:
                    raise
            learner.batch_size //= 2
            learner.drop_gradients()

    def _save(self, learner: Learner, effort: Effort, unfinished: bool) -> None:
        if self.folder is not None:
            counts = {
                "tokens_seen": learner.tokens_seen,
                "unfinished": unfinished,
                "batch_size": learner.batch_size,
            }
            state = {name: torch.tensor(value) for name, value in counts.items()}
            state |= learner.state() | {"random": torch.get_rng_state()}
            Checkpoint(self.fingerprint, effort, state).write(self.folder)

    def _resume(self, learner: Learner, checkpoint: Checkpoint) -> tuple[Effort, bool]:
        state = checkpoint.tensors
        if not self.budget.batch_size:
            learner.batch_size = min(learner.batch_size, int(state.get("batch_size", learner.batch_size)))
        learner.restore(state)
        torch.set_rng_state(state.get("random", torch.get_rng_state()))
        return checkpoint.effort, bool(state.get("unfinished", False))


def decay(progress: float) -> float:
    """The learning rate's schedule: level for half of a stage, and then down to 0."""
    return min(2 * (1 - progress), 1)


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
