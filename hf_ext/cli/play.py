"""`hf-ext play`: a live page for trying tokenizers."""

from importlib.util import find_spec
from typing import Annotated

import typer

from hf_ext.cli.terminal import Revision, write


def play(
    models: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MODEL]...", help="Up to three Hub names, folders or tokenizer.json files."),
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="0 takes any. [default: 7860, or a free one]")
    ] = None,
    revision: Revision = None,
) -> None:
    """Open a local page that tokenizes texts and chats as you type, chunks documents, and trains a BPE."""
    if find_spec("gradio") is None:
        raise ImportError('the playground needs the extra "play": pip install "hf-ext[play]"')
    from hf_ext.playground.server import serve

    serve(models or [], port, revision, lambda address: write(f"Open {address} and press Ctrl+C to stop.\n"))
