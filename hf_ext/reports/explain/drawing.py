"""The parts of an explanation, drawn for a terminal."""

from rich.columns import Columns
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text
from rich.tree import Tree as Branches

from hf_ext.reports.direction import with_bases
from hf_ext.reports.explain.parts import Gap, Token, Tree, Word
from hf_ext.reports.explain.running import Line
from hf_ext.reports.terminal import hanging, indented, styled, table
from hf_ext.reports.wording import spaced, visible

_COLOURS = [f"color(16) on color({number})" for number in (153, 223, 157, 218, 189, 229)]
_MARKS = {
    "masked": "underline",
    "unmasked": "color(243)",
    "split": "on color(250)",
    "added": "bold",
    "unknown": "color(231) on color(124)",
    "lost": "strike red on default",
    "escaped": "italic",
}


def running_text(lines: list[Line]) -> Text:
    def style(places: list[int], marks: list[str]) -> str:
        return " ".join([*map(_colour, places[:1]), *(_MARKS[mark] for mark in marks)])

    return Text("\n").join(
        Text.assemble(*((run.text, style(run.places, run.marks)) for run in line.runs)) for line in lines
    )


class _Styled(Group):
    """Left out where there are no styles to explain."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        return self.renderables if console.color_system else []


def key(marks: dict[str, tuple[str, str]]) -> RenderableType:
    entries = (
        indented(Text.assemble((sample, f"{_colour(0)} {_MARKS[mark]}"), (f" {meaning}", "dim")))
        for mark, (sample, meaning) in marks.items()
    )
    return _Styled(*[Text()] * bool(marks), *entries)


def token_table(tokens: list[Token]) -> Table:
    """The text comes last, where a right-to-left script or a wide emoji cannot shift other columns."""
    columns: dict[str, list[str] | list[Text]] = {
        "id": [str(token.id) for token in tokens],
        "mask": [{True: "1", False: "0", None: ""}[token.assistant] for token in tokens],
        "token": [Text(with_bases(visible(token.token)), _colour(at)) for at, token in enumerate(tokens)],
        "score": ["" if token.score is None else f"{token.score:.2f}" for token in tokens],
        "bytes": [token.bytes for token in tokens],
        "holds": [token.remark() for token in tokens],
        "text": [with_bases(spaced(token.text)) for token in tokens],
    }
    shown = {title: cells for title, cells in columns.items() if any(cells)}
    return table(shown, zip(*shown.values(), strict=True), right=[0])


def word_story(word: Word, gaps: list[Gap], tokens: list[Token]) -> RenderableType:
    rows: list[tuple[Text, RenderableType]] = []
    if word.note:
        rows.append((Text("note", "dim"), styled(word.note)))
    if word.merges:
        steps = []
        for merge, symbols in word.steps():
            state = Text(" ").join(
                Text(symbol, "bold cyan" if at == merge.at else "dim") for at, symbol in enumerate(symbols)
            )
            steps.append((f"{merge.rank:,}", f"{merge.left} + {merge.right}", state or merge.result))
        rows.append((Text("merges", "dim"), table(("rank", "rule", "gives"), steps, right=[0])))
        trees = {token.id: token.tree for token in tokens[word.start : word.end]}
        drawn = [_branches(tree) for tree in trees.values() if tree and tree.children]
        rows.append((Text("trees", "dim"), Columns(drawn, padding=(0, 3))))
    rows += [(Text("apart", "dim"), styled(reason)) for reason in dict.fromkeys(gap.reason for gap in gaps)]
    return hanging(rows)


def _branches(tree: Tree) -> Branches:
    rank = "" if tree.rank is None else f" {tree.rank:,}"
    branches = Branches(Text.assemble(with_bases(tree.label), (rank, "dim")), guide_style="dim")
    branches.children = [_branches(child) for child in tree.children]
    return branches


def _colour(place: int) -> str:
    return _COLOURS[place % len(_COLOURS)]
