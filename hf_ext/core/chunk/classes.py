"""The classes of characters that decide where a text may be cut, and the C core's tables of them."""

from functools import cache

import numpy as np
import regex

# Bit i of the table is the class at place i, as in cuts.c.
CLASSES = {
    "blank": r"\p{White_Space}",
    "line_break": r"[\n-\r\x85\u2028\u2029]",
    "stop": r"[\p{Sentence_Terminal}\u2026\u05c3]",  # with the ellipsis and Hebrew's sof pasuq
    "pause": r"[\p{Terminal_Punctuation}\u2014]",  # with the em dash
    "closer": r"""[\p{Pe}\p{Pf}"'*_`]""",
    "opening_quote": r"\p{Pi}",
    "lower": r"\p{Ll}",
    "digit": r"\p{Nd}",
    "alphanumeric": r"[\p{L}\p{N}]",
    "unspaced": r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]",
    "control": r"[\p{GCB=Control}\r\n]",
    "extend": r"[\p{GCB=Extend}\u200d]",
    "spacing_mark": r"\p{GCB=SpacingMark}",
    "prepend": r"\p{GCB=Prepend}",
    "pictograph": r"\p{Extended_Pictographic}",
    "regional": r"\p{GCB=Regional_Indicator}",
    "consonant": r"\p{InCB=Consonant}",
    "linker": r"\p{InCB=Linker}",
    "in_conjunct": r"\p{InCB=Extend}",
    **{f"hangul_{part.lower()}": rf"\p{{GCB={part}}}" for part in ("L", "V", "T", "LV", "LVT")},
    "joiner": r"\u200d",
}
_SEARCHED = (range(0x20000), range(0xE0000, 0xE1000))
_IDEOGRAPHS = slice(0x20000, 0x40000)  # two planes that are set aside for them
_NOTABLE = 0b1110  # line_break, stop and pause


@cache
def tables() -> tuple[bytes, bytes]:
    """The classes of each code point, and for each two bytes, whether they may start a notable character."""
    classes = np.zeros(0x110000, np.uint32)
    for plane in _SEARCHED:
        every = np.arange(plane.start, plane.stop, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
        for bit, pattern in enumerate(CLASSES.values()):
            for run in regex.finditer(pattern + "+", every):
                classes[plane.start + run.start() : plane.start + run.end()] |= 1 << bit
    classes[_IDEOGRAPHS] = classes[ord("中")]
    notable = np.zeros((256, 256), np.uint8)
    for code in np.flatnonzero(classes & _NOTABLE):
        notable[tuple(chr(code).encode()[:2])] = 1
    return classes.tobytes(), notable.T.tobytes()  # the core reads the two as one little-endian number
