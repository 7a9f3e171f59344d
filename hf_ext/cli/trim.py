"""`hf-ext trim`: cut a model's vocabulary down to the languages of a corpus."""

from pathlib import Path
from typing import Annotated, Any

import typer

from hf_ext.cli.corpora import Field, Files, SkipBadRows, corpus
from hf_ext.cli.push import Private, Push, checked_repo, deliver
from hf_ext.cli.terminal import AsJson, Model, Revision, keep_bars_out_of_logs


def trim(
    model: Model,
    files: Files,
    output: Annotated[Path, typer.Option("--output", "-o", help="A new folder for the trimmed model.")],
    vocab_size: Annotated[
        int | None, typer.Option(help="Tokens in all. Without it, the corpus's scripts stay whole.")
    ] = None,
    script: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="One more script, such as Greek; repeatable.")
    ] = None,
    tokenizer_only: Annotated[
        bool, typer.Option("--tokenizer-only", help="Trim the tokenizer, and leave out the model.")
    ] = False,
    field: Field = None,
    skip_bad_rows: SkipBadRows = False,
    revision: Revision = None,
    push: Push = None,
    private: Private = False,
    as_json: AsJson = False,
) -> None:
    """Drop the tokens that a corpus's languages do not need, and report what changed."""
    from hf_ext.corpus.documents import read_documents
    from hf_ext.embedding.static_folder import is_static, tokenizer_place
    from hf_ext.model.reading import has_model, read_model
    from hf_ext.refit import trim as pipeline
    from hf_ext.refit.choose.scripts import checked_names
    from hf_ext.static.embedding import TextEmbedding
    from hf_ext.storage.downloading import find
    from hf_ext.storage.staging import check_output_folder
    from hf_ext.tokenizer.kinds import load_pipeline

    keep_bars_out_of_logs()
    # All that can be refused comes before the weights are downloaded.
    scripts = checked_names(script or ())
    check_output_folder(output)
    documents = read_documents(corpus(files, skip_bad_rows), field)
    repo = checked_repo(push, private)
    place = find(model, **({"revision": revision} if revision else {}))
    tokenizer = load_pipeline(tokenizer_place(place))
    pipeline.check_size(tokenizer, vocab_size)

    loaded: Any = None
    if not tokenizer_only and is_static(place):
        loaded = TextEmbedding.from_pretrained(place)
    elif not tokenizer_only and has_model(place):
        loaded = read_model(place)
    report = pipeline.trim(loaded, tokenizer, documents, vocab_size, scripts=scripts, output=output)
    deliver(loaded, tokenizer, report, output, repo, private, as_json)
