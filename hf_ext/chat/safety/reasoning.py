"""The control tokens that a reply may hold as tokens: the tags around reasoning that is written inline."""

import re
from collections.abc import Iterable

from hf_ext.chat.messages.data import PROBE
from hf_ext.chat.rendering import Template

_REASONING = re.compile("think|thought|reason", re.IGNORECASE)


def reasoning_tags(template: Template, tokens: Iterable[str]) -> frozenset[str]:
    """Of these tokens, those that are named for reasoning, and pairs at which the template cuts a reply."""
    return frozenset(token for token in tokens if _REASONING.search(token) or _is_read(template, token))


def _is_read(template: Template, token: str) -> bool:
    closing = token if "/" in token else f"{token[0]}/{token[1:]}"
    if closing not in template.source:
        return False
    reply = f"{closing.replace('/', '', 1)}{PROBE}{closing}{PROBE}"
    turns = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": reply}] * 2
    try:
        text = template(turns, False)
    except ValueError:
        return False
    return PROBE in text and text.count(reply) < 2
