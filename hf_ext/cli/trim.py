"""`hf-ext trim`: cut a model's vocabulary down to the languages of a corpus."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from hf_ext.cli.corpora import Field, Files, SkipBadRows, corpus
from hf_ext.cli.push import Private, Push, checked_repo
from hf_ext.cli.terminal import AsJson, Model, Revision, tell, write, write_json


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
    from hf_ext.model import reading as checkpoint
    from hf_ext.refit import trim as pipeline
    from hf_ext.refit.choose.scripts import checked_names
    from hf_ext.storage.downloading import find
    from hf_ext.storage.staging import check_output_folder
    from hf_ext.tokenizer.kinds import load_pipeline

    # All that can be refused comes before the weights are downloaded.
    scripts = checked_names(script or ())
    check_output_folder(output)
    documents = read_documents(corpus(files, skip_bad_rows), field)
    repo = checked_repo(push, private)
    place = find(model, **({"revision": revision} if revision else {}))
    tokenizer = load_pipeline(place)
    pipeline.check_size(tokenizer, vocab_size)

    loaded = None if tokenizer_only else checkpoint.load_model(place)
    report = pipeline.trim_documents(
        loaded, tokenizer, documents, vocab_size, scripts, output, place=place, repo_id=repo
    )
    if as_json:
        write_json({**report.to_dict(), "output": str(output)})
    else:
        write(f"{report}\n\nSaved {'the model' if loaded else 'a tokenizer alone'} to {output}\n")
    if repo:
        tell(f"Uploaded to {_upload(output, repo, private)}")


def _upload(folder: Path, repo: str, private: bool) -> str:
    """Every file: the folder was empty, so all in it belongs to the model."""
    from hf_ext.storage import uploading

    written = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    patterns = (*uploading.ALL_FILES, *(name for name in written if name != "README.md"))
    try:
        commit: Any = uploading.upload(folder, repo, patterns, private=private or None)
    except OSError as error:
        retry = shlex.join(["hf", "upload", repo, str(folder.absolute()), ".", *["--private"] * private])
        raise OSError(f"{error}. The work is saved in {folder}; to try again, run: {retry}") from error
    return str(commit.repo_url)
