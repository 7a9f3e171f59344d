"""The file that lets an unfinished run go on: safetensors, with the run's identity and position.

The states of every release are read. They name what was learned alike, and differ in the optimizers' moments.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from hf_ext.storage.staging import publish, staged

# Not *.safetensors, which some servers would load as a shard of the model.
STATE_FILE = "extend.state"
Tensors = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Effort:
    """Training done so far."""

    steps: int = 0
    seconds: float = 0.0


@dataclass(frozen=True)
class Checkpoint:
    fingerprint: str  # of the model, the corpus and the options
    effort: Effort
    tensors: Tensors

    def write(self, folder: Path) -> None:
        """Replace the file in one move, so that a kill leaves the earlier one whole."""
        fields = {
            "fingerprint": self.fingerprint,
            "steps": str(self.effort.steps),
            "seconds": str(self.effort.seconds),
        }
        tensors = {name: value.detach().contiguous() for name, value in self.tensors.items()}
        with staged(folder) as stage:
            try:
                save_file(tensors, stage / STATE_FILE, fields)
            except SafetensorError as error:
                raise OSError(f"cannot write {folder / STATE_FILE}: {error}") from None
            publish(stage, STATE_FILE)


def read_checkpoint(folder: Path) -> Checkpoint:
    try:
        with safe_open(folder / STATE_FILE, framework="pt") as file:
            fields, names = file.metadata() or {}, file.keys()
            tensors = {name: file.get_tensor(name).clone() for name in names}
        return Checkpoint(
            fields["fingerprint"], Effort(int(fields["steps"]), float(fields["seconds"])), tensors
        )
    except (SafetensorError, KeyError, ValueError) as error:
        raise ValueError(f"{folder / STATE_FILE} is damaged ({error}); start again in a new folder") from None


@torch.no_grad()
def fill(tensors: Tensors, state: Tensors) -> None:
    """Copy in those that the state has. Momentum over another release's features starts afresh."""
    for name in tensors.keys() & state.keys():
        if not name.endswith(".shared_momentum") or tensors[name].shape == state[name].shape:
            tensors[name].copy_(state[name])


def moments(optimizer: torch.optim.Optimizer, weights: Mapping[str, torch.Tensor]) -> Tensors:
    """A torch optimizer's state, by the names of its weights."""
    return {
        f"adam.{name}.{part}": kept
        for name, value in weights.items()
        for part, kept in optimizer.state.get(value, {}).items()
    }


def load_moments(
    optimizer: torch.optim.Optimizer, weights: Mapping[str, torch.Tensor], state: Tensors
) -> None:
    places = {f"adam.{name}": at for at, name in enumerate(weights)}
    found: dict[int, Tensors] = {}
    for key, kept in state.items():
        name, _, part = key.rpartition(".")
        if name in places:
            found.setdefault(places[name], {})[part] = kept
    optimizer.load_state_dict(optimizer.state_dict() | {"state": found})
