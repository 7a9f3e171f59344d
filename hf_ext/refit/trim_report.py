"""The before-and-after report of a trim, as data and in plain words."""

from __future__ import annotations

import json
import shlex
from dataclasses import dataclass, field, replace
from typing import Any

from hf_ext.refit.report import Figure, Report, wrapped
from hf_ext.reports.wording import visible
from hf_ext.storage.origin import ID_MAP_FILE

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
class TrimReport(Report):
    """What `trim` did. Print it, or read its fields: `report.after.parameters`, `report.id_map[old_id]`."""

    tag = "vocabulary-trimming"

    before: Size
    after: Size
    tokens_needed: int  # the smallest size at which the whole corpus is tokenized as before
    scripts: list[str]
    dropped_scripts: list[DroppedScript]
    set_aside: Trial | None
    writes_text: bool
    id_map: dict[int, int] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """The `notes` and the fields but for `id_map`, ready for JSON."""
        fields = Report.to_dict(replace(self, id_map={}))
        del fields["id_map"]
        return fields

    @property
    def files(self) -> dict[str, bytes]:
        return {ID_MAP_FILE: json.dumps(self.id_map).encode()}

    @property
    def title(self) -> str:
        return f"trimmed to {self.after.tokens:,} tokens"

    @property
    def summary(self) -> str:
        return f"Scripts kept: {', '.join(self.scripts) or 'none'}"

    @property
    def method(self) -> str:
        return (
            f"hf-ext kept the tokens for a corpus in these scripts: {', '.join(self.scripts) or 'none'}. "
            "Nothing was "
            f"trained, but the ids have moved: {ID_MAP_FILE} gives the new id of each old one that stayed. "
            "Figures for text are from lines of the corpus, under a vocabulary that was chosen without them."
        )

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.after.tokens < self.tokens_needed:
            notes.append(
                f"The corpus needs {self.tokens_needed:,} tokens, so rarer words are now split differently."
            )
        if self.set_aside is None:
            notes.append("The corpus has too few different lines to set any aside, so no loss was measured.")
        elif _lost_much(self.set_aside):
            notes.append("The text set aside fares clearly worse. A larger vocabulary or corpus would help.")
        elif self.set_aside.cut_as_before < 1:
            notes.append("The lines measured come from the corpus. Text of another kind will change more.")
        if rare := [script.name for script in self.dropped_scripts if script.share_of_corpus]:
            notes.append(
                f"Too rare in the corpus to stay whole: {', '.join(rare)}. "
                f"To keep such a script, pass --script {shlex.quote(rare[0])}."
            )
        if self.writes_text:
            notes.append(
                "The model writes only with the tokens kept, so the corpus must cover its answers too."
            )
        return notes

    @property
    def figures(self) -> list[Figure]:
        before, after = self.before, self.after
        rows = [
            Figure("Tokens", before.tokens, after.tokens, ","),
            Figure("Parameters", before.parameters, after.parameters, ","),
            Figure("Megabytes of weights", before.megabytes, after.megabytes, ",.1f"),
        ]
        if trial := self.set_aside:
            rows += [
                Figure(f"Lines tokenized as before, of {trial.lines}", None, trial.cut_as_before, ".1%"),
                Figure("Tokens per byte", trial.before.tokens_per_byte, trial.after.tokens_per_byte),
                Figure("Unknown tokens", trial.before.unknown_share, trial.after.unknown_share, ".2%"),
                Figure("Bits per byte", trial.before.bits_per_byte, trial.after.bits_per_byte),
                Figure("Cosine to the old vector, mean", None, trial.mean_cosine, ".4f"),
                Figure("Cosine to the old vector, lowest", None, trial.lowest_cosine, ".4f"),
            ]
        return rows

    @property
    def details(self) -> list[str]:
        lines = [
            f"  {script.name:<14}{script.tokens_dropped:>8,} tokens   {script.shown}"
            for script in self.dropped_scripts[:_SHOWN_SCRIPTS]
        ]
        if others := [script.name for script in self.dropped_scripts[_SHOWN_SCRIPTS:]]:
            lines.append(wrapped(f"Also {', '.join(others)}", "  "))
        return ["\n".join(["Scripts dropped, and what their text turns into:", *lines])] if lines else []


def _lost_much(trial: Trial) -> bool:
    before, after = trial.before, trial.after
    return (
        (trial.mean_cosine is not None and trial.mean_cosine < _LEAST_MEAN_COSINE)
        or (after.bits_per_byte or 0) > (before.bits_per_byte or 0) * (1 + _MOST_GAIN_IN_BITS)
        or after.unknown_share > before.unknown_share + _MOST_GAIN_IN_UNKNOWN
    )
