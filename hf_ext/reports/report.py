"""What every result can do: become JSON, a page, terminal output or a notebook cell."""

import dataclasses
import os
from pathlib import Path
from typing import Any, ClassVar

from rich.console import RenderableType

from hf_ext.reports import terminal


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
        from hf_ext.reports.pages import environment

        return environment().get_template(f"{self._view}.html").render(report=self, frame=frame)

    def _repr_html_(self) -> str:
        return self._render("cell.html")

    def __rich__(self) -> RenderableType:
        raise NotImplementedError

    def __repr__(self) -> str:
        return terminal.plain(self)
