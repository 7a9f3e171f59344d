"""Where the words of each message lie in a rendered chat, found by marking them and rendering again."""

import json
import re
from collections.abc import Callable
from itertools import islice
from typing import Any

from hf_ext.chat.marks import Span, as_json, shared_length
from hf_ext.chat.messages.data import REASONING_FIELDS, Message, Render, plain, replaced, strings
from hf_ext.chat.messages.tools import arguments_of, function_of, with_arguments, with_function

TEXT_FIELDS = ("content", *REASONING_FIELDS)
_BLOCK_TEXTS = ("text", "arguments")  # in content that is a dict of blocks, as Apertus takes it
_CLOSING_TAG = re.compile(r"<(/[^<>\s]+)>|\[(/\w+)\]")
_MOST_RENDERINGS = 24  # for one way of tagging, so that time stays linear in the chat
_NAME = "n"  # in the tags around a function's name, which a template may repeat in the tool's answer


def find_extents(
    render: Render, messages: list[Message], text: str, prompt: bool, mark: str
) -> list[Span | None]:
    """From the first to the last character that each message supplies. None if the template omits it.

    A bounded number of renderings place all ordinary messages. Each of the others takes one or two more.
    """

    def by_tags(tagged: dict[int, Message]) -> dict[int, Span]:
        found: dict[int, Span] = {}
        groups = [[*tagged]] if tagged else []
        for group in islice(groups, _MOST_RENDERINGS):
            chosen = {index: tagged[index] for index in group}
            chat = [chosen.get(index, message) for index, message in enumerate(messages)]
            if (spans := _read_tags(_attempt(render, chat, prompt), text, mark)) is not None:
                found |= spans
            elif len(group) > 1:  # some tag made the template take another branch
                groups += _divided(group, messages)
        return found

    def by_replacing(index: int) -> Span | None:
        for fields in _replacements(messages[index], mark):
            other = _attempt(render, replaced(messages, index, **fields), prompt)
            if mark in other:
                start = shared_length(text, other)
                return Span(start, len(text) - shared_length(text[start:][::-1], other[start:][::-1]))
        return None

    found: dict[int, Span] = {}
    for way in (_tagged_whole, _tagged_inside, _tagged_blank):
        tagged = {at: way(message, mark, at) for at, message in enumerate(messages) if at not in found}
        found |= by_tags({at: message for at, message in tagged.items() if message != messages[at]})
    omitted: set[int] = set()
    if len(left := {*range(len(messages))} - found.keys()) > 1:
        chat = [
            m | _replacements(m, f"{mark}{at}.")[-1] if at in left else m for at, m in enumerate(messages)
        ]
        if written := _attempt(render, chat, prompt):
            omitted = left - set(map(int, re.findall(rf"{mark}(\d+)", written)))
    return [found.get(at) or (None if at in omitted else by_replacing(at)) for at in range(len(messages))]


