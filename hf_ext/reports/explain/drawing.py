"""The parts of an explanation, drawn for a terminal."""

from rich.columns import Columns
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text
from rich.tree import Tree as Branches

from hf_ext.reports.explain.parts import Gap, Token, Tree, Word
from hf_ext.reports.terminal import hanging, styled, table
from hf_ext.reports.wording import spaced, visible

_COLOURS = [f"color(16) on color({number})" for number in (153, 223, 157, 218, 189, 229)]
_SPLIT = "underline color(16) on color(250)"
_LOST = "strike red"


def running_text(runs: list[tuple[str, list[int]]], tokens: list[Token]) -> Text:
    text = Text()
    for run, places in runs:
        unheld = _LOST if run.strip() else ""
        style = _SPLIT if places[1:] else _colour(places[0]) if places else unheld
        text.append(run, "dim" if places and tokens[places[0]].assistant is False else style)
    if text.plain.endswith("\n"):
        text.right_crop()
    return text


def token_table(tokens: list[Token]) -> Table:
    """The text comes last, where a right-to-left script or a wide emoji cannot shift other columns."""
    columns: dict[str, list[str] | list[Text]] = {
        "id": [str(token.id) for token in tokens],
        "mask": [{True: "1", False: "0", None: ""}[token.assistant] for token in tokens],
        "token": [Text(visible(token.token), _colour(at)) for at, token in enumerate(tokens)],
        "score": ["" if token.score is None else f"{token.score:.2f}" for token in tokens],
        "bytes": [token.bytes for token in tokens],
        "holds": [token.remark() for token in tokens],
        "text": [spaced(token.text) for token in tokens],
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
    branches = Branches(Text.assemble(tree.label, (rank, "dim")), guide_style="dim")
    branches.children = [_branches(child) for child in tree.children]
    return branches


def _colour(place: int) -> str:
    return _COLOURS[place % len(_COLOURS)]
