"""Character classes as the `tokenizers` library sees them, and the tables that the C core makes of them."""

import json
import unicodedata
from array import array
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

_CODE_POINTS = 0x110000
# As in steps/step.h.
_FIRST_PART, _SECOND_PART, _COMBINING_CLASS, _LOWER_CASE, _LOWER_CASE_TAIL = range(
    _CODE_POINTS, _CODE_POINTS + 5
)
_SYLLABLES, _LEADS, _VOWELS, _TAILS = range(0xAC00, 0xD7A4), 0x1100, 0x1161, 0x11A7


@cache
def _classes() -> dict[str, list[Any]]:
    return json.loads(Path(__file__).with_name("unicode.json").read_bytes())


def ranges(name: str) -> list[range]:
    """The code points of one class of unicode.json: `ranges("L")` are the letters."""
    ends = _classes()[name]
    return [range(first, last + 1) for first, last in zip(ends[::2], ends[1::2], strict=True)]


def members(name: str) -> Iterator[int]:
    return (code for run in ranges(name) for code in run)


@cache
def bit_table(*bits: str) -> bytes:
    """A byte for each code point. `bit_table("L M", "N")` sets bit 0 for letters and marks."""
    table = np.zeros(_CODE_POINTS, np.uint8)
    for bit, names in enumerate(bits):
        for name in names.split():
            ends = np.add(_classes()[name], [0, 1] * (len(_classes()[name]) // 2))
            values = np.resize(np.uint8([0, 1 << bit]), len(ends))  # type: ignore[arg-type]
            table[: ends[-1]] |= np.repeat(values, np.diff(ends, prepend=0))
    return table.tobytes()


def class_table(apart: str = "digit", unstable: str = "unstable") -> bytes:
    """With the bits of unicode.h."""
    return bit_table("L", "N", "space", "Lu Lt Lm Lo M", "Ll Lm Lo M", apart, "word", unstable)


def _parts() -> Iterator[tuple[int, list[int]]]:
    """Each character that decomposes, but for Hangul's syllables, which follow a formula.

    The library decides which characters take part. What Unicode says about a character never
    changes once it is assigned, so the details can come from Python's own tables.
    """
    for run in ranges("decomposing"):
        for code in run if run != _SYLLABLES else ():
            yield code, [int(part, 16) for part in unicodedata.decomposition(chr(code)).split()]


def _facts(code: int, keys: tuple[int, int], values: list[int]) -> list[int]:
    return [number for key, value in zip(keys, values, strict=False) for number in (code, key, value)]


def _decomposing(characters: Iterable[tuple[int, list[int]]]) -> bytes:
    return array(
        "I", [n for code, parts in characters for n in _facts(code, (_FIRST_PART, _SECOND_PART), parts)]
    ).tobytes()


@cache
def decomposition_facts() -> bytes:
    return _decomposing(_parts())


@cache
def compatibility_facts() -> bytes:
    """The decompositions that only NFKC and NFKD apply, each as a chain of pairs."""
    facts, links = array("I"), count(_LOWER_CASE_TAIL + 1)
    for code in members("compatibility"):
        tag, *fields = unicodedata.decomposition(chr(code)).split()
        if not tag.startswith("<"):  # it decomposes canonically, into a character that has such a tag
            continue
        parts = [int(field, 16) for field in fields]
        while len(parts) > 2:
            link = next(links)
            facts.extend(_facts(code, (_FIRST_PART, _SECOND_PART), [parts.pop(0), link]))
            code = link
        facts.extend(_facts(code, (_FIRST_PART, _SECOND_PART), parts))
    return facts.tobytes()


def _syllables() -> Iterator[tuple[int, list[int]]]:
    """Each Hangul syllable, with the two characters that compose to it."""
    for code in _SYLLABLES:
        lead_and_vowel, tail = divmod(code - _SYLLABLES.start, 28)
        lead, vowel = divmod(lead_and_vowel, 21)
        yield code, [code - tail, _TAILS + tail] if tail else [_LEADS + lead, _VOWELS + vowel]


@cache
def syllable_facts() -> bytes:
    return _decomposing(_syllables())


@cache
def lower_case_facts() -> bytes:
    facts = array("I")
    for code, text in zip(members("capital"), _classes()["lowered"], strict=True):
        facts.extend(_facts(code, (_LOWER_CASE, _LOWER_CASE_TAIL), list(map(ord, text))))
    return facts.tobytes()


@cache
def combining_class_facts() -> bytes:
    facts = ((code, _COMBINING_CLASS, unicodedata.combining(chr(code))) for code in members("combining"))
    return array("I", chain.from_iterable(facts)).tobytes()


@cache
def composition_facts() -> bytes:
    facts, unstable = array("I"), set(members("unstable"))
    for code, parts in chain(_parts(), _syllables()):
        if code not in unstable:
            facts.extend((*parts, code))
    return facts.tobytes()
