"""The parts of an explanation: tokens, words, merges, gaps and turns."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from hf_ext.reports.wording import Sentence, is_mark, spaced, visible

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
    start: int  # its span of the text, in characters; empty if the tokenizer put it in
    end: int
    kind: str  # "piece", "unknown", "added" (found in the text) or "wrapping" (put around it)
    tree: Tree | None = None
    score: float | None = None  # a Unigram model's log probability
    assistant: bool | None = None  # the assistant mask of a chat

    def remark(self) -> str:
        if self.kind == "unknown":
            return "unknown text"
        if len(self.text) == 1 and is_mark(self.text):  # too small to tell apart by its shape
            return ", ".join(filter(None, (unicodedata.name(self.text).lower(), self.part)))
        return self.part if self.text else "not in the text"

    def label(self) -> str:
        return spaced(self.text or self.token)

    def own_label(self) -> str:
        """A label that does not depend on the context: part of a character is shown as its bytes."""
        if self.kind == "unknown" or self.token == f"##{self.text}":
            return visible(self.token)
        return (
            spaced(bytes.fromhex(self.bytes).decode(errors="surrogateescape")) if self.part else self.label()
        )


@dataclass(frozen=True)
class Merge:
    rank: int
    left: str
    right: str
    result: str
    at: int  # the index of `left` among the word's symbols at that step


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
