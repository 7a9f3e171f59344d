"""Cutting a text file into documents."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, TypeAlias

from hf_ext.corpus.files import not_utf8

Unit: TypeAlias = Literal["paragraph", "line", "file"]

LONGEST_PARAGRAPH = 1 << 20  # characters; a longer one is cut, so that any file streams
# A line of only spaces is blank too. Its line end is left to the next match, which may be in the next block.
_SEPARATORS = {"paragraph": re.compile(r"\n[ \t]*(?=\n)"), "line": re.compile(r"\n(?:[ \t]*(?=\n))?")}


class Continuation(list[str]):
    """More of the document before."""


def read_prose(blocks: Iterable[str], label: str, unit: Unit | None) -> Iterator[list[str]]:
    """The documents, a few at a time. With no `unit`, the file is one document, which comes in blocks."""
    blocks = _checked(blocks, label)
    if unit is None:
        yield [next(blocks, "")]
        yield from (Continuation([block]) for block in blocks)
        return
    if unit == "file":
        yield ["".join(blocks)]
        return
    rest = "\n"
    for block in blocks:
        *whole, rest = _SEPARATORS[unit].split(rest + block)
        if len(rest) > LONGEST_PARAGRAPH:
            at = next((at for at in (rest.rfind("\n"), rest.rfind(" ")) if at > 0), len(rest))
            whole.append(rest[:at])
            rest = rest[at:]
        yield list(filter(None, (text.strip("\n") for text in whole)))
    if rest := rest.strip("\n"):
        yield [rest]


def _checked(blocks: Iterable[str], label: str) -> Iterator[str]:
    line = 1
    for block in blocks:
        if error := not_utf8(block, label, line):
            raise error
        line += block.count("\n")
        yield block
