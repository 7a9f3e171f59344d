"""The readable twin of cuts.c: where a text may be cut, and how natural a cut is at each place."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import regex

from hf_ext.core.chunk.classes import CLASSES

Strength = IntEnum(
    "Strength",
    "CHARACTER GRAPHEME JOINT IDEOGRAPH WORD CLAUSE AFTER_HEADING LIKELY_SENTENCE SENTENCE LINE "
    "INNER_PARAGRAPH PARAGRAPH HEADING",
)
END = Strength.HEADING + 6  # a heading of level 6 has the strength HEADING, and each level above adds one
_LONGEST_HEADING = 256  # bytes


def _pattern(source: str) -> "regex.Pattern[str]":
    """With `<name>` for a class of characters. `<gap>` is a space that is no part of a longer grapheme."""
    gap = "(?:(?=<control>)<blank>|(?<!<prepend>)<blank>(?!<extend>|<spacing_mark>))"
    return regex.compile(
        regex.sub(r"(?<!P)<(\w+)>", lambda name: CLASSES[name[1]], source.replace("<gap>", gap))
    )


_GAP, _GAPS = _pattern("<gap>*"), _pattern("<gap>+")
_LINE_BREAK = _pattern(r"\r\n|<line_break>")
_PLACES = _pattern(
    "(?P<marks>(?:<stop>|<pause>)(?:<stop>|<pause>|<closer>|<opening_quote>(?=<gap>))*)|<gap>+"
)
_LAST_MARK = _pattern("(?r)<stop>|<pause>")
_FENCE = regex.compile(r"(`{3,})[^`\n]*$|(~{3,})[^~\n]*$", regex.MULTILINE)
_HEADING = _pattern(r"(?<![^\n])(#{1,6}) [^\n]*")
_UNDERLINED = _pattern(r"(?<![^\n])[^\n]+\n(={3,}|-{3,})(?=<line_break>|\Z)")
_ABBREVIATION = _pattern(
    r"(?<=(?<!<alphanumeric>)(?:Dr|Fig|Jr|Mrs?|Ms|Prof|Sra?|St|vs)"
    r"|(?<!<alphanumeric>|'|[^\x00-\x7f])[A-Za-z]"  # an initial
    r"|(?:\A|<line_break>)<digit><alphanumeric>{0,3})\."  # the number of a list's item
)
_IS = {name: regex.compile(source).match for name, source in CLASSES.items()}


class Cut(NamedTuple):
    """One chunk may end at `end`, and the following one start at `next`."""

    end: int
    next: int
    strength: int


def skip_blanks(text: str, at: int) -> int:
    return _GAP.match(text, at).end()


def without_last_blanks(text: str) -> str:
    return next((text[: gap.start()] for gap in _GAPS.finditer(text) if gap.end() == len(text)), text)


def grapheme_cuts(text: str, at: int) -> Iterator[Cut]:
    while at < len(text):
        first, end = at, at + regex.match(r"\X", text[at:]).end()
        if (at := skip_blanks(text, end)) > end or end == len(text):
            yield Cut(end, at, Strength.WORD)
        elif _IS["unspaced"](text, at):
            yield Cut(end, at, Strength.IDEOGRAPH)
        elif _IS["alphanumeric"](text, at) and not _IS["alphanumeric"](text, first):
            yield Cut(end, at, Strength.JOINT)
        else:
            yield Cut(end, at, Strength.GRAPHEME)


def word_cuts(text: str, at: int) -> Iterator[Cut]:
    yield from (Cut(gap.start(), gap.end(), Strength.WORD) for gap in _GAPS.finditer(text, at))
    yield Cut(len(text), len(text), Strength.WORD)


def strong_cuts(text: str, at: int) -> Iterator[Cut]:
    """At line breaks and punctuation. A heading is not cut, and hardly parted from what follows it."""
    markdown = _Markdown(text)
    markdown.read_line(at, opens_paragraph=True)
    for place in _PLACES.finditer(text, at):
        end, next_ = (place.end(), skip_blanks(text, place.end())) if place["marks"] else place.span()
        breaks = _LINE_BREAK.findall(text, end, next_)
        if next_ <= markdown.heading_end or next_ == len(text):
            continue
        if place["marks"] and not breaks and (strength := _at_punctuation(text, place.start(), end, next_)):
            yield Cut(end, next_, strength)
        elif breaks and not place["marks"]:
            has_blank_line = len(breaks) > 1 or breaks[0] in "\f\u2029"
            yield Cut(end, next_, markdown.strength_at(end, next_, has_blank_line))
    yield Cut(len(text), len(text), END)


def _at_punctuation(text: str, first: int, end: int, next_: int) -> int | None:
    mark = _LAST_MARK.search(text, first, end).start()
    if next_ == end:  # only Chinese and its like need no space
        if _IS["extend"](text, end) or _IS["spacing_mark"](text, end):
            return None
        if text[mark].isascii() and not _IS["unspaced"](text, end):
            return None
        if first and _IS["digit"](text, first - 1) and _IS["digit"](text, end):
            return None
    if not _IS["stop"](text, mark):
        return Strength.CLAUSE
    if _ABBREVIATION.match(text, mark):
        return None
    return Strength.LIKELY_SENTENCE if _IS["lower"](text, next_) else Strength.SENTENCE


class _Markdown:
    def __init__(self, text: str) -> None:
        self.text, self.fence, self.heading_end = text, "", 0

    def strength_at(self, end: int, next_: int, has_blank_line: bool) -> int:
        follows_heading = end <= self.heading_end
        is_inner = self.fence or not _IS["line_break"](self.text, next_ - 1)
        level = self.read_line(next_, has_blank_line)
        if follows_heading:  # lines in a row that start with # are more likely comments than headings
            return Strength.LINE if level and not has_blank_line else Strength.AFTER_HEADING
        if level:
            return END - level
        if not has_blank_line:
            return Strength.LINE
        return Strength.INNER_PARAGRAPH if is_inner else Strength.PARAGRAPH

    def read_line(self, at: int, opens_paragraph: bool) -> int:
        """The level of the heading that starts here, or 0."""
        if len(self.text[at : at + _LONGEST_HEADING + 1].split("\n")[0].encode()) > _LONGEST_HEADING:
            return 0
        if found := _FENCE.match(self.text, at):
            fence = found[1] or found[2]
            if not self.fence:
                self.fence = fence
            elif fence.startswith(self.fence) and skip_blanks(self.text, at + len(fence)) >= found.end():
                self.fence = ""
        if self.fence:
            return 0
        if found := _HEADING.match(self.text, at):
            self.heading_end = found.end()
            return len(found[1])
        if opens_paragraph and (found := _UNDERLINED.match(self.text, at)):
            self.heading_end = found.end()
            return 1 if found[1][0] == "=" else 2
        return 0
