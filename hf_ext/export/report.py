"""What an export wrote, how llama.cpp's ids compare, and the command that runs the file."""

import shlex
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from hf_ext.export.comparing import TOKENIZE, Comparison
from hf_ext.export.planning import Plan


@dataclass(frozen=True)
class ExportReport:
    file: str
    bytes: int
    architecture: str
    dtype: str
    tokens: int
    notes: list[str]  # known differences between llama.cpp and the original
    comparisons: dict[str, Comparison]  # "awkward" and "eval"; empty without llama.cpp
    command: str

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        size = f"{self.bytes / 1e6:,.1f} MB"
        lines = [f"Wrote {self.file}: {self.architecture}, {self.dtype}, {self.tokens:,} tokens, {size}"]
        lines += [f"Note: {note}." for note in self.notes]
        for name, comparison in self.comparisons.items():
            texts = f"{comparison.texts:,} {'awkward texts' if name == 'awkward' else 'texts of yours'}"
            if not comparison.differing:
                lines += ["", f"llama.cpp gives the same ids on all {texts}."]
                continue
            lines += ["", f"llama.cpp gives other ids on {comparison.differing:,} of {texts}, such as:"]
            for example in comparison.examples:
                lines += [
                    f"  hf-ext     {_spelled(example.ours)}",
                    f"  llama.cpp  {_spelled(example.theirs)}",
                ]
        if not self.comparisons:
            lines += ["", f"The ids were not compared: that needs llama.cpp's {TOKENIZE} on the PATH."]
        return "\n".join([*lines, "", "To run it:", f"  {self.command}"])


def run_command(plan: Plan, file: Path) -> str:
    if plan.embeds:
        options = ["--embd-normalize", "-1"] * (not plan.normalizes)
        return shlex.join(["llama-embedding", "-m", str(file), *options, "-p", "Your text"])
    if plan.tokenizer.chat_template:
        return shlex.join(["llama-cli", "-m", str(file)])
    return shlex.join(["llama-completion", "-m", str(file), "-n", "64", "-p", "Once upon a time"])


def _spelled(tokens: list[str]) -> str:
    return " ".join(map(repr, tokens)) or "(nothing)"
