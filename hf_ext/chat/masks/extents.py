"""Where the words of each message lie in a rendered chat, found by marking them and rendering again."""

import json
from bisect import bisect_left
from typing import Any, NamedTuple

from hf_ext.chat.messages import REASONING_FIELDS, Message, Render, replaced

TEXT_FIELDS = ("content", *REASONING_FIELDS)


class Span(NamedTuple):
    start: int
    end: int


def find_extents(
    render: Render, messages: list[Message], text: str, prompt: bool, mark: str
) -> list[Span | None]:
    """From the first to the last character that each message supplies. None if the template omits it.

    One more rendering places all ordinary messages. Each of the others takes one or two of its own.
    """

    def by_wrapping(indices: list[int]) -> dict[int, Span]:
        wrapped = list(messages)
        for index in indices:
            wrapped[index] = _wrapped_message(messages[index], f"{mark}{index}{mark}")
        return _read_marks(_attempt(render, wrapped, prompt), text, mark)

    def by_replacing(index: int) -> Span | None:
        for fields in _replacements(messages[index], mark):
            other = _attempt(render, replaced(messages, index, **fields), prompt)
            if mark in other:
                start = _shared_length(text, other)
                return Span(start, len(text) - _shared_length(text[start:][::-1], other[start:][::-1]))
        return None

    ordinary = [index for index, message in enumerate(messages) if not _calls(message)]
    found = by_wrapping(ordinary)
    return [
        found.get(index)
        or (None if _calls(message) else by_wrapping([index]).get(index))
        or by_replacing(index)
        for index, message in enumerate(messages)
    ]


def _attempt(render: Render, messages: list[Message], prompt: bool) -> str:
    try:
        return render(messages, prompt)
    except ValueError:
        return ""


def _shared_length(first: str, second: str) -> int:
    return bisect_left(range(len(first)), True, key=lambda at: not second.startswith(first[: at + 1]))


def _calls(message: Message) -> list[Any]:
    return message.get("tool_calls") or []


def _wrapped_message(message: Message, tag: str) -> Message:
    return message | {field: _wrapped(message[field], tag) for field in TEXT_FIELDS if field in message}


def _wrapped(value: Any, tag: str) -> Any:
    """Whitespace at the ends stays outside the tags, for a template to trim."""
    if isinstance(value, list | tuple):
        return [
            part | {field: _wrapped(part[field], tag) for field in ("text", "thinking") if field in part}
            if isinstance(part, dict)
            else part
            for part in value
        ]
    if not isinstance(value, str) or not (core := value.strip()):
        return value
    start = len(value) - len(value.lstrip())
    return value[:start] + tag + core + tag + value[start + len(core) :]


def _read_marks(marked: str, text: str, mark: str) -> dict[int, Span]:
    """Nothing, unless the tags are the only difference from the real text."""
    pieces = marked.split(mark)
    if "".join(pieces[::2]) != text:
        return {}
    places: dict[int, list[int]] = {}
    position = 0
    for before, index in zip(pieces[::2], pieces[1::2], strict=False):
        position += len(before)
        places.setdefault(int(index), []).append(position)
    return {index: Span(at[0], at[-1]) for index, at in places.items() if len(at) % 2 == 0}


def _replacements(message: Message, mark: str) -> list[Message]:
    """Filling an empty field can change a template's course, so that comes second."""
    fields: Message = {field: mark for field in TEXT_FIELDS if message.get(field)}
    if _calls(message):
        fields["tool_calls"] = [_with_arguments(call, mark) for call in _calls(message)]
    return [fields, fields | {"content": mark}] if fields else [{"content": mark}]


def _with_arguments(call: Any, mark: str) -> Any:
    """The name stays, since some templates repeat it in the tool's answer."""
    if not isinstance(call, dict):
        return call
    if isinstance(call.get("function"), dict):
        return call | {"function": _with_arguments(call["function"], mark)}
    as_text = isinstance(call.get("arguments"), str)
    return call | {"arguments": json.dumps({mark: mark}, ensure_ascii=False) if as_text else {mark: mark}}