def _divided(group: list[int], messages: list[Message]) -> list[list[int]]:
    """By the shape of the messages, as a template tends to treat one shape alike. Or else in halves."""
    shapes: dict[Any, list[int]] = {}
    for index in group:
        message, content = messages[index], messages[index].get("content")
        has_markup = isinstance(content, str) and bool(_CLOSING_TAG.search(content))
        shape = (message.get("role"), "tool_calls" in message, type(content), bool(content), has_markup)
        shapes.setdefault(shape, []).append(index)
    return [*shapes.values()] if len(shapes) > 1 else [group[: len(group) // 2], group[len(group) // 2 :]]


def _attempt(render: Render, messages: list[Message], prompt: bool) -> str:
    try:
        return render(messages, prompt)
    except ValueError:
        return ""


def _calls(message: Message) -> list[Any]:
    return message.get("tool_calls") or []


def _tagged_whole(message: Message, mark: str, index: int) -> Message:
    """With tags around each of its texts, and around each string in the arguments of its calls."""
    tag = f"{mark}{index}{mark}"
    fields = _changed_texts(message, lambda text: _between(tag, text))
    if _calls(message):
        fields["tool_calls"] = [
            _tagged_call(call, tag, f"{mark}{index}{_NAME}{mark}") for call in _calls(message)
        ]
    return message | fields


def _tagged_call(call: Any, tag: str, name_tag: str) -> Any:
    if any(map(str.strip, strings(arguments_of(call)))):
        return with_arguments(call, plain(arguments_of(call), lambda text: _between(tag, text)))
    function = function_of(call)
    if not isinstance(function, dict) or not isinstance(function.get("name"), str):
        return call
    return with_function(call, function | {"name": _between(name_tag, function["name"])})


def _tagged_inside(message: Message, mark: str, index: int) -> Message:
    """For content that is empty, is data, or has markup at which the template cuts it, such as </think>."""
    tag, content = f"{mark}{index}{mark}", message.get("content")

    def between_markup(text: str) -> str:
        names = [(found[0][0], found[1] or found[2], found[0][-1]) for found in _CLOSING_TAG.finditer(text)]
        markup = {re.escape(f"{left}{name[at:]}{right}") for left, name, right in names for at in (0, 1)}
        parts = re.split(f"({'|'.join(markup)})", text) if markup else [text]
        return "".join(part if at % 2 else _between(tag, part) for at, part in enumerate(parts))

    if isinstance(content, int | float) or (isinstance(content, str) and not content.strip()):
        return message if _calls(message) else message | {"content": f"{tag}{content}{tag}"}
    fields = _changed_texts(message, between_markup)
    if fields.get("content") == content and isinstance(content, dict | list):
        fields["content"] = plain(content, between_markup)
    return _tagged_whole(message, mark, index) | fields


def _tagged_blank(message: Message, mark: str, index: int) -> Message:
    """For a message of which the template writes nothing but its frame, as some do with tool calls."""
    return message | {"content": f"{mark}{index}{mark}" * 2}


def _changed_texts(message: Message, change: Callable[[str], str]) -> Message:
    def in_blocks(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(in_blocks, value))
        if not isinstance(value, dict):
            return value
        return {
            key: change(item) if key in _BLOCK_TEXTS and isinstance(item, str) else in_blocks(item)
            for key, item in value.items()
        }

    def changed(value: Any) -> Any:
        if isinstance(value, dict) and message.get("role") != "tool":
            return in_blocks(value)
        if not isinstance(value, list | tuple):
            return change(value) if isinstance(value, str) else value
        return [
            part | {field: changed(part[field]) for field in ("text", "thinking") if field in part}
            if isinstance(part, dict)
            else part
            for part in value
        ]

    return {field: changed(message[field]) for field in TEXT_FIELDS if field in message}


def _between(tag: str, text: str) -> str:
    """Whitespace at the ends stays outside the tags, for a template to trim."""
    start, core = len(text) - len(text.lstrip()), text.strip()
    return text[:start] + tag + core + tag + text[start + len(core) :] if core else text


def _read_tags(tagged: str, text: str, mark: str) -> dict[int, Span] | None:
    """None unless the tags are the only difference from the real text."""
    pieces = tagged.replace(as_json(mark), mark).split(mark)
    if "".join(pieces[::2]) != text:
        return None
    places: dict[str, list[int]] = {}
    position = 0
    for before, label in zip(pieces[::2], pieces[1::2], strict=False):
        position += len(before)
        places.setdefault(label, []).append(position)
    ends: dict[int, list[int]] = {}
    for label, at in places.items():
        ends.setdefault(int(label.removesuffix(_NAME)), []).extend(at[:2] if label.endswith(_NAME) else at)
    return {index: Span(min(at), max(at)) for index, at in ends.items() if len(at) % 2 == 0}


def _replacements(message: Message, mark: str) -> list[Message]:
    """Filling an empty field can make a template take another branch, so that comes second."""
    fields: Message = {field: mark for field in TEXT_FIELDS if message.get(field)}
    if _calls(message):
        fields["tool_calls"] = [_with_marked_arguments(call, mark) for call in _calls(message)]
    return [fields, fields | {"content": mark}] if fields else [{"content": mark}]


def _with_marked_arguments(call: Any, mark: str) -> Any:
    as_text = isinstance(arguments_of(call), str)
    return with_arguments(call, json.dumps({mark: mark}, ensure_ascii=False) if as_text else {mark: mark})
