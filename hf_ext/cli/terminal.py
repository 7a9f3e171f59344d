"""What the commands share: common options, and printing that leaves users' text as text."""

import json
import re
import sys
from typing import Annotated, Any

import typer

Model = Annotated[str, typer.Argument(metavar="MODEL", help="A Hub name, a folder or a tokenizer.json.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Revision = Annotated[str | None, typer.Option(help="A branch, tag or commit of the Hub repository.")]

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def inert(text: str) -> str:
    """With control characters spelled out, but for tabs and newlines, so that a terminal obeys none."""
    return _CONTROLS.sub(lambda control: f"\\x{ord(control[0]):02x}", text)


def write(text: str) -> None:
    """To stdout: exactly into a pipe or a file, and made inert for a terminal."""
    sys.stdout.write(inert(text) if sys.stdout.isatty() else text)
    sys.stdout.flush()


def write_json(value: Any) -> None:
    print(json.dumps(value))


def tell(message: str) -> None:
    """One line on stderr."""
    print(inert(" ".join(message.splitlines())), file=sys.stderr)


def keep_bars_out_of_logs() -> None:
    """For commands that load weights: transformers redraws its progress bars even into a file."""
    from transformers.utils import logging

    if not sys.stderr.isatty():
        logging.disable_progress_bar()
