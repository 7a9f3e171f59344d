"""What each mark and each piece of notation in an explanation means."""

from collections.abc import Iterable

from hf_ext.reports.direction import with_bases
from hf_ext.reports.explain.parts import Token
from hf_ext.reports.explain.running import Line
from hf_ext.reports.wording import DOTTED_CIRCLE, is_mark

# A sample, and its meaning.
_MARKS = {
    "masked": ("abc", "underlined: in the assistant (loss) mask, so the model is trained on it"),
    "unmasked": ("abc", "faded: read by the model, but not trained on"),
    "split": ("é", "striped: one character that several tokens share"),
    "added": ("<s>", "an added token, which is matched whole"),
    "unknown": ("abc", "the model gets the unknown token in its place"),
    "lost": ("abc", "dropped: the model never sees it"),
    "escaped": (r"\t", "an invisible character, spelled out"),
}
_NOTATION = {
    "↵": "a newline",
    "␣": "a space",
    "Ġ": "a space, as the vocabulary writes it",
    "Ċ": "a newline, as the vocabulary writes it",
    "▁": "a space, or the start of a word",
    "##": "continues a word",
    "</w>": "ends a word",
    "<D7>": "one byte of a character, in hexadecimal",
    DOTTED_CIRCLE: "stands in for the letter that a combining mark sits on",
}


def marks_in(lines: Iterable[Line]) -> dict[str, tuple[str, str]]:
    used = {mark for line in lines for run in line.runs for mark in run.marks}
    return {mark: entry for mark, entry in _MARKS.items() if mark in used}


def notation_in(tokens: list[Token], in_bytes: bool, dropped: str = "") -> dict[str, str]:
    """A sign counts as notation where the vocabulary writes it and the text does not."""
    used = {"<D7>"} if in_bytes or any(token.part for token in tokens) else set()
    if any(map(is_mark, dropped)):
        used.add(DOTTED_CIRCLE)
    for token in {(token.id, token.text): token for token in tokens}.values():
        used |= {sign for sign in _NOTATION if sign in token.token and sign not in token.text}
        used |= {sign for sign, char in (("↵", "\n"), ("␣", " ")) if char in token.text}
        if with_bases(label := token.label()) != label:
            used.add(DOTTED_CIRCLE)
    return {sign: meaning for sign, meaning in _NOTATION.items() if sign in used}
