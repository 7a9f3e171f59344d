"""Gives a tokenizer one of the package's chat templates, and a model the rows and stop token for it."""

from typing import Any

from hf_ext.tokenizer import Tokenizer


def set_chat_template(
    tokenizer: Tokenizer, name: str, model: Any = None, *, system: str | None = None
) -> None:
    """`set_chat_template(tokenizer, "chatml", model)`. The names are chatml, chatml-tools and plain.

    `system` opens the conversations that have no system turn. By default it is the one that the present
    template writes, if that is ChatML too; pass "" for none.
    """
    if not isinstance(tokenizer, Tokenizer):
        raise TypeError(f"expected a tokenizer from hf_ext.load_tokenizer, got {type(tokenizer).__name__}")
    first_new_id = len(tokenizer)
    tokenizer._use_template(name, system)
    if model is None:
        return
    from hf_ext.embedding.growth import grow_embeddings  # imports torch

    first_new_id = min(first_new_id, model.get_input_embeddings().num_embeddings)
    if len(tokenizer) > first_new_id:
        grow_embeddings(model, tokenizer, first_new_id)
    stops = model.generation_config.eos_token_id
    stops = [] if stops is None else [stops] if isinstance(stops, int) else stops
    model.generation_config.eos_token_id = list(dict.fromkeys([tokenizer.eos_token_id, *stops]))
    model.config.eos_token_id = tokenizer.eos_token_id
