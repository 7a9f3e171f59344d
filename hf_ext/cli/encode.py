"""`hf-ext encode`: text to ids, printed or written as shards."""

import sys
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from hf_ext.cli.corpora import FILES_HELP, Field, SkipBadRows, corpus
from hf_ext.cli.showing import progress
from hf_ext.cli.terminal import AsJson, Model, Revision, tell, write, write_json

if TYPE_CHECKING:
    from hf_ext.storage.downloading import Place

_SHARD_TOKENS = 16_777_216


def encode(
    model: Model,
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE...]", help=f"{FILES_HELP} [default: -]"),
    ] = None,
    text: Annotated[str | None, typer.Option(help="Encode this text, in place of files.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write shards to this folder.")
    ] = None,
    unit: Annotated[
        Literal["file", "paragraph", "line"] | None,
        typer.Option(help="What one document of a text file is. [default: file; paragraph for shards]"),
    ] = None,
    field: Field = None,
    skip_bad_rows: SkipBadRows = False,
    tokens: Annotated[bool, typer.Option("--tokens", help="Print the tokens above their ids.")] = False,
    special_tokens: Annotated[
        bool, typer.Option(help="Add those that the tokenizer puts around a text.")
    ] = True,
    append_eos: Annotated[
        bool | None,
        typer.Option(help="End each document with eos. [default: in shards, if nothing else parts them]"),
    ] = None,
    split_special_tokens: Annotated[
        bool | None,
        typer.Option(help="Keep it as text if a document spells a control token. [default: in shards]"),
    ] = None,
    missing_bytes: Annotated[
        Literal["raise", "warn", "ignore"], typer.Option(help="What to do about text that has no token.")
    ] = "raise",
    shard_tokens: Annotated[
        int, typer.Option(min=1, help="Start a new shard after this many tokens.")
    ] = _SHARD_TOKENS,
    revision: Revision = None,
    as_json: AsJson = False,
) -> None:
    """Turn texts and chats into ids: a line for each document, or shards to train on."""
    from hf_ext.corpus.documents import batches, read_corpus
    from hf_ext.corpus.finding import STDIN
    from hf_ext.engine.options import EncodeOptions
    from hf_ext.shards.chats import ChatEncoder
    from hf_ext.shards.encoding import DocumentEncoder
    from hf_ext.shards.writing import write_shards
    from hf_ext.storage.downloading import find
    from hf_ext.storage.staging import check_output_folder

    if text is not None and files:
        raise ValueError("give either --text or files, not both")
    for flag, reason, idle in (
        ("--tokens", "shards hold ids", tokens and output),
        ("--shard-tokens", "there is no -o", shard_tokens != _SHARD_TOKENS and not output),
        ("--field", "--text is one document", field and text is not None),
        ("--unit", "--text is one document", unit and text is not None),
    ):
        if idle:
            tell(f"warning: {flag} is not used, as {reason}")
    if output:
        check_output_folder(output)
    else:
        append_eos = bool(append_eos)
    place = find(model, revision=revision)
    as_text = bool(output) if split_special_tokens is None else split_special_tokens
    encoder = DocumentEncoder.load(
        place, EncodeOptions((), special_tokens, as_text, missing_bytes=missing_bytes), append_eos
    )
    chats = ChatEncoder(partial(_load, place, missing_bytes), bool(append_eos), needs_reply=bool(output))
    read = partial(
        read_corpus, of_chat=chats, field=field, fault_of=encoder.fault_of if encoder.may_refuse else None
    )
    source = corpus(files or [Path(STDIN)], skip_bad_rows) if text is None else iter([text])

    if output:
        with progress("Encoding") as on_read:
            documents = read(source, unit=unit or "paragraph", on_read=on_read)
            manifest = write_shards(encoder, documents, output, shard_tokens)
        if as_json:
            write_json(manifest)
        else:
            tell(f"Wrote {manifest['tokens']:,} tokens of {manifest['documents']:,} documents to {output}")
        return

    engine = encoder.engine
    for batch in batches(read(source, unit=unit or "file")):
        flat, bounds = encoder.encode(tuple(document for document in batch if isinstance(document, str)))
        rows = (flat[start:end].tolist() for start, end in pairwise(bounds))
        for ids in (next(rows) if isinstance(document, str) else document.ids for document in batch):
            shown = [engine.shown(engine.id_to_token(id_) or "") for id_ in ids] if tokens else None
            _print_row(ids, shown, as_json)
    sys.stdout.flush()  # so that a full disk is this command's error


def _load(place: "Place", missing_bytes: str) -> object:
    from hf_ext.tokenizer.kinds import load_pipeline

    return load_pipeline(place, missing_bytes=missing_bytes)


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
