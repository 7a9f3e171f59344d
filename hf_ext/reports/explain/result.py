"""The result of `explain`, as data."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from hf_ext.reports.report import Report
from hf_ext.reports.wording import Sentence, counted, say, spaced, visible

_WIDEST_STATE = 48  # symbols; the rows of a longer word would not fit a screen


@dataclass(frozen=True)
class Tree:
    """A symbol, and the two that the rule of this `rank` joined to make it."""

    token: str
    label: str
    rank: int | None
    children: tuple["Tree", ...]


@dataclass(frozen=True)
class Token:
    id: int
    token: str  # as the vocabulary writes it
    text: str  # the characters that it holds, in whole or in part
    part: str  # which bytes of a split character it holds, such as "byte 1 of 2"
    bytes: str
    start: int  # its span of the text, in characters
    end: int
    kind: str  # "piece", "unknown", "added" (found in the text) or "wrapping" (put around it)
    tree: Tree | None = None
    score: float | None = None  # a Unigram model's log probability
    assistant: bool | None = None  # the assistant mask of a chat

    def remark(self) -> str:
        return self.part or {"unknown": "unknown text", "wrapping": "no text"}.get(self.kind, "")


@dataclass(frozen=True)
class Merge:
    rank: int
    left: str
    right: str
    result: str
    at: int  # the place of `left` among the word's symbols at that step


@dataclass(frozen=True)
class Word:
    """What the pre-tokenizer hands to the model: `tokens[start:end]`."""

    label: str
    start: int
    end: int
    symbols: list[str]
    merges: list[Merge]
    note: Sentence | None

    def steps(self) -> Iterator[tuple[Merge, list[str]]]:
        """Each merge with the symbols that it leaves, or with none if they are too many to show."""
        symbols = list(self.symbols) if len(self.symbols) <= _WIDEST_STATE else []
        for merge in self.merges:
            if symbols:
                symbols[merge.at : merge.at + 2] = [merge.result]
            yield merge, list(symbols)


@dataclass(frozen=True)
class Gap:
    """Why `tokens[after]` and the next token stayed apart."""

    after: int
    left: str
    right: str
    cause: str  # "no-rule", "outranked", "longest-match", "likelihood", "unknown", "words" or "added"
    reason: Sentence


@dataclass(frozen=True)
class Character:
    """A character of several bytes, and what became of them."""

    character: str
    bytes: str
    tokens: int
    reason: Sentence


@dataclass(frozen=True)
class Turn:
    """A message of a chat, with the template's text around it: `text[start:end]`."""

    role: str
    start: int
    end: int


@dataclass(frozen=True, repr=False)
class Explanation(Report):
    model: str
    kind: str
    method: str
    text: str
    ids: list[int]
    tokens: list[Token]
    words: list[Word]
    gaps: list[Gap]
    characters: list[Character]
    notes: list[Sentence]
    turns: list[Turn]

    _view = "explain"

    def summary(self) -> Sentence:
        sizes = {"token": len(self.tokens), "character": len(self.text), "byte": len(self.text.encode())}
        summary = say("{} for {} ({})", *(counted(size, noun) for noun, size in sizes.items()))
        if not self.turns:
            return summary
        return say(
            "{}, {} in the assistant mask", summary, sum(bool(token.assistant) for token in self.tokens)
        )

    def runs(self, start: int = 0, end: int | None = None) -> list[tuple[str, list[int]]]:
        """The text in stretches, each with the places of the tokens that hold it: none, one or several."""
        holders: list[list[int]] = [[] for _ in self.text]
        for place, token in enumerate(self.tokens):
            for at in range(token.start, token.end):
                holders[at].append(place)
        return [
            ("".join(_in_running_text(char, bool(places)) for char, _ in run), places)
            for places, run in groupby(
                zip(self.text[start:end], holders[start:end], strict=True), key=lambda pair: pair[1]
            )
        ]

    def direction(self, start: int = 0, end: int | None = None) -> str:
        """ "rtl" if most letters are written from right to left."""
        classes = Counter(map(unicodedata.bidirectional, self.text[start:end]))
        return "rtl" if classes["R"] + classes["AL"] > classes["L"] else "ltr"

    def stories(self) -> list[tuple[Word, list[Gap]]]:
        """Each distinct word that there is something to say about, with the gaps inside it."""
        first = {word.label: word for word in reversed(self.words)}
        return [
            (word, self.gaps[word.start : word.end - 1])
            for word in self.words
            if first[word.label] is word and (word.merges or word.note or word.end - word.start > 1)
        ]

    def borders(self) -> dict[Sentence, list[tuple[str, str]]]:
        """The distinct gaps between words, by reason."""
        pairs: dict[Sentence, dict[tuple[str, str], None]] = defaultdict(dict)
        for gap in self.gaps:
            if gap.cause in ("words", "added"):
                pairs[gap.reason][gap.left, gap.right] = None
        return {reason: list(found) for reason, found in pairs.items()}

    def label(self, place: int) -> str:
        token = self.tokens[place]
        return spaced(token.text or token.token)


def _in_running_text(char: str, held: bool) -> str:
    """Joiners stay as they are, or emoji and Persian would fall apart."""
    if char == "\n":
        return "↵\n" if held else char
    return char if char in "\u200c\u200d" else visible(char)
