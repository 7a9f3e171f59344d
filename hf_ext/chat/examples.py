"""From one training example to its ids and its loss mask."""

from typing import Any

from hf_ext.chat.appending import Appender, UnsupportedTemplate
from hf_ext.chat.messages.data import Message, parsed, without_nulls
from hf_ext.corpus.chats import MESSAGES, RAW, Chat


def encode_example(
    tokenizer: Any, chat: Chat, max_length: int | None = None, safe: bool = True
) -> tuple[list[int], list[int]]:
    """`chat` is as `hf_ext.corpus.chats` reads it. One over `max_length` loses its oldest turns."""
    if chat.get(RAW):
        prompt, completion = (message["content"] for message in chat[MESSAGES])
        return _encode_raw(tokenizer, prompt, completion, max_length, safe)
    options = without_nulls(parsed(chat.get("chat_template_kwargs"), "chat_template_kwargs") or {})
    options = {"tools": chat.get("tools"), "documents": chat.get("documents")} | options
    stop = _missing_stop(tokenizer, chat[MESSAGES][-1], options)
    if max_length is not None:
        options |= {"truncation": "turns", "max_length": max_length - len(stop)}
    encoded = tokenizer.apply_chat_template(
        chat[MESSAGES],
        sanitize_control_tokens=safe,
        return_assistant_tokens_mask=True,
        tokenizer_kwargs={"verbose": False},
        **options,
    )
    ids, mask = encoded["input_ids"], encoded["assistant_masks"]
    return (ids + stop, mask + mask[-1:]) if stop and ids[-1:] != stop else (ids, mask)


def with_opening_tokens(tokenizer: Any, ids: list[int]) -> list[int]:
    """With what the tokenizer puts before a text, such as bos, but not what it puts after."""
    wrapped = tokenizer.build_inputs_with_special_tokens([-1])
    before = wrapped[: wrapped.index(-1)]
    return ids if ids[: len(before)] == before else before + ids


def _missing_stop(tokenizer: Any, last: Message, options: dict[str, Any]) -> list[int]:
    """GLM and Apertus end a reply only when another turn follows, but a model must learn to end the last."""
    if last.get("role") != "assistant":
        return []
    source = tokenizer.get_chat_template(options.get("chat_template"), options["tools"])
    appender = Appender(tokenizer, source, [], {})
    try:
        ending = appender.ending(is_call=bool(last.get("tool_calls")))
    except UnsupportedTemplate:  # it has its own {% generation %} blocks, or else masks will refuse it
        return []
    return [ending.stop] if ending and ending.last_stop is None else []


def _encode_raw(
    tokenizer: Any, prompt: str, completion: str, max_length: int | None, safe: bool
) -> tuple[list[int], list[int]]:
    """They are tokenized as one text. Each token with a part of the completion is learned, as is eos."""
    text = prompt + completion.removesuffix(tokenizer.eos_token or "")
    encoded = tokenizer(
        text, add_special_tokens=False, split_special_tokens=safe, return_offsets_mapping=True, verbose=False
    )
    ends = [end for _, end in encoded["offset_mapping"]]
    learned = len(ends) - next((at for at, end in enumerate(ends) if end > len(prompt)), len(ends))
    eos = [] if tokenizer.eos_token is None else [tokenizer.eos_token_id]
    ids = with_opening_tokens(tokenizer, encoded["input_ids"])
    mask = [0] * (len(ids) - learned) + [1] * (learned + len(eos))
    if max_length is not None and len(mask) > max_length:
        raise ValueError(
            f"the prompt and completion have {len(mask):,} tokens, and the limit is {max_length:,}"
        )
    return ids + eos, mask
