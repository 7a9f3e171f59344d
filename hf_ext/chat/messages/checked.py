"""Conversations as plain, checked data: what a template is given."""

import dataclasses
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

Message: TypeAlias = dict[str, Any]
# The text of some messages, with or without the generation prompt.
Render: TypeAlias = Callable[[list[Message], bool], str]

REASONING_FIELDS = ("reasoning_content", "thinking", "reasoning")
_IN_PLACE_OF_CONTENT = (*REASONING_FIELDS, "tool_calls", "function_calls", "tools", "functions")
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
    message = {key: value for key, value in fields.items() if value is not None}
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
    for part in content if isinstance(content, list | tuple) else ():
        if isinstance(part, dict) and part.get("type") == "text" and not isinstance(part.get("text"), str):
            raise ValueError(f'{named(index, message)}: a part of type "text" has no text')
    return message


def named(index: int, message: Message) -> str:
    return f"message {index} (role {message.get('role')!r:.40})"


def plain(value: Any, change: Callable[[str], str] = str.__str__) -> Any:
    """A copy in dicts and lists, also of dataclasses and pydantic models, with each string changed."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, Mapping):
        return {plain(key, change): plain(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [plain(item, change) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: plain(getattr(value, field.name), change) for field in dataclasses.fields(value)}
    if callable(getattr(value, "model_dump", None)):
        return plain(value.model_dump(), change)
    return value


def strings(value: Any) -> list[str]:
    """Every string of plain data, keys included, in no set order."""
    items = [value]
    for item in items:
        if type(item) is dict:
            items += item
            items += item.values()
        elif type(item) in (list, tuple):
            items += item
    return [item for item in items if type(item) is str]


def replaced(messages: list[Message], index: int, **fields: Any) -> list[Message]:
    return [*messages[:index], messages[index] | fields, *messages[index + 1 :]]
