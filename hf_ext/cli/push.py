"""`hf-ext push`: a saved folder to the Hub. Every command that makes a model ends here too."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from hf_ext.cli.terminal import AsJson, tell, write, write_json

Push = Annotated[str | None, typer.Option(metavar="REPO", help="Upload the result to this Hub repository.")]
Private = Annotated[bool, typer.Option("--private", help="Upload only to a private repository.")]
Portable = Annotated[bool, typer.Option("--portable", help="Save so that transformers 4.57 loads it too.")]


def push(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that hf-ext saved.")],
    repo: Annotated[str, typer.Argument(metavar="REPO", help="Such as me/my-tokenizer.")],
    private: Private = False,
    tokenizer_only: Annotated[
        bool, typer.Option("--tokenizer-only", help="Leave out the weights and the model's config.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Upload a folder's tokenizer, weights and card. Other files stay here."""
    from hf_ext.storage import settings
    from hf_ext.storage.uploading import check_access

    if not folder.is_dir():
        raise NotADirectoryError(f"{folder}: no such folder")
    settings.load(folder)
    url = upload_or_advise(folder, check_access(repo, private=private), private, tokenizer_only)
    if as_json:
        write_json({"url": url})
    else:
        write(f"Uploaded to {url}\n")


def deliver(
    model: Any, tokenizer: Any, report: Any, folder: Path, repo: str | None, private: bool, as_json: bool
) -> None:
    """Prints the report of a job that has saved its result, and uploads that if there is a `repo`."""
    from hf_ext.export.planning import can_export
    from hf_ext.refit.saving import write_card

    if as_json:
        write_json({**report.to_dict(), "output": str(folder)})
    else:
        write(f"{report}\n\nSaved {'a tokenizer alone ' * (model is None)}to {folder}\n")
    if can_export(folder) and not getattr(report, "interrupted", False):
        command = shlex.join(["hf-ext", "export", str(folder), "-o", f"{folder.resolve().name}.gguf"])
        tell(f"Next, for llama.cpp or Ollama: {command}")
    if repo:
        write_card(folder, model, tokenizer, report, repo)
        tell(f"Uploaded to {upload_or_advise(folder, repo, private)}")


def checked_repo(push: str | None, private: bool) -> str | None:
    """The full name of the repository for --push, once nothing is known to stand in the upload's way."""
    from hf_ext.storage.uploading import check_access

    if private and push is None:
        raise ValueError("--private goes with --push")
    return None if push is None else check_access(push, private=private)


def upload_or_advise(folder: Path, repo: str, private: bool, tokenizer_only: bool = False) -> str:
    """Returns the repository's address. An error holds the command that tries again."""
    from hf_ext.storage import uploading

    patterns = uploading.TOKENIZER_FILES if tokenizer_only else uploading.ALL_FILES
    try:
        commit: Any = uploading.upload(folder, repo, patterns, private=private or None)
    except OSError as error:
        flags = [flag for flag, on in (("--private", private), ("--tokenizer-only", tokenizer_only)) if on]
        retry = shlex.join(["hf-ext", "push", str(folder.absolute()), repo, *flags])
        raise OSError(f"{error}. The work is saved in {folder}; to try again, run: {retry}") from error
    return str(commit.repo_url)
