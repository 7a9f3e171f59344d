"""`hf-ext explain`: why a text was tokenized as it was."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from hf_ext.cli.showing import Html, check_output_file, show
from hf_ext.cli.terminal import AsJson, Model, Revision

_LARGEST_INPUT = 1 << 20  # characters; far more than can be drawn


def explain(
    model: Model,
    text: Annotated[
        str | None, typer.Argument(metavar="[TEXT]", help="[default: standard input]", show_default=False)
    ] = None,
    chat: Annotated[
        bool,
        typer.Option(
            "--chat", help='TEXT is JSON: a list of messages, or a row with "messages" and "tools".'
        ),
    ] = False,
    special_tokens: Annotated[
        bool, typer.Option(help="Add those that the tokenizer puts around a text.")
    ] = True,
    html: Html = None,
    as_json: AsJson = False,
    revision: Revision = None,
) -> None:
    """Show the tokens of a text or a chat, the merges that built them, and why others did not happen."""
    check_output_file(html)
    text = _read_input() if text is None else text
    with _uncollected():
        from hf_ext.reports.explain.chat import parse_chat
        from hf_ext.reports.explain.work import explain

        asked = parse_chat(text) if chat else text
        show(explain(model, asked, add_special_tokens=special_tokens, revision=revision), as_json, html)


@contextmanager
def _uncollected() -> Iterator[None]:
    """Pauses the garbage collector, whose scans of modules and the vocabulary slow this short command."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _read_input() -> str:
    from hf_ext.corpus.files import not_utf8, standard_input

    file, text = standard_input(), ""
    for block in file.blocks():
        if len(text := text + block) > _LARGEST_INPUT:
            raise ValueError(
                "standard input is too long to draw; explain a part of it, or measure it with stats"
            )
    if error := not_utf8(text, file.label, 1):
        raise error
    return text
