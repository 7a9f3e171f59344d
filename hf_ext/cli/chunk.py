"""`hf-ext chunk`: documents to chunks that fit a model, as JSON Lines."""

import sys
from contextlib import nullcontext
from typing import Annotated

import typer

from hf_ext.cli.corpora import Field, Files, SkipBadRows, corpus
from hf_ext.cli.showing import progress
from hf_ext.cli.terminal import Model, Revision, tell

MaxTokens = Annotated[
    int | None,
    typer.Option(
        min=1, help="The most in a chunk, with the prefix and special tokens. [default: the model's limit]"
    ),
]
Overlap = Annotated[int, typer.Option(min=0, help="The most tokens that a chunk repeats of the one before.")]
Prefix = Annotated[
    str, typer.Option(help='What the model gets before each chunk, such as "passage: ". It is only counted.')
]


def chunk(
    model: Model,
    files: Files,
    max_tokens: MaxTokens = None,
    overlap: Overlap = 0,
    prefix: Prefix = "",
    field: Field = None,
    skip_bad_rows: SkipBadRows = False,
    revision: Revision = None,
) -> None:
    """Cut documents into chunks that fit a model, and print them as JSON Lines.

    Each line has file, row, start, end, tokens and text. A text file is one document.
    """
    from hf_ext.chunking.chunks import Chunker
    from hf_ext.chunking.corpora import chunk_corpus, json_line
    from hf_ext.storage.downloading import find

    chunker = Chunker(find(model, revision=revision), max_tokens, overlap=overlap, prefix=prefix)
    count = tokens = 0
    # On a terminal the lines are the progress, and a bar would write over them.
    with nullcontext() if sys.stdout.isatty() else progress("Chunking") as on_read:
        for line in chunk_corpus(chunker, corpus(files, skip_bad_rows), field, on_read=on_read):
            sys.stdout.write(json_line(line))
            count, tokens = count + 1, tokens + line["tokens"]
    sys.stdout.flush()  # so that a full disk is this command's error
    mean = f", {tokens / count:.0f} on average" if count else ""
    tell(f"Wrote {count:,} chunk{'s' * (count != 1)} of at most {chunker.max_tokens:,} tokens{mean}")
