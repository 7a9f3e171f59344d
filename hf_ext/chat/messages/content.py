"""Making sure that a template shows what the messages hold: lists of parts, and uncommon roles."""

import re
import warnings
from typing import Any

from hf_ext.chat.messages.data import Message, Render, named, replaced

PROBE = "hfextprobe"
# Many templates leave these out by design, and transformers lets them.
CUSTOMARY_ROLES = ("system", "developer", "tool")


def with_readable_parts(render: Render, messages: list[Message]) -> list[Message]:
    """Joins text parts where the template would fail on a list, print its brackets or skip it."""
    listed = [
        index for index, message in enumerate(messages) if type(message.get("content")) in (list, tuple)
    ]
    if not listed:
        return messages
    fitted, joined = list(messages), list(messages)
    for index in listed:
        joined[index] = messages[index] | {"content": "".join(filter(None, _texts(messages[index])))}
    reads_parts: dict[Any, bool] = {}
    for index in listed:
        message = messages[index]
        role = message.get("role")
        if role not in reads_parts:
            reads_parts[role] = _reads_parts(render, joined, index)
        if None not in _texts(message):
            fitted[index] = message if reads_parts[role] else joined[index]
        elif not reads_parts[role] and role != "tool":
            raise ValueError(
                f"{named(index, message)} has a part that is not text, and the template takes text"
            )
    return fitted


def _texts(message: Message) -> list[str | None]:
    """None for a part that is not text."""
    return [
        part["text"] if isinstance(part, dict) and part.get("type") == "text" else None
        for part in message["content"]
    ]


def _reads_parts(render: Render, messages: list[Message], index: int) -> bool:
    parts = [{"type": "text", "text": f"{PROBE}{number}\n."} for number in (1, 2)]
    try:
        text = render(replaced(messages, index, content=parts), False)
    except ValueError:
        return False
    # A list that is merely printed has its line breaks escaped.
    return all(part["text"] in text for part in parts)


def check_roles(render: Render, messages: list[Message], text: str) -> None:
    """Reports a message that the template passes over in silence."""
    doubtful = [
        index
        for index, message in enumerate(messages)
        if message.get("role", "user") not in ("user", "assistant") and message.get("content")
    ]
    # The usual case needs no second rendering: a system turn, plain to see.
    if doubtful == [0] and messages[0]["role"] == "system" and str(messages[0]["content"]) in text:
        return
    probed = list(messages)
    for index in doubtful:
        probed[index] = messages[index] | {"content": f"{PROBE}{index}."}
    shown = set(re.findall(rf"{PROBE}(\d+)", render(probed, False), re.IGNORECASE)) if doubtful else ()
    for index in doubtful:
        if str(index) in shown:
            continue
        if messages[index]["role"] not in CUSTOMARY_ROLES:
            raise ValueError(f"{named(index, messages[index])}: the chat template does not know this role")
        warnings.warn(f"the chat template leaves out {named(index, messages[index])}", stacklevel=2)
