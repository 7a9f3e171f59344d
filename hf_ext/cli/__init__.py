"""The `hf-ext` command. Each subcommand is a module that parses, calls and prints.

They import the rest of the package inside their functions, so that `--help` answers at once.
"""

import io
import os
import sys
import warnings

import typer

from hf_ext.cli.chat import chat
from hf_ext.cli.check import check
from hf_ext.cli.chunk import chunk
from hf_ext.cli.decode import decode
from hf_ext.cli.distill import distill
from hf_ext.cli.embed import embed
from hf_ext.cli.encode import encode
from hf_ext.cli.explain import explain
from hf_ext.cli.export import export
from hf_ext.cli.extend import extend
from hf_ext.cli.map import map_
from hf_ext.cli.play import play
from hf_ext.cli.push import push
from hf_ext.cli.serve import PASS_THROUGH, serve
from hf_ext.cli.similar import similar
from hf_ext.cli.stats import ManyTexts, stats
from hf_ext.cli.terminal import tell
from hf_ext.cli.train import train
from hf_ext.cli.trim import trim

app = typer.Typer(
    help="Exact, fast tokenizers and embeddings for Hugging Face models.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(chat)
app.command(context_settings=PASS_THROUGH)(serve)
app.command()(train)
app.command()(extend)
app.command()(trim)
app.command()(export)
app.command()(chunk)
app.command()(distill)
app.command()(embed)
app.command()(encode)
app.command(context_settings={"ignore_unknown_options": True})(decode)  # -100 is an id
app.command()(explain)
app.command()(play)
app.command(cls=ManyTexts)(stats)
app.command()(similar)
app.command("map")(map_)
app.command()(check)
app.command()(push)


def main(arguments: list[str] | None = None) -> None:
    """Runs a command. Bad input or a missing extra gives one line on stderr, and exit status 1."""
    _use_utf8()
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: tell(f"warning: {message}")
        try:
            app(arguments, prog_name="hf-ext")
        except (ImportError, OSError, TypeError, ValueError, MemoryError) as error:
            if os.environ.get("HF_EXT_TRACEBACK"):
                raise
            tell(f"error: {str(error) or type(error).__name__}")
            sys.exit(1)


def _use_utf8() -> None:
    """On Windows a pipe or a file gets a legacy code page, which cannot hold most of the world's text."""
    for stream, encoding in ((sys.stdin, "utf-8-sig"), (sys.stdout, "utf-8"), (sys.stderr, "utf-8")):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors=stream.errors)
