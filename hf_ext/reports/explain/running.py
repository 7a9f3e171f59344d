"""The text itself, in lines and runs that each belong to the same tokens."""

from dataclasses import dataclass
from itertools import groupby

from hf_ext.reports.direction import direction
from hf_ext.reports.explain.parts import Token
from hf_ext.reports.wording import visible

_JOINERS = "\u200c\u200d"  # they stay as they are, or emoji and Persian would fall apart


@dataclass(frozen=True)
class Run:
    text: str
    places: list[int]  # of the tokens that hold it: none, one or several
    marks: list[str]  # how it is drawn; each has an entry in the legend


@dataclass(frozen=True)
class Line:
    direction: str
    runs: list[Run]


def lines_of(text: str, tokens: list[Token], start: int, end: int) -> list[Line]:
    """A line follows its first strong letter. Those of an added token, such as `[INST]`, do not count."""
    holders: list[list[int]] = [[] for _ in text]
    for place, token in enumerate(tokens):
        for at in range(token.start, token.end):
            holders[at].append(place)
    lines = []
    while start < end:
        stop = text.find("\n", start, end) + 1 or end
        runs, letters = [], ""
        for (places, hidden), group in groupby(
            range(start, stop), lambda at: (holders[at], _hidden(text[at]))
        ):
            raw = "".join(text[at] for at in group)
            marks = _marks(raw, [tokens[place] for place in places], hidden)
            letters += "" if "added" in marks else raw
            runs.append(
                Run((visible(raw) if hidden else raw).replace("\n", "↵" * bool(places)), places, marks)
            )
        lines.append(Line(direction(letters), runs))
        start = stop
    return lines


def _hidden(char: str) -> bool:
    return char != "\n" and char not in _JOINERS and visible(char) != char


def _marks(raw: str, holders: list[Token], hidden: bool) -> list[str]:
    kinds = {token.kind for token in holders}
    found = {
        "split": len(holders) > 1,
        "added": "added" in kinds,
        "unknown": "unknown" in kinds,
        "lost": not holders and not raw.isspace(),
        "escaped": hidden,
        "masked": any(token.assistant for token in holders),
        "unmasked": bool(holders) and all(token.assistant is False for token in holders),
    }
    return [mark for mark, applies in found.items() if applies]
