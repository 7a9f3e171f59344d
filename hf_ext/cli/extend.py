"""`hf-ext extend`: fit a model's vocabulary to the language of a corpus."""

from pathlib import Path
from typing import Annotated

import typer

from hf_ext.cli.corpora import Field, Files, SkipBadRows, corpus
from hf_ext.cli.push import Private, Push, checked_repo, deliver
from hf_ext.cli.terminal import AsJson, Revision, keep_bars_out_of_logs, tell

_INTERRUPTED = 130


def extend(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A Hub name or a folder. It is not changed.")],
    files: Files,
    output: Annotated[Path, typer.Option("--output", "-o", help="A new folder for the extended model.")],
    new_tokens: Annotated[int, typer.Option(help="Tokens to add, missing bytes included.")] = 4096,
    minutes: Annotated[
        float | None,
        typer.Option(help="Wall time to train for; measuring and a last fit come on top. [default: 10]"),
    ] = None,
    steps: Annotated[int | None, typer.Option(help="Train for this many steps instead.")] = None,
    keep: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Text or chats to cut and predict as before; repeatable."),
    ] = None,
    eval_: Annotated[
        list[Path] | None,
        typer.Option(
            "--eval", metavar="FILE", help="Text of another kind, for the report to score; repeatable."
        ),
    ] = None,
    train_body: Annotated[
        bool, typer.Option("--train-body", help="Train the layers in full, not by LoRA. Meant for a GPU.")
    ] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on with the unfinished run in the output folder.")
    ] = False,
    batch_size: Annotated[
        int | None,
        typer.Option(help="Windows of 128 tokens in a step: 4 on a CPU, else as many as fit, up to 32."),
    ] = None,
    seed: int = 0,
    device_map: Annotated[str | None, typer.Option(help="As in transformers, such as auto.")] = None,
    offload_folder: Annotated[Path | None, typer.Option(help="Where layers may go on disk.")] = None,
    field: Field = None,
    skip_bad_rows: SkipBadRows = False,
    revision: Revision = None,
    push: Push = None,
    private: Private = False,
    as_json: AsJson = False,
    freeze_body: Annotated[
        bool, typer.Option("--freeze-body", help="Leave the model's layers as they are.")
    ] = False,
    keep_tied: Annotated[
        bool, typer.Option("--keep-tied", help="Keep a tied head tied: a smaller model, and a worse one.")
    ] = False,
) -> None:
    """Add tokens for a new language to a model, train their rows, and report what changed."""
    from hf_ext.model.load import load
    from hf_ext.refit import checks
    from hf_ext.refit import extend as pipeline

    keep_bars_out_of_logs()
    # `extend` checks these too, but by then a large model has been downloaded and loaded.
    checks.check_amounts(new_tokens, minutes, steps, batch_size)
    checks.check_output(output, resume)
    repo = checked_repo(push, private)
    loaded, tokenizer = load(model, revision=revision, device_map=device_map, offload_folder=offload_folder)
    report = pipeline.extend(
        loaded,
        tokenizer,
        corpus(files, skip_bad_rows),
        new_tokens,
        minutes=minutes,
        steps=steps,
        keep=corpus(keep or (), skip_bad_rows),
        eval=corpus(eval_, skip_bad_rows) if eval_ else None,
        field=field,
        train_body=train_body,
        freeze_body=freeze_body,
        keep_tied=keep_tied,
        batch_size=batch_size,
        seed=seed,
        output=output,
        resume=resume,
    )
    deliver(loaded, tokenizer, report, output, None if report.interrupted else repo, private, as_json)
    if report.interrupted:
        tell("To go on training, run the same command with --resume.")
        raise typer.Exit(_INTERRUPTED)
