"""The result of `explain`."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from rich.console import Group, RenderableType
from rich.text import Text

from hf_ext.reports.explain.drawing import running_text, token_table, word_story
from hf_ext.reports.explain.parts import Character, Gap, Token, Turn, Word
from hf_ext.reports.report import Report
from hf_ext.reports.terminal import hanging, heading, indented, styled
from hf_ext.reports.wording import Sentence, counted, say, spaced, visible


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

    def __rich__(self) -> RenderableType:
        return Group(*self._sections())

    def _sections(self) -> Iterator[RenderableType]:
        yield Text.assemble((visible(self.model), "bold"), f": {self.summary()}\n", (self.method, "dim"))
        if self.turns:
            yield heading("Turns")
            yield hanging(
                (Text(visible(turn.role), "bold"), running_text(self.runs(turn.start, turn.end), self.tokens))
                for turn in self.turns
            )
        else:
            yield Text()
            yield indented(running_text(self.runs(), self.tokens))
        for note in self.notes:
            yield Text.assemble(("\nNote: ", "bold yellow"), styled(note))
        yield heading("Tokens")
        yield token_table(self.tokens)
        if self.characters:
            yield heading("Characters of several bytes")
            yield hanging(
                (Text(f"{found.bytes}  {visible(found.character)}"), styled(found.reason))
                for found in self.characters
            )
        for word, gaps in self.stories():
            yield heading(f"Word {word.label}")
            yield word_story(word, gaps, self.tokens)
        if borders := self.borders():
            yield heading("Between words")
            for reason, pairs in borders.items():
                yield indented(styled(reason))
                yield indented(Text("   ".join(map("│".join, pairs)), "dim"), 4)


def _in_running_text(char: str, held: bool) -> str:
    """Joiners stay as they are, or emoji and Persian would fall apart."""
    if char == "\n":
        return "↵\n" if held else char
    return char if char in "\u200c\u200d" else visible(char)
