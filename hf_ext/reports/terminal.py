"""Each report for a terminal. Everything goes in as `Text`, so rich never reads a user's text as markup."""

import io
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from rich import box
from rich.columns import Columns
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text
from rich.tree import Tree as Branches

from hf_ext.reports.report import Report
from hf_ext.reports.wording import Sentence, spaced, visible

if TYPE_CHECKING:
    from hf_ext.reports.explanation import Explanation, Gap, Tree, Word
    from hf_ext.reports.findings import Checkup
    from hf_ext.reports.mapping import TokenMap
    from hf_ext.reports.similarity import Similar
    from hf_ext.reports.statistics import Stats

PLAIN_WIDTH = 110
_COLOURS = [f"color(16) on color({number})" for number in (153, 223, 157, 218, 189, 229)]
_SPLIT = "underline color(16) on color(250)"
_LOST = "strike red"


def plain(report: Report) -> str:
    console = Console(file=io.StringIO(), width=PLAIN_WIDTH, color_system=None, force_jupyter=False)
    with console.capture() as captured:
        console.print(report)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def _styled(sentence: Sentence) -> Text:
    return Text.assemble(
        *((f"`{part}`", "cyan") if at % 2 else part for at, part in enumerate(sentence.parts))
    )


def _heading(title: str) -> Text:
    return Text("\n" + title, "bold")


def _table(headings: Iterable[str], rows: Iterable[Iterable[str | Text]], right: Iterable[int] = ()) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, header_style="dim", collapse_padding=True)
    for at, heading in enumerate(headings):
        table.add_column(Text(heading), justify="right" if at in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(cell) if isinstance(cell, str) else cell for cell in row))
    return table


def _hanging(rows: Iterable[tuple[Text, RenderableType]]) -> RenderableType:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(overflow="fold")
    grid.add_column(overflow="fold")
    for row in rows:
        grid.add_row(*row)
    return Padding(grid, (0, 0, 0, 2), expand=False)


def _colour(place: int) -> str:
    return _COLOURS[place % len(_COLOURS)]


def explain(report: "Explanation") -> RenderableType:
    return Group(*_explain(report))


def _explain(report: "Explanation") -> Iterator[RenderableType]:
    yield Text.assemble((visible(report.model), "bold"), f": {report.summary()}\n", (report.method, "dim"))
    if report.turns:
        yield _heading("Turns")
        yield _hanging(
            (Text(visible(turn.role), "bold"), _running(report, turn.start, turn.end))
            for turn in report.turns
        )
    else:
        yield Text()
        yield Padding(_running(report), (0, 0, 0, 2), expand=False)
    for note in report.notes:
        yield Text.assemble(("\nNote: ", "bold yellow"), _styled(note))
    yield _heading("Tokens")
    yield _tokens(report)
    if report.characters:
        yield _heading("Characters of several bytes")
        yield _hanging(
            (Text(f"{found.bytes}  {visible(found.character)}"), _styled(found.reason))
            for found in report.characters
        )
    for word, gaps in report.stories():
        yield _heading(f"Word {word.label}")
        yield from _story(report, word, gaps)
    if borders := report.borders():
        yield _heading("Between words")
        for reason, pairs in borders.items():
            yield Padding(_styled(reason), (0, 0, 0, 2), expand=False)
            yield Padding(Text("   ".join(map("│".join, pairs)), "dim"), (0, 0, 0, 4), expand=False)


def _running(report: "Explanation", start: int = 0, end: int | None = None) -> Text:
    text = Text()
    for run, places in report.runs(start, end):
        unheld = _LOST if run.strip() else ""
        style = _SPLIT if places[1:] else _colour(places[0]) if places else unheld
        text.append(run, "dim" if places and report.tokens[places[0]].assistant is False else style)
    if text.plain.endswith("\n"):
        text.right_crop()
    return text


