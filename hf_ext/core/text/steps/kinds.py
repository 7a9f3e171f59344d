"""Each kind of step that the core runs, with the tables that it needs."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from hf_ext.core.text import unicode

# As in step.h.
_Kind = IntEnum("_Kind", "NORMAL_FORM BERT CHARSMAP REPLACE STRIP PREFIX MARK_WORDS", start=0)
# These leave a text to the library where a rare and costly rule could apply.
REFUSING = (_Kind.BERT, _Kind.CHARSMAP)


class Step(NamedTuple):
    kind: int
    flags: int = 0
    pattern: bytes = b""
    content: bytes = b""
    classes: bytes = b""
    facts: bytes = b""


def normal_form(name: str) -> Step:
    """`name` is NFC, NFD, NFKC or NFKD."""
    composes, compatibility = name.endswith("C"), "K" in name
    facts = unicode.decomposition_facts() + unicode.combining_class_facts()
    facts += unicode.composition_facts() if composes else unicode.syllable_facts()
    facts += unicode.compatibility_facts() if compatibility else b""
    unstable = ("unstable" if composes else "decomposing combining") + " compatibility" * compatibility
    classes = unicode.class_table(unstable=unstable)
    return Step(_Kind.NORMAL_FORM, composes, classes=classes, facts=facts)


def strip_accents() -> Step:
    """StripAccents deletes every combining mark. Unlike BertNormalizer, it decomposes nothing first."""
    return Step(_Kind.BERT, classes=unicode.bit_table("", "", "", "", "mark"))  # bert.c's ACCENT bit


def bert(*, clean: bool = False, chinese: bool = False, accents: bool = False, lower: bool = False) -> Step:
    """The parts of BertNormalizer that are asked for."""
    bits = {"cleaned": clean, "space": clean, "chinese": chinese}
    bits |= {"decomposing": accents, "accent": accents, "combining": accents, "capital": lower}
    facts = (unicode.decomposition_facts() if accents else b"") + (
        unicode.lower_case_facts() if lower else b""
    )
    return Step(_Kind.BERT, classes=unicode.bit_table(*(name * on for name, on in bits.items())), facts=facts)


def charsmap(blob: bytes) -> Step | None:
    """The Precompiled normalizer. None if a walk through its trie could leave the table.

    The blob has the trie's size in bytes, its 32-bit cells, and the replacements, each ended by NUL.
    """
    size = int.from_bytes(blob[:4], "little")
    trie, strings = blob[4 : 4 + size], blob[4 + size :] + b"\0"
    if not size or size % 1024 or len(trie) < size:
        return None
    cells = np.frombuffer(trie, np.uint32)
    places = np.append(np.flatnonzero(cells < 1 << 31), 0)  # those that a walk could enter
    nodes = cells[places]
    bases = places ^ (nodes >> 10 << (nodes >> 6 & 8))
    if bases.max() >= len(cells):
        return None
    values = cells[bases[nodes & 0x100 > 0]] & 0x7FFFFFFF
    if (
        values.max(initial=0) >= len(strings)
        or (np.frombuffer(strings, np.uint8)[values] & 0xC0 == 0x80).any()
    ):
        return None
    if strings.decode(errors="ignore").encode() != strings:
        return None
    return Step(_Kind.CHARSMAP, 0, trie, strings, unicode.bit_table("extends", "prepends", "control"))


def replace(text: str, content: str, *, runs: bool = False) -> Step:
    """With `runs`, a match goes on over further copies of its first byte."""
    return Step(_Kind.REPLACE, runs, text.encode(), content.encode())


def strip(left: bool, right: bool) -> Step:
    return Step(_Kind.STRIP, left | right << 1, classes=unicode.class_table())


def prefix(content: str, *, unless_there: bool = False, only_at_start: bool = False) -> Step:
    """A stretch after an added token gets it too, unless `only_at_start`."""
    return Step(_Kind.PREFIX, unless_there | only_at_start << 1, content=content.encode())


def mark_words() -> Step:
    """WhitespaceSplit and then Metaspace: each word gets one space before it, and each ▁ becomes a space."""
    return Step(_Kind.MARK_WORDS, classes=unicode.class_table())
