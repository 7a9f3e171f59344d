"""Refusing forged turns in multimodal processors, in the calls where they cannot keep content as text."""

from functools import cache, wraps
from inspect import signature
from typing import Any

from hf_ext.tokenizer.base import Tokenizer


@cache
def guard_processors() -> None:
    """For `override_auto_tokenizer`. It changes nothing for a processor that has a stock tokenizer.

    With `tokenize=False`, or with masks, a processor renders a chat without consulting its tokenizer.
    transformers has no hook there, so the method is wrapped.
    """
    from transformers import ProcessorMixin

    stock = ProcessorMixin.apply_chat_template
    parameters = signature(stock)

    @wraps(stock)
    def apply_chat_template(processor: Any, *arguments: Any, **options: Any) -> Any:
        rendered = stock(processor, *arguments, **options)
        tokenizer = getattr(processor, "tokenizer", None)
        if isinstance(tokenizer, Tokenizer) and tokenizer.sanitize_control_tokens:
            given = parameters.bind(processor, *arguments, **options).arguments
            is_safe = given.get("tokenize") and not given.get("return_assistant_tokens_mask")
            if not is_safe and options.get("sanitize_control_tokens") is None:
                held: Any = processor.chat_template
                chosen: Any = given.get("chat_template")
                source: Any = (
                    held.get(chosen or "default", chosen) if isinstance(held, dict) else chosen or held
                )
                variables = given.get("kwargs", {}) | {key: given.get(key) for key in ("tools", "documents")}
                tokenizer._refuse_control_tokens(source, given["conversation"], variables)
        return rendered

    ProcessorMixin.apply_chat_template = apply_chat_template
