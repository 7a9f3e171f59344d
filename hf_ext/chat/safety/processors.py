"""Safe chats in multimodal processors, which render a chat by themselves and then hand over its text.

They first let the tokenizer change the messages. Each control token there gets a character that breaks it.
When the text comes back, broken tokens are mended and encoded as text.
"""

import re
from collections.abc import Collection
from typing import Any

from hf_ext.chat.controls import Controls
from hf_ext.chat.marks import free_marks

BREAK = "\U000f0000"  # for private use; transformers marks tokens with it too


def with_tokens_broken(value: Any, controls: Controls, spared: Collection[str] = ()) -> Any:
    """Objects such as images stay as they are."""
    if isinstance(value, str):
        return controls.pattern.sub(
            lambda token: token[0] if token[0] in spared else _broken(token[0]), value
        )
    if isinstance(value, dict):
        return dict(with_tokens_broken(item, controls, spared) for item in value.items())
    if isinstance(value, list | tuple):
        return [with_tokens_broken(item, controls, spared) for item in value]
    return value


def mended(texts: list[str], tokens: Collection[str]) -> tuple[list[str], dict[str, str]]:
    """The texts, with other names for the whole copies of each token that was broken, and those names."""
    whole = "".join(texts)
    broken = {_broken(token): token for token in tokens if _broken(token) in whole}
    names = {token: mark + token[1:] for token, mark in zip(broken.values(), free_marks(whole), strict=False)}
    changes = broken | names
    pattern = re.compile("|".join(map(re.escape, sorted(changes, key=len, reverse=True))) or "(?!)")
    return [pattern.sub(lambda found: changes[found[0]], text) for text in texts], names


def _broken(token: str) -> str:
    return token[0] + BREAK + token[1:]
