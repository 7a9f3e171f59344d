"""Bidirectional text: which way it runs, and markup that isolates a token from the text around it."""

import re
import unicodedata
from functools import lru_cache

from markupsafe import Markup, escape

from hf_ext.reports.wording import DOTTED_CIRCLE, is_mark

_STRONG = {"L": "ltr", "R": "rtl", "AL": "rtl"}
# What a label holds besides the text itself. Some of it is in Latin letters, which say nothing of the text.
_NOTATION = re.compile(r"(<(?:0x)?[0-9A-F]{2}>|</w>|\\(?:[ntr]|x\w\w|u\w{4}|U\w{8})|##|[ĠĊ▁␣])")


def direction(text: str) -> str:
    """That of the first strong letter: "ltr" or "rtl"."""
    return next(filter(None, map(_STRONG.get, map(unicodedata.bidirectional, text))), "ltr")


def reading_order(label: str) -> str:
    """The order in which to lay out the tokens and bytes of a word: "rtl" only if all of it runs that way.

    A word with Latin letters or digits is laid out from the left, or `P y thon` would read `thon y P`.
    """
    classes = set(map(unicodedata.bidirectional, _NOTATION.sub("", label)))
    return "rtl" if classes & {"R", "AL"} and not classes & {"L", "EN", "AN"} else "ltr"


def with_bases(label: str) -> str:
    """Puts a dotted circle under each combining mark that has no letter to sit on."""
    if label.isascii():
        return label
    parts = _NOTATION.split(label)
    return "".join(DOTTED_CIRCLE + part if part and is_mark(part[0]) else part for part in parts)


@lru_cache(1 << 14)
def isolated(label: str, order: str = "ltr", *, tag: str = "bdi") -> Markup:
    """`Ġבו` runs from the right, so that its space stands at its start, and `<D7>` in it stays `<D7>`.

    In a word whose reading `order` is "rtl", a label of bytes alone runs from the right too.
    """
    label = with_bases(label)
    if order == "ltr" and all(direction(char) == "ltr" for char in label):
        return Markup(f"<{tag}>{escape(label)}</{tag}>")
    parts = _NOTATION.split(label)
    inner = "".join(f"<bdi>{escape(part)}</bdi>" if at % 2 else escape(part) for at, part in enumerate(parts))
    way = order if order == "rtl" else direction("".join(parts[::2]))
    return Markup(f'<{tag} dir="{way}">{inner}</{tag}>')
