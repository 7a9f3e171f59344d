"""Turning texts and conversations into the ids that a model continues."""

from typing import Any

from hf_ext.chat.turns import TurnTooLong
from hf_ext.tokenizer import Tokenizer


def prompt_ids(
    tokenizer: Tokenizer,
    prompt: Any,
    context: int,
    new_tokens: int,
    safe: bool,
    template_kwargs: dict[str, Any],
) -> list[int]:
    """At most `context - 1` ids. A conversation gives up its oldest turns to leave room for the reply."""
    if isinstance(prompt, str):
        return _text_ids(tokenizer, prompt, context, safe)

    def fitted(limit: int) -> list[int]:
        options: dict[str, Any] = {
            "add_generation_prompt": not template_kwargs.get("continue_final_message")
        } | template_kwargs
        return tokenizer.apply_chat_template(
            prompt,
            sanitize_control_tokens=safe,
            truncation="turns",
            max_length=limit,
            return_dict=False,
            **options,
        )

    try:
        return fitted(context - min(new_tokens, context // 2))
    except TurnTooLong:
        return fitted(context - 1)


def _text_ids(tokenizer: Tokenizer, text: str, context: int, safe: bool) -> list[int]:
    """With what the tokenizer puts before a text, but not what it puts after: eos would end it."""
    ids = tokenizer.encode(text, add_special_tokens=False, split_special_tokens=safe, verbose=False)
    wrapped = tokenizer.build_inputs_with_special_tokens([-1])
    before = wrapped[: wrapped.index(-1)]
    if ids[: len(before)] != before:
        ids = before + ids
    if not ids and tokenizer.bos_token is None:
        raise ValueError("the prompt is empty, and the tokenizer has no bos_token to start from")
    if len(ids) >= context:
        raise TurnTooLong(f"the prompt has {len(ids):,} tokens, and the model's context holds {context:,}")
    return ids or [tokenizer.bos_token_id]
