"""The result of `check`, as data."""

from dataclasses import dataclass
from typing import Any, Literal

from hf_ext.reports.report import Report
from hf_ext.reports.wording import Sentence, counted, say


@dataclass(frozen=True)
class Finding:
    """An error breaks the model however it is loaded. A warning bites on some text, or in some use."""

    check: str
    severity: Literal["error", "warning"]
    problem: Sentence
    example: Sentence
    remedy: Sentence
    details: dict[str, Any]


class NotApplicable(Exception):
    """Says why a check has nothing to look at."""


@dataclass(frozen=True, repr=False)
class Checkup(Report):
    model: str
    errors: int
    warnings: int
    findings: list[Finding]
    passed: list[str]
    skipped: dict[str, str]  # the reason, by check

    _view = "check"

    def summary(self) -> Sentence:
        return say("{}, {}", counted(self.errors, "error"), counted(self.warnings, "warning"))
