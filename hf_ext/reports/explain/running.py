"""The text itself, in lines and runs that each belong to the same tokens."""

from dataclasses import dataclass
from itertools import groupby

from hf_ext.reports.direction import direction, with_bases
from hf_ext.reports.explain.parts import Token
from hf_ext.reports.wording import visible

# Joiners and emoji presentation selectors are left unescaped, or emoji and Persian would fall apart.
_JOINERS = "\u200c\u200d\ufe0e\ufe0f"


@dataclass(frozen=True)
class Run:
    text: str
    places: list[int]  # of the tokens that hold it: none, one or several
    marks: list[str]  # how it is drawn; each has an entry in the legend


@dataclass(frozen=True)
class Line:
    direction: str
    runs: list[Run]


def lines_of(text: str, tokens: list[Token], dropped: list[int], start: int, end: int) -> list[Line]:
    """A line follows its first strong letter. Those of an added token, such as `[INST]`, do not count."""
    holders: list[list[int]] = [[] for _ in text]
    for place, token in enumerate(tokens):
        for at in range(token.start, token.end):
            holders[at].append(place)
    lost = set(dropped)
    for at in lost:  # a token's span may reach across a dropped character
        holders[at] = []
    lines = []
    while start < end:
        stop = text.find("\n", start, end) + 1 or end
        runs, letters = [], ""
        for (places, is_lost, hidden), group in groupby(
            range(start, stop), lambda at: (holders[at], at in lost, _hidden(text[at], at in lost))
        ):
            raw = "".join(text[at] for at in group)
            marks = _marks([tokens[place] for place in places], is_lost, hidden)
            letters += "" if "added" in marks else raw
            shown = visible(raw) if hidden else with_bases(raw) if is_lost else raw
            runs.append(Run(shown.replace("\n", "↵" * bool(places)), places, marks))
        lines.append(Line(direction(letters), runs))
        start = stop
    return lines


def _hidden(char: str, is_lost: bool) -> bool:
    return char != "\n" and (is_lost or char not in _JOINERS) and visible(char) != char


def _marks(holders: list[Token], is_lost: bool, hidden: bool) -> list[str]:
    kinds = {token.kind for token in holders}
    found = {
        "split": len(holders) > 1,
        "added": "added" in kinds,
        "unknown": "unknown" in kinds,
        "lost": is_lost,
        "escaped": hidden,
        "masked": any(token.assistant for token in holders),
        "unmasked": bool(holders) and all(token.assistant is False for token in holders),
    }
    return [mark for mark, applies in found.items() if applies]
