"""Tokens as readable text: invisible characters, stray bytes and terminal escape codes are spelled out."""

import re
import unicodedata
from typing import Self

from hf_ext.engine.engine import Engine

_ESCAPES = {"\n": r"\n", "\t": r"\t", "\r": r"\r"}
# Unassigned characters are left alone: Python's tables are older than the newest emoji.
_HIDDEN = ("Cc", "Cf", "Co", "Zl", "Zp", "Zs")
# Letters and marks that draw nothing: variation selectors, fillers and the blank Braille cell.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
DOTTED_CIRCLE = "◌"


class Sentence(str):
    """Plain text with tokens in backticks. `parts` alternates prose and tokens, for styling."""

    parts: tuple[str, ...]

    @classmethod
    def of(cls, *parts: str) -> Self:
        sentence = cls("`".join(parts))
        sentence.parts = parts
        return sentence


class Rule(str):
    """Two tokens with a space between them. A page keeps the `halves` apart, whichever way they run."""

    halves: tuple[str, str]

    @classmethod
    def of(cls, left: str, right: str) -> Self:
        rule = cls(f"{left} {right}")
        rule.halves = left, right
        return rule


def say(template: str, *values: object) -> Sentence:
    """`say("rule {} joins {} and {}", 7, "a", "b")`: a str is a token, and a Sentence is spliced in."""
    first, *rest = template.split("{}")
    parts = [first]
    for value, prose in zip(values, rest, strict=True):
        if isinstance(value, Sentence):
            parts[-1:] = [parts[-1] + value.parts[0], *value.parts[1:]]
        elif isinstance(value, str):
            parts += [value if isinstance(value, Rule) else visible(value), ""]
        else:
            parts[-1] += f"{value:,}" if isinstance(value, int) else f"{value:.2f}"
        parts[-1] += prose
    return Sentence.of(*parts)


def prose(text: str) -> Sentence:
    """Text that is not a token, such as a name or another library's message."""
    return Sentence.of(visible(text))


def advice(text: str) -> Sentence:
    """A sentence of our own, with its code in backticks."""
    return Sentence.of(*text.split("`"))


def listed(items: list[str] | list[Sentence], separator: str = ", ") -> Sentence:
    return say(separator.join(["{}"] * len(items)), *items)


def counted(count: int, noun: str) -> Sentence:
    return prose(f"{count:,} {noun}{'' if count == 1 else 's'}")


def visible(text: str) -> str:
    """With control and invisible characters spelled out, and a byte that is no character as `<D7>`."""
    return text if text.isprintable() and not _BLANK.search(text) else "".join(map(_visible, text))


def _visible(char: str) -> str:
    code = ord(char)
    if 0xDC80 <= code <= 0xDCFF:
        return f"<{code & 0xFF:02X}>"
    if char == " " or not (unicodedata.category(char) in (*_HIDDEN, "Cs") or _BLANK.match(char)):
        return char
    return _ESCAPES.get(char) or ascii(char)[1:-1]


def is_mark(char: str) -> bool:
    """Whether it is a combining mark, such as an accent or a vowel point."""
    return unicodedata.category(char)[0] == "M"


def spaced(text: str) -> str:
    """`visible`, with a mark for each space too."""
    return visible(text).replace(" ", "␣")


def hexadecimal(data: bytes) -> str:
    return data.hex(" ").upper()


def readable(data: bytes) -> str:
    """Bytes of a byte-level token: `Ġ` for a space as in the file, but other scripts as themselves."""
    return visible(data.decode(errors="surrogateescape")).replace(" ", "Ġ")


def token_labels(engine: Engine, ids: range | list[int]) -> list[str]:
    """Tokens out of any context, as `␣cat` or `␣<D7>`. An id that no token has gives an empty label."""

    def label(token: str) -> str:
        if engine.spelling.byte_level and token not in engine.added:
            return spaced(engine.spelling.written_bytes(token).decode(errors="surrogateescape"))
        return spaced(engine.shown(token).replace("▁", " "))

    return [label(engine.id_to_token(id_) or "") for id_ in ids]
