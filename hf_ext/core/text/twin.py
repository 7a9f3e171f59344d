"""Cutting text into words by the regexes themselves. The tests hold the C core against this."""

import re
from functools import cache

from hf_ext.core.text.patterns import REGEXES, SEQUENCES, Pattern
from hf_ext.core.text.unicode import ranges


def split(text: str, pattern: Pattern) -> list[str]:
    """Cuts text into words, which tokens never cross: `split("it's 42", Pattern.GPT2)`."""
    if pattern in REGEXES:
        return _compile(REGEXES[pattern]).findall(text)
    words = [text]
    for regex in SEQUENCES[pattern]:
        words = [part for word in words for part in _compile(f"({regex})").split(word) if part]
    return words


@cache
def _compile(regex: str) -> re.Pattern[str]:
    """Python's `re` has no \\p{...} and its own idea of \\s, so each class is written out."""

    def members(escape: re.Match[str]) -> str:
        return "".join(rf"\U{run[0]:08x}-\U{run[-1]:08x}" for run in ranges(escape[1] or "space"))

    def write_out(item: re.Match[str]) -> str:
        brackets = item[0] if item[0].startswith("[") else f"[{item[0]}]"
        return re.sub(r"\\p\{(\w+)\}|\\s", members, brackets)

    return re.compile(re.sub(r"\[(?:\\.|[^\]])*\]|\\p\{\w+\}|\\s", write_out, regex.replace(r"\S", r"[^\s]")))
