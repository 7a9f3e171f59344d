"""The pieces of a report in a terminal. All goes in as `Text`, so rich never reads users' text as markup."""

import io
from collections.abc import Iterable

from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from hf_ext.reports.direction import with_bases
from hf_ext.reports.wording import Sentence

PLAIN_WIDTH = 110


def plain(report: RenderableType) -> str:
    console = Console(file=io.StringIO(), width=PLAIN_WIDTH, color_system=None, force_jupyter=False)
    with console.capture() as captured:
        console.print(report)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def styled(sentence: Sentence) -> Text:
    return Text.assemble(
        *((f"`{with_bases(part)}`", "cyan") if at % 2 else part for at, part in enumerate(sentence.parts))
    )


def heading(title: str) -> Text:
    return Text("\n" + title, "bold")


def table(headings: Iterable[str], rows: Iterable[Iterable[str | Text]], right: Iterable[int] = ()) -> Table:
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, header_style="dim", collapse_padding=True)
    for at, title in enumerate(headings):
        drawn.add_column(Text(title), justify="right" if at in right else "left", overflow="fold")
    for row in rows:
        drawn.add_row(*(Text(cell) if isinstance(cell, str) else cell for cell in row))
    return drawn


def hanging(rows: Iterable[tuple[Text, RenderableType]]) -> RenderableType:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(overflow="fold")
    grid.add_column(overflow="fold")
    for row in rows:
        grid.add_row(*row)
    return indented(grid)


def indented(content: RenderableType, by: int = 2) -> RenderableType:
    return Padding(content, (0, 0, 0, by), expand=False)
