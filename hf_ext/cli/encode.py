"""`hf-ext encode`: text to ids, printed or written as shards."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal

import typer

from hf_ext.cli.showing import progress
from hf_ext.cli.terminal import AsJson, Field, Model, tell, write, write_json


def encode(
    model: Model,
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE...]", help="Files or folders. [default: standard input]"),
    ] = None,
    text: Annotated[str | None, typer.Option(help="Encode this text, in place of files.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write .npy shards to this folder.")
    ] = None,
    unit: Annotated[
        Literal["file", "paragraph", "line"] | None,
        typer.Option(help="What one document of a text file is. [default: file; paragraph for shards]"),
    ] = None,
    field: Field = None,
    tokens: Annotated[bool, typer.Option("--tokens", help="Print the tokens above their ids.")] = False,
    special_tokens: Annotated[
        bool, typer.Option(help="Add those that the tokenizer puts around a text.")
    ] = True,
    append_eos: Annotated[
        bool, typer.Option("--append-eos", help="End each document with the eos token.")
    ] = False,
    split_special_tokens: Annotated[
        bool, typer.Option("--split-special-tokens", help="Keep it as text if a document spells one.")
    ] = False,
    missing_bytes: Annotated[
        Literal["warn", "raise", "ignore"], typer.Option(help="What to do about a byte that has no token.")
    ] = "warn",
    shard_tokens: Annotated[
        int, typer.Option(min=1, help="Start a new shard after this many tokens.")
    ] = 16_777_216,
    as_json: AsJson = False,
) -> None:
    """Turn text into ids: a line for each document, or shards that numpy can memory-map."""
    from hf_ext.corpus.documents import batches, read_documents
    from hf_ext.corpus.files import STDIN
    from hf_ext.engine.options import EncodeOptions
    from hf_ext.shards.encoding import DocumentEncoder
    from hf_ext.shards.writing import write_shards
    from hf_ext.storage.staging import check_output_folder

    if text is not None and files:
        raise ValueError("give either --text or files, not both")
    if output:
        check_output_folder(output)
    options = EncodeOptions((), special_tokens, split_special_tokens, missing_bytes=missing_bytes)
    encoder = DocumentEncoder.load(model, options, append_eos)
    source = (files or [Path(STDIN)]) if text is None else iter([text])

    if output:
        with progress("Encoding") as on_read:
            documents = read_documents(source, field, unit=unit or "paragraph", on_read=on_read)
            manifest = write_shards(encoder, documents, output, shard_tokens)
        if as_json:
            write_json(manifest)
        else:
            tell(f"Wrote {manifest['tokens']:,} tokens of {manifest['documents']:,} documents to {output}")
        return

    engine = encoder.engine
    for batch in batches(read_documents(source, field, unit=unit or "file")):
        flat, bounds = encoder.encode(batch)
        for ids in (flat[start:end].tolist() for start, end in pairwise(bounds)):
            shown = [engine.shown(engine.id_to_token(id_) or "") for id_ in ids] if tokens else None
            _print_row(ids, shown, as_json)


def _print_row(ids: list[int], tokens: list[str] | None, as_json: bool) -> None:
    if as_json:
        write_json({"ids": ids} if tokens is None else {"ids": ids, "tokens": tokens})
    elif tokens is None:
        print(" ".join(map(str, ids)))
    else:
        widths = [max(len(token), len(str(id_))) for token, id_ in zip(tokens, ids, strict=True)]
        for row in (tokens, ids):
            write(
                "  ".join(str(cell).ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
                + "\n"
            )
