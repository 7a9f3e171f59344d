"""The result of `explain`."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from rich.console import Group, RenderableType
from rich.text import Text

from hf_ext.reports.direction import direction
from hf_ext.reports.explain import legend
from hf_ext.reports.explain.drawing import key, running_text, token_table, word_story
from hf_ext.reports.explain.parts import Character, Gap, Token, Turn, Word
from hf_ext.reports.explain.running import Line, lines_of
from hf_ext.reports.report import Report
from hf_ext.reports.terminal import hanging, heading, indented, styled
from hf_ext.reports.wording import Sentence, counted, say, spaced, visible

_LONG = 600  # bytes of text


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
    dropped: list[int]  # offsets of the characters that the model never sees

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
        """The text in spans, each with the indexes of the tokens that cover it: none, one or several."""
        lines = self._lines(*slice(start, end).indices(len(self.text))[:2])
        return [(run.text, run.places) for line in lines for run in line.runs]

    def direction(self, start: int = 0, end: int | None = None) -> str:
        """That of the first strong letter: "ltr" or "rtl"."""
        return direction(self.text[start:end])

    def label(self, place: int) -> str:
        return spaced(self.tokens[place].text or self.tokens[place].token)

    def is_long(self) -> bool:
        """The page of a long text is folded, and shows each token, tree and reason once."""
        return len(self.text.encode()) > _LONG

    def passages(self) -> list[tuple[str, list[Line]]]:
        """The lines of each turn, with its role. A plain text is one passage."""
        turns = self.turns or [Turn("", 0, len(self.text))]
        return [(turn.role, self._lines(turn.start, turn.end)) for turn in turns]

    def _lines(self, start: int, end: int) -> list[Line]:
        return lines_of(self.text, self.tokens, self.dropped, start, end)

    def marks(self, passages: list[tuple[str, list[Line]]]) -> dict[str, tuple[str, str]]:
        return legend.marks_in(line for _, lines in passages for line in lines)

    def notation(self) -> dict[str, str]:
        dropped = "".join(self.text[at] for at in self.dropped)
        return legend.notation_in(self.tokens, bool(self.characters), dropped)

    def distinct_tokens(self) -> list[tuple[Token, int]]:
        """With how often each occurs, the commonest first."""
        first = {token.id: token for token in reversed(self.tokens)}
        return [(first[id_], count) for id_, count in Counter(self.ids).most_common()]

    def stories(self) -> list[tuple[Word, list[Gap]]]:
        """Each distinct word that there is something to say about, with the gaps inside it."""
        first = {word.label: word for word in reversed(self.words)}
        return [
            (word, self.gaps[word.start : word.end - 1])
            for word in self.words
            if first[word.label] is word and (word.merges or word.note or word.end - word.start > 1)
        ]

    def short_stories(self) -> Iterator[tuple[Word, list[int], list[Sentence]]]:
        """`stories`, with the places of the trees and with the reasons that no earlier word had."""
        drawn: dict[int, int] = {}
        told: dict[Sentence, int] = {}
        for word, gaps in self.stories():
            places = [at for at in range(word.start, word.end) if drawn.setdefault(self.ids[at], at) == at]
            yield (
                word,
                [at for at in places if (tree := self.tokens[at].tree) and tree.children],
                [gap.reason for gap in gaps if told.setdefault(gap.reason, gap.after) == gap.after],
            )

    def borders(self) -> dict[Sentence, list[tuple[str, str]]]:
        """The distinct gaps between words, by reason."""
        pairs: dict[Sentence, dict[tuple[str, str], None]] = defaultdict(dict)
        for gap in self.gaps:
            if gap.cause in ("words", "added"):
                pairs[gap.reason][gap.left, gap.right] = None
        return {reason: list(found) for reason, found in pairs.items()}

    def __rich__(self) -> RenderableType:
        return Group(*self._sections())

    def _sections(self) -> Iterator[RenderableType]:
        yield Text.assemble((visible(self.model), "bold"), f": {self.summary()}\n", (self.method, "dim"))
        passages = self.passages()
        if self.turns:
            yield heading("Turns")
            yield hanging((Text(visible(role), "bold"), running_text(lines)) for role, lines in passages)
        else:
            yield Text()
            yield indented(running_text(passages[0][1]))
        yield key(self.marks(passages))
        for note in self.notes:
            yield Text.assemble(("\nNote: ", "bold yellow"), styled(note))
        yield heading("Tokens")
        yield token_table(self.tokens)
        if self.turns:
            yield Text("\nFor the merges of each word, write the page with --html.", "dim")
            return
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
