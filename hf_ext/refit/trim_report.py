"""The before-and-after report of a trim, as data and in plain words."""

from __future__ import annotations

import shlex
import textwrap
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from hf_ext.refit.choose.scripts import LEAST_SHARE
from hf_ext.reports.terminal import PLAIN_WIDTH
from hf_ext.reports.wording import visible

_SHOWN_SCRIPTS = 5
_SHOWN_TOKENS = 8
# Beyond these, a loss is worth a warning.
_LEAST_MEAN_COSINE, _MOST_GAIN_IN_BITS, _MOST_GAIN_IN_UNKNOWN = 0.98, 0.02, 0.001


@dataclass(frozen=True)
class Size:
    """A bare tokenizer has only `tokens`."""

    tokens: int
    parameters: int | None = None
    megabytes: float | None = None


@dataclass(frozen=True)
class Costs:
    """Of the text set aside. Only a causal model has `bits_per_byte`."""

    tokens_per_byte: float
    unknown_share: float
    bits_per_byte: float | None


@dataclass(frozen=True)
class Trial:
    """Lines of the corpus, under a vocabulary chosen without them. Only an encoder has cosines."""

    lines: int
    cut_as_before: float
    before: Costs
    after: Costs
    mean_cosine: float | None
    lowest_cosine: float | None


@dataclass(frozen=True)
class DroppedScript:
    """`example` was one of its tokens, and now `becomes` these."""

    name: str
    tokens_dropped: int
    tokens_kept: int
    share_of_corpus: float
    example: str
    becomes: list[str]

    @property
    def shown(self) -> str:
        tokens = " ".join(self.becomes[:_SHOWN_TOKENS]) + " …" * (len(self.becomes) > _SHOWN_TOKENS)
        return f"{visible(self.example)} → {tokens or 'nothing'}"


@dataclass(frozen=True)
class TrimReport:
    """What `trim` did. Print it, or read its fields: `report.after.parameters`, `report.id_map[old_id]`."""

    before: Size
    after: Size
    tokens_needed: int  # the smallest size at which the whole corpus keeps its cut
    scripts: list[str]
    dropped_scripts: list[DroppedScript]
    set_aside: Trial | None
    writes_text: bool
    id_map: dict[int, int] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """The `notes` and the fields but for `id_map`, ready for JSON."""
        fields = asdict(replace(self, id_map={}))
        del fields["id_map"]
        return fields | {"notes": self.notes}

    @property
    def notes(self) -> list[str]:
        """What a reader must not miss, each as a sentence or two."""
        notes = []
        if self.after.tokens < self.tokens_needed:
            notes.append(
                f"The corpus needs {self.tokens_needed:,} tokens, so its rarer words are now cut otherwise."
            )
        if self.set_aside is None:
            notes.append("The corpus has too few different lines to set any aside, so no loss was measured.")
        elif _lost_much(self.set_aside):
            notes.append("The text set aside fares clearly worse. A larger vocabulary or corpus would help.")
        elif self.set_aside.cut_as_before < 1:
            notes.append("The lines measured come from the corpus. Text of another kind will change more.")
        if rare := [script.name for script in self.dropped_scripts if script.share_of_corpus]:
            notes.append(
                f"Too rare in the corpus to stay whole, at under {LEAST_SHARE:.1%} of its letters: "
                f"{', '.join(rare)}. To keep such a script, pass --script {shlex.quote(rare[0])}."
            )
        if self.writes_text:
            notes.append(
                "The model writes only with the tokens kept, so the corpus must cover its answers too."
            )
        return notes

    @property
    def figures(self) -> list[tuple[str, str, str]]:
        """The rows of the table: a name, the value before, and the value after."""
        before, after = self.before, self.after
        rows: list[tuple[str, float | None, float | None, str]] = [
            ("Tokens", before.tokens, after.tokens, ","),
            ("Parameters", before.parameters, after.parameters, ","),
            ("Megabytes of weights", before.megabytes, after.megabytes, ",.1f"),
        ]
        if trial := self.set_aside:
            rows += [
                (f"Lines cut as before, of {trial.lines}", None, trial.cut_as_before, ".1%"),
                ("Tokens per byte", trial.before.tokens_per_byte, trial.after.tokens_per_byte, ".3f"),
                ("Unknown tokens", trial.before.unknown_share, trial.after.unknown_share, ".2%"),
                ("Bits per byte", trial.before.bits_per_byte, trial.after.bits_per_byte, ".3f"),
                ("Cosine to the old vector, mean", None, trial.mean_cosine, ".4f"),
                ("Cosine to the old vector, lowest", None, trial.lowest_cosine, ".4f"),
            ]
        return [
            (name, "" if old is None else format(old, style), format(new, style))
            for name, old, new, style in rows
            if new is not None
        ]

    def __str__(self) -> str:
        table = [
            f"{name:<34}{old:>14}{new:>14}" for name, old, new in [("", "before", "after"), *self.figures]
        ]
        parts = [_wrapped(f"Scripts kept: {', '.join(self.scripts) or 'none'}"), "\n".join(table)]
        if dropped := self.dropped_scripts:
            lines = ["Scripts dropped, and what their text turns into:"]
            lines += [
                f"  {script.name:<14}{script.tokens_dropped:>8,} tokens   {script.shown}"
                for script in dropped[:_SHOWN_SCRIPTS]
            ]
            if others := [script.name for script in dropped[_SHOWN_SCRIPTS:]]:
                lines.append(_wrapped(f"Also {', '.join(others)}", "  "))
            parts.append("\n".join(lines))
        return "\n\n".join([*parts, *map(_wrapped, self.notes)])


def _lost_much(trial: Trial) -> bool:
    before, after = trial.before, trial.after
    return (
        (trial.mean_cosine is not None and trial.mean_cosine < _LEAST_MEAN_COSINE)
        or (after.bits_per_byte or 0) > (before.bits_per_byte or 0) * (1 + _MOST_GAIN_IN_BITS)
        or after.unknown_share > before.unknown_share + _MOST_GAIN_IN_UNKNOWN
    )


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, PLAIN_WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )
