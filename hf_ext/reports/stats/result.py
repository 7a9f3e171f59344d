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
    """One tokenizer on one corpus. Only the lengths count special tokens and the chat template's text."""

    text: str
    model: str
    documents: int
    chats: int  # how many of the documents
    bytes: int
    words: int
    tokens: int
    bytes_per_token: float | None
    tokens_per_word: float | None
    unknown_tokens: int
    dropped_bytes: int
    vocabulary_used: int
    vocabulary_size: int
    lengths: dict[str, int | None]  # "p50" to "p99", and "max"; None for chats without a chat template
    limit: int | None  # the longest sequence that the model takes, if it says
    over_limit: int | None  # documents longer than that
    lost_bytes: int  # dropped, or replaced by the unknown token
    lost_share: float
    rank: int | None = None  # 1 for the fewest tokens on this text; None if more than MOST_LOST is lost

    @property
    def max_length(self) -> int | None:
        """The length to train with: that of 99% of the documents, but no more than the model takes."""
        p99 = self.lengths["p99"]
        return p99 and min(p99, self.limit or p99)

    def summary(self) -> str:
        nouns = ("chat" if self.chats == self.documents else "document", "word", "byte")
        sizes = ", ".join(map(counted, (self.documents, self.words, self.bytes), nouns))
        is_one_text = (self.documents, self.chats) == (1, 0)
        return sizes + (" (for the lengths of lines, set the unit to line)" if is_one_text else "")

    def cells(self) -> dict[str, str]:
        """The figures as people read them, by heading."""

        def ratio(value: float | None) -> str:
            return "-" if value is None or self.rank is None else f"{value:.2f}"

        def number(value: int | None) -> str:
            return "-" if value is None else f"{value:,}"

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
            **{f"length {name}": number(length) for name, length in self.lengths.items()},
            "model's limit": number(self.limit),
            "over its limit": number(self.over_limit),
            "advised max_length": number(self.max_length),
        }


@dataclass(frozen=True, repr=False)
class Stats(Report):
    rows: list[Measure]

    _view = "stats"

    def by_text(self) -> list[list[Measure]]:
        return [list(rows) for _, rows in groupby(self.rows, key=lambda row: row.text)]

    def notes(self) -> list[str]:
        notes = []
        if not all(row.rank for row in self.rows):
            notes.append(
                f"Lost text costs few tokens, so a tokenizer that loses over {MOST_LOST:.0%} is not ranked."
            )
        if any(row.chats for row in self.rows):
            notes.append(
                "A chat's length is as its template renders it. Other figures count the messages' text."
            )
        for row in self.rows:
            model, text = visible(row.model), visible(row.text)
            if row.max_length is None:
                notes.append(f"{model} has no chat template, so it gives no lengths for chats.")
            elif row.max_length != row.lengths["p99"]:
                notes.append(
                    f"{model} takes {row.limit:,} tokens, and would truncate {row.over_limit:,} of "
                    f"{counted(row.documents, 'document')} in {text}."
                    + ("" if row.chats else " hf-ext chunk splits them to fit.")
                )
        return list(dict.fromkeys(notes))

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
        return Group(*parts, *(Text(f"\n{note}") for note in self.notes()))
