"""The writing systems of a corpus and of a vocabulary's tokens, by their Unicode names."""

from __future__ import annotations

import codecs
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from functools import cache

from fontTools import unicodedata

# Stray quotations stay near 0.01% of a corpus's letters, and the Latin names in Hebrew text reach 0.4%.
LEAST_SHARE = 0.001
# Of the Latin letters. English has é a little more often than this, and no other accented letter.
_LEAST_ACCENTED_SHARE = 0.00001
_OF_ANY_SCRIPT = ("Zyyy", "Zinh", "Zzzz")  # digits, punctuation and emoji; accents; unassigned characters
_ASSIGNED = range(0x80, 0x34000)  # the planes above hold no letters


@cache
def script_of(char: str) -> str | None:
    """None for a character that every script uses."""
    code = unicodedata.script(char)
    return None if code in _OF_ANY_SCRIPT else str(unicodedata.script_name(code))


def scripts_in(text: str) -> set[str]:
    return set(filter(None, map(script_of, text)))


def checked_names(names: Iterable[str]) -> set[str]:
    """As Unicode spells them."""
    if isinstance(names, str):
        raise TypeError(f"scripts is a list of names; for one, pass [{names!r}]")
    codes = {name: unicodedata.script_code(name, None) for name in names}
    for name, code in codes.items():
        if code is None or code in _OF_ANY_SCRIPT:
            raise ValueError(f"{name!r} is not the name of a Unicode script, such as Latin, Cyrillic or Han")
    return set(map(unicodedata.script_name, codes.values()))


class Writing:
    """The scripts of a corpus with these counts of characters, and those that are `named` beside them."""

    def __init__(self, characters: Mapping[str, int], named: Collection[str] = ()) -> None:
        letters: Counter[str] = Counter()
        latin: Counter[str] = Counter()
        for char, count in characters.items():
            if script := script_of(char):
                letters[script] += count
            if script == "Latin":
                latin[char.lower()] += count
        self.shares = {script: count / letters.total() for script, count in letters.most_common()}
        self.scripts = [script for script, share in self.shares.items() if share >= LEAST_SHARE]
        self.scripts += sorted(set(named).difference(self.scripts))
        least = _LEAST_ACCENTED_SHARE * letters["Latin"]
        self._latin = None if "Latin" in named else {char for char, count in latin.items() if count >= least}

    def is_in_scripts(self, token: bytes) -> bool:
        """A token may open or close inside a character. Only its close tells: scripts share last bytes."""
        text, used = codecs.utf_8_decode(token, "ignore", False)
        return scripts_in(text).issubset(self.scripts) and (
            used == len(token) or token[used:] in _character_starts(tuple(self.scripts))
        )

    def has_foreign_letters(self, token: bytes) -> bool:
        """Whether it is a piece of a word in another Latin alphabet, as `ţii` is to English."""
        if self._latin is None or token.isascii() or len(text := token.decode(errors="ignore").strip()) < 2:
            return False
        return any(
            script_of(char) == "Latin" and not char.isascii() and char.lower() not in self._latin
            for char in text
        )


@cache
def _character_starts(scripts: tuple[str, ...]) -> set[bytes]:
    codes = {*map(unicodedata.script_code, scripts), "Zyyy", "Zinh"}
    spelled = (char.encode() for char in map(chr, _ASSIGNED) if unicodedata.script(char) in codes)
    return {data[:end] for data in spelled for end in range(1, len(data))}
