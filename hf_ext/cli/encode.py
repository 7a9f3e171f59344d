"""`hf-ext encode`: text to ids, printed or written as shards."""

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
    missing_bytes: Annotated[
        Literal["warn", "raise", "ignore"], typer.Option(help="What to do about a byte that has no token.")
    ] = "warn",
    shard_tokens: Annotated[
        int, typer.Option(min=1, help="Start a new shard after this many tokens.")
    ] = 16_777_216,
    as_json: AsJson = False,
) -> None:
    """Turn text into ids: a line for each document, or shards that numpy can memory-map."""
    from hf_ext.corpus import STDIN, batches, read_documents
    from hf_ext.engine import settings
    from hf_ext.engine.files import check_output_folder
    from hf_ext.engine.options import EncodeOptions
    from hf_ext.engine.shards import write_shards

    if text is not None and files:
        raise ValueError("give either --text or files, not both")
    if output:
        check_output_folder(output)
    engine, config = settings.load(model)
    if append_eos and not config.get("eos_token"):
        raise ValueError(f"{model}: --append-eos needs an eos token, and this tokenizer names none")
    end_id = engine.token_to_id(config["eos_token"]) if append_eos else None
    options = EncodeOptions(add_special_tokens=special_tokens, missing_bytes=missing_bytes)
    if engine.encode(("",), options)[0]["input_ids"][0][-1:] == [end_id]:
        end_id = None  # the tokenizer appends it already
    source = (files or [Path(STDIN)]) if text is None else iter([text])

    if output:
        with progress("Encoding") as on_read:
            documents = read_documents(source, field, unit=unit or "paragraph", on_read=on_read)
            output.mkdir(parents=True, exist_ok=True)
            manifest = write_shards(engine, documents, output, options, shard_tokens, end_id)
        if as_json:
            write_json(manifest)
        else:
            tell(f"Wrote {manifest['tokens']:,} tokens of {manifest['documents']:,} documents to {output}")
        return

    for batch in batches(read_documents(source, field, unit=unit or "file")):
        for row in engine.encode(batch, options)[0]["input_ids"]:
            ids = row if end_id is None else [*row, end_id]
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
