"""Which way a text runs, and markup that keeps a token from being reordered with what stands around it."""

import re
import unicodedata
from functools import lru_cache

from markupsafe import Markup, escape

_STRONG = {"L": "ltr", "R": "rtl", "AL": "rtl"}
# What a label holds besides the text itself. Some of it is in Latin letters, which say nothing of the text.
_NOTATION = re.compile(r"(<(?:0x)?[0-9A-F]{2}>|</w>|\\(?:[ntr]|x\w\w|u\w{4}|U\w{8})|##|[ĠĊ▁␣])")


def direction(text: str) -> str:
    """That of the first strong letter: "ltr" or "rtl"."""
    return next(filter(None, map(_STRONG.get, map(unicodedata.bidirectional, text))), "ltr")


def label_direction(label: str) -> str:
    return direction(_NOTATION.sub("", label))


@lru_cache(1 << 14)
def isolated(label: str, tag: str = "bdi") -> Markup:
    """`Ġבו` runs from the right, so that its space stands at its start, and `<D7>` in it stays `<D7>`."""
    if all(direction(char) == "ltr" for char in label):
        return Markup(f"<{tag}>{escape(label)}</{tag}>")
    parts = _NOTATION.split(label)
    inner = "".join(f"<bdi>{escape(part)}</bdi>" if at % 2 else escape(part) for at, part in enumerate(parts))
    return Markup(f'<{tag} dir="{label_direction(label)}">{inner}</{tag}>')
