"""Characters that a chat does not hold, with which to follow its text through a template."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

# SignWriting, then rare ideographs. Unlike private-use characters they are printable, so `repr` leaves
# them alone when a template prints a dict. Trimming, case changes and Unicode normalization do too.
_CANDIDATES = (range(0x1D800, 0x1DA00), range(0x20000, 0x2A6D7))
_ESCAPED_PAIR = re.compile(r"\\ud8..\\ud...")


class Span(NamedTuple):
    start: int
    end: int


def free_marks(text: str) -> Iterator[str]:
    """Those that `text` holds neither as they are nor as JSON escapes."""
    held = set() if text.isascii() else set(text)
    held.update(_ESCAPED_PAIR.findall(text))
    for mark in map(chr, chain(*_CANDIDATES)):
        if mark not in held and as_json(mark) not in held:
            yield mark
    raise ValueError("the chat holds every one of the 43,000 rare characters that could mark places in it")


def shared_length(first: Sequence[Any], second: Sequence[Any]) -> int:
    """The length of the common prefix of two texts, or of two lists."""
    return bisect_left(range(len(first)), True, key=lambda at: first[: at + 1] != second[: at + 1])


def as_json(text: str) -> str:
    return json.dumps(text)[1:-1]
