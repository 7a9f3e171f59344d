"""`hf-ext embed`: documents to chunks, and chunks to vectors."""

from pathlib import Path
from typing import Annotated

import typer

from hf_ext.cli.chunk import Overlap
from hf_ext.cli.corpora import Field, Files, SkipBadRows, corpus
from hf_ext.cli.showing import ModelWithTable
from hf_ext.cli.terminal import AsJson, Revision, keep_bars_out_of_logs, write, write_json


def embed(
    model: ModelWithTable,
    files: Files,
    output: Annotated[Path, typer.Option("--output", "-o", help="A new folder for the vectors.")],
    max_tokens: Annotated[
        int | None,
        typer.Option(min=1, help="The most in a chunk. [default: the model's limit; 256 if it is static]"),
    ] = None,
    overlap: Overlap = 0,
    prefix: Annotated[
        str | None, typer.Option(help="Goes before each chunk. [default: the model's prompt for documents]")
    ] = None,
    field: Field = None,
    skip_bad_rows: SkipBadRows = False,
    revision: Revision = None,
    as_json: AsJson = False,
) -> None:
    """Cut documents into chunks, and embed them with a static or an ordinary sentence-transformers model.

    Row i of vectors.npy belongs to line i of chunks.jsonl, which has the chunk's text and place.
    """
    from hf_ext.chunking.corpora import chunk_corpus
    from hf_ext.corpus.documents import read_documents
    from hf_ext.refit.progress import console_for, stage
    from hf_ext.storage.downloading import find
    from hf_ext.storage.staging import check_output_folder
    from hf_ext.vectors.embedder import Embedder
    from hf_ext.vectors.writing import CHUNKS_FILE, VECTORS_FILE, write_vectors

    keep_bars_out_of_logs()
    # A used folder and a missing file are refused before the weights are downloaded.
    check_output_folder(output)
    read_documents(source := corpus(files, skip_bad_rows), field)
    embedder = Embedder(find(model, revision=revision), max_tokens, overlap, prefix)
    with stage(console_for(True), "Embedding") as advance:

        def on_read(done: int, total: int | None) -> None:
            advance(done / total if total else 0, f"{done / 1e6:,.0f} MB read")

        chunks = chunk_corpus(embedder.chunker, source, field, on_read=on_read)
        manifest = write_vectors(output, embedder.embed(chunks), embedder.settings)
    if as_json:
        write_json(manifest | {"output": str(output)})
        return
    write(
        f"Wrote {manifest['chunks']:,} vectors of {manifest['dim']:,} dimensions to {output / VECTORS_FILE}, "
        f"and their chunks to {output / CHUNKS_FILE}\n"
    )
    if prompt := manifest["query_prompt"]:
        write(f"This model needs {prompt!r} before each query\n")
