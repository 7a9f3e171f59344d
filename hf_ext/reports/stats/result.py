"""The result of `stats`."""

from dataclasses import dataclass
from itertools import groupby

from rich.console import Group, RenderableType
from rich.text import Text

from hf_ext.reports.report import Report
from hf_ext.reports.terminal import table
from hf_ext.reports.wording import counted, visible

MOST_LOST = 0.01  # of the bytes; a tokenizer that loses more looks cheaper than it is


@dataclass(frozen=True)
class Measure:
    """One tokenizer on one corpus. Only the lengths count the special tokens put around a document."""

    text: str
    model: str
    documents: int
    bytes: int
    words: int
    tokens: int
    bytes_per_token: float | None
    tokens_per_word: float | None
    unknown_tokens: int
    dropped_bytes: int
    vocabulary_used: int
    vocabulary_size: int
    lengths: dict[str, int]  # "p50" to "p99", and "max"
    over_limit: int | None  # documents longer than the tokenizer's model_max_length, if it has one
    lost_bytes: int  # dropped, or replaced by the unknown token
    lost_share: float
    rank: int | None = None  # 1 for the fewest tokens on this text; None if more than MOST_LOST is lost

    def summary(self) -> str:
        sizes = ", ".join(
            map(counted, (self.documents, self.words, self.bytes), ("document", "word", "byte"))
        )
        return sizes + (" (for the lengths of lines, set the unit to line)" if self.documents == 1 else "")

    def cells(self) -> dict[str, str]:
        """The figures as people read them, by heading."""

        def ratio(value: float | None) -> str:
            return "-" if value is None or self.rank is None else f"{value:.2f}"

        share = self.vocabulary_used / max(self.vocabulary_size, 1)
        return {
            "rank": str(self.rank or "not ranked"),
            "tokens": f"{self.tokens:,}",
            "text lost": "<0.1%" if 0 < self.lost_share < 0.001 else f"{self.lost_share:.1%}",
            "bytes per token": ratio(self.bytes_per_token),
            "tokens per word": ratio(self.tokens_per_word),
            "unknown tokens": f"{self.unknown_tokens:,}",
            "dropped bytes": f"{self.dropped_bytes:,}",
            "vocabulary used": f"{self.vocabulary_used:,} ({share:.0%})",
            **{f"length {name}": f"{length:,}" for name, length in self.lengths.items()},
            "over its limit": "-" if self.over_limit is None else f"{self.over_limit:,}",
        }


@dataclass(frozen=True, repr=False)
class Stats(Report):
    rows: list[Measure]

    _view = "stats"

    def by_text(self) -> list[list[Measure]]:
        return [list(rows) for _, rows in groupby(self.rows, key=lambda row: row.text)]

    def caveat(self) -> str:
        if all(row.rank for row in self.rows):
            return ""
        return f"Lost text costs few tokens, so a tokenizer that loses over {MOST_LOST:.0%} is not ranked."

    def __rich__(self) -> RenderableType:
        parts: list[RenderableType] = []
        for rows in self.by_text():
            cells = [row.cells() for row in rows]
            lines = [(heading, *(column[heading] for column in cells)) for heading in cells[0]]
            headings = ("", *("/\n".join(visible(row.model).rsplit("/", 1)) for row in rows))
            parts += [
                Text.assemble(
                    "\n" if parts else "", (visible(rows[0].text), "bold"), f": {rows[0].summary()}"
                ),
                table(headings, lines, right=range(1, len(headings))),
            ]
        return Group(*parts, *[Text(f"\n{self.caveat()}")] * bool(self.caveat()))
