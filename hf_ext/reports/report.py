"""What every result can do: become JSON, a page, terminal output or a notebook cell."""

import dataclasses
import os
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from rich.console import RenderableType

from hf_ext.reports import terminal, wording

if TYPE_CHECKING:
    import jinja2


class Report:
    """A frozen dataclass, with a page template of its `_view` name. `__rich__` draws it for a terminal."""

    _view: ClassVar[str]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return dataclasses.asdict(self)  # type: ignore[call-overload]

    def to_html(self) -> str:
        """A whole page, which needs no other file and no network."""
        return self._render("page.html")

    def save_html(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_bytes(self.to_html().encode())

    def _render(self, frame: str) -> str:
        return _environment().get_template(f"{self._view}.html").render(report=self, frame=frame)

    def _repr_html_(self) -> str:
        return self._render("cell.html")

    def __rich__(self) -> RenderableType:
        raise NotImplementedError

    def __repr__(self) -> str:
        return terminal.plain(self)


@cache
def _environment() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(str(files("hf_ext.templates") / "pages")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "visible": wording.visible,
        "spaced": wording.spaced,
        "counted": wording.counted,
        "number": "{:,}".format,
    }
    return environment
