"""The file that lets an unfinished run go on: safetensors, with the run's identity and position."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from hf_ext.refit.recipe.learner import Learner
from hf_ext.storage.staging import publish, staged

# Not *.safetensors, which some servers would load as a shard of the model.
STATE_FILE = "extend.state"


@dataclass(frozen=True)
class Effort:
    """Training done so far."""

    steps: int = 0
    seconds: float = 0.0


class Checkpoints:
    """The state of one run, kept in its output folder. Without a folder nothing is kept."""

    def __init__(self, folder: Path | None, fingerprint: str, resume: bool) -> None:
        self.path = None if folder is None else folder / STATE_FILE
        self.fingerprint = fingerprint
        self._resumed = self._read(self.path) if self.path and resume else None

    def restore(self, learner: Learner) -> Effort:
        """Bring the learner to where the resumed run stopped, and return what that run had spent."""
        if self._resumed is None:
            return Effort()
        (effort, tensors), self._resumed = self._resumed, None
        learner.restore(tensors)
        return effort

    def write(self, learner: Learner, effort: Effort) -> None:
        """Replace the file in one move, so that a kill leaves the earlier one whole."""
        if self.path is None:
            return
        fields = {"fingerprint": self.fingerprint, "steps": str(effort.steps), "seconds": str(effort.seconds)}
        with staged(self.path.parent) as stage:
            try:
                save_file(learner.state(), stage / STATE_FILE, fields)
            except SafetensorError as error:
                raise OSError(f"cannot write {self.path}: {error}") from None
            publish(stage, STATE_FILE)

    def remove(self) -> None:
        if self.path is not None:
            self.path.unlink(missing_ok=True)

    def _read(self, path: Path) -> tuple[Effort, dict[str, torch.Tensor]]:
        try:
            with safe_open(path, framework="pt") as file:
                fields, names = file.metadata() or {}, file.keys()
                tensors = {name: file.get_tensor(name).clone() for name in names}
            fingerprint, effort = (
                fields["fingerprint"],
                Effort(int(fields["steps"]), float(fields["seconds"])),
            )
        except (SafetensorError, KeyError, ValueError) as error:
            raise ValueError(f"{path} is damaged ({error}); start again in a new folder") from None
        if fingerprint != self.fingerprint:
            raise ValueError(
                f"{path} is from another run; resume with the same source model, corpus, "
                "--new-tokens, --keep, --keep-tied and --train-body"
            )
        return effort, tensors
