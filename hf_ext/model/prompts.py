"""Turning texts and lists of messages into the ids that a model continues."""

from typing import Any

import torch

from hf_ext.chat.examples import with_opening_tokens
from hf_ext.chat.turns import TurnTooLong
from hf_ext.tokenizer import Tokenizer


def context_of(model: Any, tokenizer: Tokenizer) -> int:
    config = model.config.get_text_config()
    return getattr(config, "max_position_embeddings", None) or tokenizer.model_max_length


def prompt_limit(context: int, new_tokens: int) -> int:
    """The length past which a chat gives up its oldest turns, to leave room for the reply."""
    return context - min(new_tokens, context // 2)


def chat_ids(
    tokenizer: Tokenizer,
    messages: Any,
    context: int,
    new_tokens: int,
    safe: bool,
    template_kwargs: dict[str, Any],
) -> list[int]:
    """At most `context - 1` ids."""

    def fitted(limit: int) -> list[int]:
        options: dict[str, Any] = {"add_generation_prompt": not template_kwargs.get("continue_final_message")}
        return tokenizer.apply_chat_template(
            messages,
            sanitize_control_tokens=safe,
            truncation="turns",
            max_length=limit,
            return_dict=False,
            **options | template_kwargs,
        )

    try:
        return fitted(prompt_limit(context, new_tokens))
    except TurnTooLong:
        return fitted(context - 1)


def text_ids(tokenizer: Tokenizer, text: str, safe: bool) -> list[int]:
    """With what the tokenizer puts before a text, but not what it puts after: eos would end it."""
    ids = tokenizer.encode(text, add_special_tokens=False, split_special_tokens=safe, verbose=False)
    if not (ids := with_opening_tokens(tokenizer, ids)) and tokenizer.bos_token is None:
        raise ValueError("the prompt is empty, and the tokenizer has no bos_token to start from")
    return ids or [tokenizer.bos_token_id]


def left_padded(rows: list[list[int]]) -> tuple[torch.Tensor, torch.Tensor]:
    """The ids and their attention mask."""
    width = max(map(len, rows))
    # Padding repeats the row's first id. A pad token would count towards the repetition penalty.
    ids = torch.tensor([row[:1] * (width - len(row)) + row for row in rows])
    return ids, torch.tensor([[0] * (width - len(row)) + [1] * len(row) for row in rows])
