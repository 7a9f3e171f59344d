"""The result of `check`."""

from dataclasses import dataclass
from typing import Any, Literal

from rich.console import Group, RenderableType
from rich.text import Text

from hf_ext.reports.report import Report
from hf_ext.reports.terminal import hanging, styled
from hf_ext.reports.wording import Sentence, counted, say, visible


@dataclass(frozen=True)
class Finding:
    """An error breaks the model however it is loaded. A warning applies to some text, or in some use."""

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

    def __rich__(self) -> RenderableType:
        parts: list[RenderableType] = []
        for finding in self.findings:
            colour = "bold red" if finding.severity == "error" else "bold yellow"
            lines = {"problem": finding.problem, "example": finding.example, "remedy": finding.remedy}
            parts += [
                Text.assemble((finding.severity, colour), (f" {finding.check}", "bold")),
                hanging((Text(name, "dim"), styled(sentence)) for name, sentence in lines.items()),
                Text(),
            ]
        parts += [Text.assemble(("passed", "green"), f" {name}") for name in self.passed]
        parts += [Text(f"skipped {name}: {visible(reason)}", "dim") for name, reason in self.skipped.items()]
        return Group(*parts, Text(f"{visible(self.model)}: {self.summary()}", "bold"))