def _tokens(report: "Explanation") -> Table:
    """The text comes last, where a right-to-left script or a wide emoji cannot shift other columns."""
    tokens = report.tokens
    columns: dict[str, list[str] | list[Text]] = {
        "id": [str(token.id) for token in tokens],
        "mask": [{True: "1", False: "0", None: ""}[token.assistant] for token in tokens],
        "token": [Text(visible(token.token), _colour(at)) for at, token in enumerate(tokens)],
        "score": ["" if token.score is None else f"{token.score:.2f}" for token in tokens],
        "bytes": [token.bytes for token in tokens],
        "holds": [token.remark() for token in tokens],
        "text": [spaced(token.text) for token in tokens],
    }
    shown = {heading: cells for heading, cells in columns.items() if any(cells)}
    return _table(shown, zip(*shown.values(), strict=True), right=[0])


def _story(report: "Explanation", word: "Word", gaps: list["Gap"]) -> Iterator[RenderableType]:
    rows: list[tuple[Text, RenderableType]] = []
    if word.note:
        rows.append((Text("note", "dim"), _styled(word.note)))
    if word.merges:
        steps = []
        for merge, symbols in word.steps():
            state = Text(" ").join(
                Text(symbol, "bold cyan" if at == merge.at else "dim") for at, symbol in enumerate(symbols)
            )
            steps.append((f"{merge.rank:,}", f"{merge.left} + {merge.right}", state or merge.result))
        rows.append((Text("merges", "dim"), _table(("rank", "rule", "gives"), steps, right=[0])))
        trees = {token.id: token.tree for token in report.tokens[word.start : word.end]}
        drawn = [_branches(tree) for tree in trees.values() if tree and tree.children]
        rows.append((Text("trees", "dim"), Columns(drawn, padding=(0, 3))))
    rows += [(Text("apart", "dim"), _styled(reason)) for reason in dict.fromkeys(gap.reason for gap in gaps)]
    yield _hanging(rows)


def _branches(tree: "Tree") -> Branches:
    rank = "" if tree.rank is None else f" {tree.rank:,}"
    branches = Branches(Text.assemble(tree.label, (rank, "dim")), guide_style="dim")
    branches.children = [_branches(child) for child in tree.children]
    return branches


def stats(report: "Stats") -> RenderableType:
    parts: list[RenderableType] = []
    for rows in report.by_text():
        cells = [row.cells() for row in rows]
        lines = [(heading, *(column[heading] for column in cells)) for heading in cells[0]]
        headings = ("", *("/\n".join(visible(row.model).rsplit("/", 1)) for row in rows))
        parts += [
            Text.assemble("\n" if parts else "", (visible(rows[0].text), "bold"), f": {rows[0].summary()}"),
            _table(headings, lines, right=range(1, len(headings))),
        ]
    return Group(*parts)


def similar(report: "Similar") -> RenderableType:
    rows = ((f"{match.cosine:.3f}", str(match.id), spaced(match.text)) for match in report.neighbours)
    return Group(*map(_styled, report.notes), Text(), _table(("cosine", "id", "token"), rows, right=(0, 1)))


def check(report: "Checkup") -> RenderableType:
    parts: list[RenderableType] = []
    for finding in report.findings:
        colour = "bold red" if finding.severity == "error" else "bold yellow"
        lines = {"problem": finding.problem, "example": finding.example, "remedy": finding.remedy}
        parts += [
            Text.assemble((finding.severity, colour), (f" {finding.check}", "bold")),
            _hanging((Text(name, "dim"), _styled(sentence)) for name, sentence in lines.items()),
            Text(),
        ]
    parts += [Text.assemble(("passed", "green"), f" {name}") for name in report.passed]
    parts += [Text(f"skipped {name}: {visible(reason)}", "dim") for name, reason in report.skipped.items()]
    return Group(*parts, Text(f"{visible(report.model)}: {report.summary()}", "bold"))


def token_map(report: "TokenMap") -> RenderableType:
    return Text(f"{visible(report.model)}: a map of {report.summary()}")
