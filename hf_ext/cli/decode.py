"""`hf-ext decode`: ids to text."""

import codecs
import json
import re
import sys
from typing import Annotated, Any

import typer

from hf_ext.cli.terminal import AsJson, Model, Revision, write, write_json


def decode(
    model: Model,
    ids: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ID...]", help="[default: standard input, a line for each text]"),
    ] = None,
    skip_special_tokens: Annotated[
        bool, typer.Option("--skip-special-tokens", help="Leave them out.")
    ] = False,
    as_json: AsJson = False,
    revision: Revision = None,
) -> None:
    """Turn ids into text. It reads what `hf-ext encode` prints, and lists such as [1, 2]."""
    from hf_ext.storage import settings

    engine, config = settings.load(model, revision=revision)
    lines = [" ".join(ids)] if ids else codecs.iterdecode(sys.stdin.buffer, "utf-8-sig")
    text = "\n"
    for number, line in enumerate(lines, 1):
        try:
            text = engine.decode(_parse(line), skip_special_tokens, config.get("model_vocab_size", 0))
        except (TypeError, ValueError) as error:
            raise ValueError(str(error) if ids else f"line {number}, {error}") from None
        if as_json:
            write_json({"text": text})
        else:
            write(text if number == 1 else "\n" + text)
    if sys.stdout.isatty() and not as_json and not text.endswith("\n"):
        print()


def _parse(line: str) -> list[Any]:
    """What is not a number stays as it is, for the decoder to name."""
    if line.startswith("{"):
        return json.loads(line).get("ids", [line])
    return [
        int(item) if re.fullmatch(r"-?[0-9]+", item) else item for item in re.findall(r"[^\s,\[\]]+", line)
    ]
