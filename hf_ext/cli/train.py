"""`hf-ext train`: a new tokenizer from a corpus."""

import warnings
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from hf_ext.cli.corpora import Field, Files, SkipBadRows, corpus
from hf_ext.cli.push import Portable, Private, Push, checked_repo, upload_or_advise
from hf_ext.cli.terminal import AsJson, tell, write, write_json


def train(
    files: Files,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to save into.")],
    kind: Annotated[
        Literal["char", "word", "bpe", "byte-bpe", "fallback-bpe", "wordpiece", "unigram"],
        typer.Option(help="The algorithm."),
    ] = "byte-bpe",
    vocab_size: Annotated[
        int | None, typer.Option(help="Tokens in all. Without it, char and word keep every one seen.")
    ] = None,
    field: Field = None,
    skip_bad_rows: SkipBadRows = False,
    special_token: Annotated[
        list[str] | None, typer.Option(help="One more special token; repeatable.")
    ] = None,
    pad_token: str = "<pad>",
    bos_token: str = "<bos>",
    eos_token: Annotated[
        str | None, typer.Option(help="[default: <eos>, or the chat template's stop token]")
    ] = None,
    unk_token: Annotated[
        str | None, typer.Option(help="[default: <unk>; none for char, byte-bpe and fallback-bpe]")
    ] = None,
    chat_template: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="chatml, chatml-tools, plain or a jinja2 file.")
    ] = None,
    ngram: Annotated[int | None, typer.Option(help="For word: tokens of this many characters.")] = None,
    pattern: Annotated[
        Literal["gpt2", "smollm2", "qwen", "llama3", "gpt-oss"] | None,
        typer.Option(help="For byte-bpe: the pre-tokenizer. [default: gpt2]"),
    ] = None,
    min_frequency: Annotated[
        int | None, typer.Option(min=1, help="Merge no pair that is rarer. [default: 2; for word, 1]")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the folder's tokenizer.")] = False,
    portable: Portable = False,
    push: Push = None,
    private: Private = False,
    as_json: AsJson = False,
) -> None:
    """Train a tokenizer on a corpus."""
    from hf_ext.chat.templates import TEMPLATE_NAMES
    from hf_ext.corpus.finding import is_on_hub
    from hf_ext.storage import cards, uploading
    from hf_ext.storage.files import read_text
    from hf_ext.storage.staging import check_output_folder
    from hf_ext.tokenizer.kinds import KINDS

    options: dict[str, Any] = {}
    for name, value, its_kind in (("ngram", ngram, "word"), ("pattern", pattern, "byte-bpe")):
        if value is not None and kind != its_kind:
            raise ValueError(f"--{name} goes with --kind {its_kind}, not {kind}")
        if value is not None:
            options[name] = value
    if min_frequency is not None:
        if kind in ("char", "unigram"):
            raise ValueError(f"--min-frequency does not go with --kind {kind}")
        options["min_frequency"] = min_frequency
    if chat_template:
        options["chat_template"] = (
            chat_template if chat_template in TEMPLATE_NAMES else read_text(Path(chat_template))
        )
    check_output_folder(output, overwrite)
    if repo := checked_repo(push, private):
        uploading.check_no_weights(repo)

    tokenizer = KINDS[kind].train(
        corpus(files, skip_bad_rows),
        vocab_size,
        field=field,
        special_tokens=special_token or (),
        show_progress=True,
        pad_token=pad_token,
        bos_token=bos_token,
        eos_token=eos_token,
        unk_token=unk_token,
        **options,
    )
    tokenizer.save_pretrained(output, portable=portable)
    name = type(tokenizer).__name__
    if as_json:
        write_json({"class": name, "vocab_size": len(tokenizer), "output": str(output)})
    else:
        write(f"Saved a {name} of {len(tokenizer):,} tokens to {output}\n")
    if repo:
        # A pipe cannot be read again.
        again = [file for file in files if file.is_file() or file.is_dir() or is_on_hub(file)]
        with warnings.catch_warnings(action="ignore"):  # the first reading gave them
            sample = cards.sample_of(corpus(again, skip_bad_rows), field)
        cards.write_tokenizer_card(output, tokenizer, repo, sample)
        tell(f"Uploaded to {upload_or_advise(output, repo, private, tokenizer_only=True)}")
