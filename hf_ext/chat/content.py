"""Putting each message's content into the form that the template reads: a string, or a list of parts."""

from typing import Any, NamedTuple

from hf_ext.chat.messages.data import PROBE, Message, named
from hf_ext.chat.rendering import Template

_CALL = {"type": "function", "id": "call00001", "function": {"name": "f", "arguments": {"a": "b"}}}


class _Reads(NamedTuple):
    string: bool
    first_part: bool
    all_parts: bool


def with_readable_content(template: Template, messages: list[Message]) -> list[Message]:
    """Joins parts that the template would print as a list or skip, and wraps strings that it would skip."""
    reads = template.learned(_reads, "user")
    wants_parts = reads.first_part and not reads.string
    forms = (list, tuple, str) if wants_parts else (list, tuple)
    if not any(type(message.get("content")) in forms for message in messages):
        return messages
    return [
        message | {"content": _readable(template, message, index)}
        if type(message.get("content")) in forms
        else message
        for index, message in enumerate(messages)
    ]


def _readable(template: Template, message: Message, index: int) -> Any:
    role, content = message.get("role"), message["content"]
    # Any other role is probed anew, so that callers cannot fill the cache.
    usual = role in ("user", "assistant", "system", "developer", "tool")
    reads = template.learned(_reads, role) if usual else _reads(template, role)
    if isinstance(content, str):
        return _in_form(content, reads)
    if reads.all_parts:
        return content
    if all(isinstance(part, dict) and part.get("type") == "text" for part in content):
        return _in_form("".join(part["text"] for part in content), reads)
    if reads.first_part or role == "tool":  # from a tool, a list is data
        return content
    raise ValueError(f"{named(index, message)} has a part that is not text, and the template takes text")


def _in_form(text: str, reads: _Reads) -> Any:
    return [{"type": "text", "text": text}] if reads.first_part and not reads.string else text


def _reads(template: Template, role: Any) -> _Reads:
    """Which forms of content the template shows, in the shortest chat that can hold a message of the role."""

    def other(role: str, **fields: Any) -> Message:
        return {"role": role, "content": _in_form("Hi", template.learned(_reads, role)), **fields}

    def shown(content: Any) -> str:
        message = {"role": role, "content": content}
        if role == "user":
            return template.attempt([message])
        if role in ("system", "developer"):
            return template.attempt([message, other("user")])
        if role == "tool":
            answer = message | {"name": "f", "tool_call_id": _CALL["id"]}
            return template.attempt([other("user"), other("assistant", tool_calls=[_CALL]), answer])
        return template.attempt([other("user"), message])

    # A list that is merely printed has its line breaks escaped.
    texts = [f"{PROBE}{number}\n." for number in (1, 2)]
    as_parts = shown([{"type": "text", "text": text} for text in texts])
    return _Reads(PROBE in shown(PROBE), texts[0] in as_parts, all(text in as_parts for text in texts))
