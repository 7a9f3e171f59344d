"""A chat as people type it: `user: Hi`, one message after another, or else JSON."""

import re
from typing import Any

from hf_ext.reports.explain.chat import parse_messages

_ROLES = ("system", "developer", "user", "assistant", "tool")
_OPENING = re.compile(rf"^({'|'.join(_ROLES)}): ?", re.MULTILINE | re.IGNORECASE)


def messages_of(text: str) -> list[Any]:
    """A line that names no role goes on with the message above it, so Hebrew can have lines of its own."""
    if text.lstrip().startswith(("[", "{")):
        return parse_messages(text)
    before, *parts = _OPENING.split(text.lstrip())
    if before or not parts:
        roles = ", ".join(f"{role}:" for role in _ROLES)
        raise ValueError(f"start each message with its role ({roles}), or write a JSON list of messages")
    return [
        {"role": role.lower(), "content": content.strip("\r\n")}
        for role, content in zip(parts[::2], parts[1::2], strict=True)
    ]
