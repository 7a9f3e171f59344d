"""`hf-ext serve`: `transformers serve`, with our tokenizer."""

import typer

# Every argument, --help too, belongs to `transformers serve`.
PASS_THROUGH = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}


def serve(context: typer.Context) -> None:
    """Run `transformers serve`, with all its options, on hf-ext's tokenizer."""
    from hf_ext.model.serving import Server

    stock = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    stock.command()(Server)
    try:
        stock(context.args, prog_name="hf-ext serve")
    except ImportError as error:
        raise OSError(f'{error}; pip install "hf-ext[serve]" brings what the server needs') from error
