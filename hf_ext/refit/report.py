"""What the report of every job that makes a model has: figures before and after, notes, and a card's text."""

from __future__ import annotations

import json
import textwrap
from abc import ABC, abstractmethod
from dataclasses import asdict
from typing import Any, ClassVar, NamedTuple

from torch import nn
from transformers import PreTrainedModel

from hf_ext.adapters.transformers import tied_weights
from hf_ext.reports.terminal import PLAIN_WIDTH


class Figure(NamedTuple):
    """One without an `after` is not shown."""

    name: str
    before: float | None
    after: float | None
    style: str = ".3f"


class Report(ABC):
    """A subclass is a frozen dataclass."""

    tag: ClassVar[str]  # for the card's header

    @property
    @abstractmethod
    def title(self) -> str:
        """Follows the source's name on the card: "trimmed to 8,000 tokens"."""

    @property
    @abstractmethod
    def method(self) -> str:
        """For the card: how the model was made and measured."""

    @property
    @abstractmethod
    def summary(self) -> str:
        """Opens the printed report."""

    @property
    @abstractmethod
    def figures(self) -> list[Figure]: ...

    @property
    @abstractmethod
    def notes(self) -> list[str]:
        """What a reader must not miss, each as a sentence or two."""

    @property
    def details(self) -> list[str]:
        """Blocks of lines that are printed under the figures."""
        return []

    @property
    def files(self) -> dict[str, bytes]:
        """What else to save with the model."""
        return {}

    @property
    def table(self) -> list[tuple[str, str, str, str]]:
        """Each figure's name, its values before and after, and the change."""
        return [
            (name, "" if old is None else format(old, style), format(new, style), _change(old, new))
            for name, old, new, style in self.figures
            if new is not None
        ]

    def to_dict(self) -> dict[str, Any]:
        """The fields and the `notes`, ready for JSON."""
        return json.loads(json.dumps(asdict(self) | {"notes": self.notes}))  # type: ignore[call-overload]

    def __str__(self) -> str:
        rows = [("", "before", "after", "change"), *self.table]
        width = max(len(row[0]) for row in rows)
        table = "\n".join(
            f"{name:<{width}}{old:>14}{new:>14}{change:>10}".rstrip() for name, old, new, change in rows
        )
        return "\n\n".join([wrapped(self.summary), table, *self.details, *map(wrapped, self.notes)])


def _change(old: float | None, new: float) -> str:
    if not old:
        return ""
    return f"{new / old:,.0f}×" if new >= 10 * old else f"{new / old - 1:+.1%}"


def wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, PLAIN_WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )


def weights_of(model: nn.Module) -> tuple[int, float]:
    """The number of parameters, and their megabytes."""
    # Offloading leaves tied weights as two Parameters, so their names tell too.
    tied = tied_weights(model) if isinstance(model, PreTrainedModel) else ()
    weights = [value for name, value in model.named_parameters() if not (value.is_meta and name in tied)]
    return sum(value.numel() for value in weights), sum(value.nbytes for value in weights) / 1e6
