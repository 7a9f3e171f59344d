"""A chat as people type it: `user: Hi`, one message after another, or else JSON."""

import re

from hf_ext.reports.explain.chat import Conversation, parse_chat

_ROLES = ("system", "developer", "user", "assistant", "tool")
# Any space within a line, and the unseen marks that right-to-left keyboards and editors leave.
_SPACE = r"(?:[^\S\n]|[\u200b\u200e\u200f\ufeff])"
# The colon may be the full-width one of Chinese and Japanese keyboards.
_OPENING = re.compile(rf"^{_SPACE}*({'|'.join(_ROLES)}){_SPACE}*[:\uff1a] ?", re.MULTILINE | re.IGNORECASE)


def chat_of(text: str) -> Conversation:
    """A line that names no role continues the message above it, so Hebrew can have lines of its own."""
    text = text.lstrip("\ufeff").lstrip()
    if text.startswith(("[", "{")):
        return parse_chat(text)
    before, *parts = _OPENING.split(text)
    if before or not parts:
        roles = ", ".join(f"{role}:" for role in _ROLES)
        raise ValueError(f"start each message with its role ({roles}), or write a JSON list of messages")
    return [
        {"role": role.lower(), "content": content.strip("\r\n")}
        for role, content in zip(parts[::2], parts[1::2], strict=True)
    ]
