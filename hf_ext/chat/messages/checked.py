"""Checking the shape of conversations, with errors that name the message."""

import re
from collections.abc import Mapping
from typing import Any

from hf_ext.chat.messages.data import REASONING_FIELDS, Message, named, plain, without_nulls
from hf_ext.chat.messages.tools import with_plain_calls

_IN_PLACE_OF_CONTENT = (
    *REASONING_FIELDS,
    "tool_calls",
    "function_calls",
    "tools",
    "functions",
    "tool_responses",
)
_TEXT_PARTS = ("text", "input_text", "output_text")
_EXPECTS_NO_CONTENT = re.compile(r"""\bcontent(?:["']\])? is (?:not |un)?defined""")


def as_conversations(given: Any) -> tuple[list[Any], bool]:
    """The conversations, and whether the caller gave a batch of them."""
    given = getattr(given, "messages", given)
    if isinstance(given, str | bytes | Mapping) or not hasattr(given, "__iter__"):
        raise TypeError(f"a conversation is a list of messages, got {type(given).__name__}")
    items = list(given)
    if items and (isinstance(items[0], list | tuple) or hasattr(items[0], "messages")):
        return [getattr(item, "messages", item) for item in items], True
    return [items], False


def checked(conversation: Any, source: str) -> list[Message]:
    """Dicts without the fields that are None. Role and content are required if the template reads them."""
    if not isinstance(conversation, list | tuple):
        raise TypeError(f"a conversation is a list of messages, got {type(conversation).__name__}")
    if not conversation:
        raise ValueError("the conversation is empty; it needs at least one message")
    return [
        message
        if type(message) is dict
        and len(message) == 2
        and type(message.get("role")) is str
        and type(message.get("content")) is str
        else _checked_message(message, index, source)
        for index, message in enumerate(conversation)
    ]


def _checked_message(given: Any, index: int, source: str) -> Message:
    fields = plain(given)
    if not isinstance(fields, dict):
        raise TypeError(f"message {index}: expected a dict with role and content, got {type(given).__name__}")
    message = with_plain_calls(without_nulls(fields), index, source)
    if "role" in source and not isinstance(message.get("role"), str):
        raise ValueError(
            f'message {index}: its role must be a str such as "user", not {message.get("role")!r}'
        )
    if "content" not in message and "content" in source:
        if any(map(message.get, _IN_PLACE_OF_CONTENT)):
            message["content"] = ""
        elif not _EXPECTS_NO_CONTENT.search(source):
            raise ValueError(f'{named(index, message)} has no content; pass "" for an empty message')
    content = message.get("content", "")
    if not isinstance(content, str | list | tuple | dict) and message.get("role") != "tool":
        raise TypeError(
            f"{named(index, message)}: content is a str or a list of parts, got {type(content).__name__}"
        )
    if isinstance(content, list | tuple):
        message["content"] = type(content)(_checked_part(part, index, message) for part in content)
    return message


def _checked_part(part: Any, index: int, message: Message) -> Any:
    if not isinstance(part, dict):
        return part
    if part.get("type") not in _TEXT_PARTS:  # from a tool it is data, whose nulls are meant
        return part if message.get("role") == "tool" else without_nulls(part)
    if not isinstance(part.get("text"), str):
        raise ValueError(f'{named(index, message)}: a part of type "text" has no text')
    return without_nulls(part) | {"type": "text"}
