"""Character classes as the `tokenizers` library sees them, and the tables that the C core makes of them."""

import json
import unicodedata
from array import array
from collections.abc import Iterator
from functools import cache
from pathlib import Path

# In the order of the bits in core/unicode.h.
_CLASS_BITS = ("L", "N", "space", "Lu Lt Lm Lo M", "Ll Lm Lo M", "digit", "word", "unstable")
_CODE_POINTS = 0x110000
_FIRST_PART, _SECOND_PART, _COMBINING_CLASS = range(_CODE_POINTS, _CODE_POINTS + 3)
_SYLLABLES, _LEADS, _VOWELS, _TAILS = range(0xAC00, 0xD7A4), 0x1100, 0x1161, 0x11A7


@cache
def _classes() -> dict[str, list[int]]:
    return json.loads(Path(__file__).with_name("unicode.json").read_bytes())


def ranges(name: str) -> list[range]:
    """The code points of one class of unicode.json: `ranges("L")` are the letters."""
    ends = _classes()[name]
    return [range(first, last + 1) for first, last in zip(ends[::2], ends[1::2], strict=True)]


@cache
def class_table() -> bytes:
    """A byte of class bits for each code point."""
    table = bytearray(_CODE_POINTS)
    for bit, names in enumerate(_CLASS_BITS):
        with_bit = bytes(value | 1 << bit for value in range(256))
        for run in (run for name in names.split() for run in ranges(name)):
            table[run.start : run.stop] = table[run.start : run.stop].translate(with_bit)
    return bytes(table)


def _members(name: str) -> Iterator[int]:
    return (code for run in ranges(name) for code in run)


def _hangul_composition(code: int) -> tuple[int, int, int]:
    lead_and_vowel, tail = divmod(code - _SYLLABLES.start, 28)
    lead, vowel = divmod(lead_and_vowel, 21)
    return (code - tail, _TAILS + tail, code) if tail else (_LEADS + lead, _VOWELS + vowel, code)


@cache
def nfc_facts() -> bytes:
    """The triples of core/nfc.h.

    The library decides which characters take part. What Unicode says about a character never
    changes once it is assigned, so the details can come from Python's own tables.
    """
    facts = array("I")
    unstable = set(_members("unstable"))
    for code in _members("combining"):
        facts.extend((code, _COMBINING_CLASS, unicodedata.combining(chr(code))))
    for code in _members("decomposing"):
        if code in _SYLLABLES:
            facts.extend(_hangul_composition(code))
            continue
        parts = [int(part, 16) for part in unicodedata.decomposition(chr(code)).split()]
        for key, part in zip((_FIRST_PART, _SECOND_PART), parts, strict=False):
            facts.extend((code, key, part))
        if code not in unstable:
            facts.extend((*parts, code))
    return facts.tobytes()
