"""Finding what a template leaves out of a chat. A prompt gets a warning; training data is refused."""

import re
import warnings
from collections.abc import Iterator
from typing import Any

from hf_ext.chat.messages.data import CUSTOMARY_ROLES, PROBE, Message, named, replaced
from hf_ext.chat.messages.tools import arguments_of, function_of, with_function
from hf_ext.chat.rendering import Template

# Templates drop the reasoning of earlier turns by design, so only what follows it has to be written.
_INLINE_REASONING = re.compile(r"\A.*[<\[]/(?:think|thought|reason)\w*[>\]]", re.DOTALL | re.IGNORECASE)
_REMEDY = (
    "so a model would learn another chat than this one. Change the chat, or use a template that writes it"
)


def check_roles(template: Template, messages: list[Message], text: str, warn: bool) -> None:
    """Refuses a role that the template does not know, and warns of what else it passes over."""
    doubtful = [
        index
        for index, message in enumerate(messages)
        if message.get("role", "user") not in ("user", "assistant") and message.get("content")
    ]
    left_out = list(_unread(template, messages)) if warn else []
    # The usual case needs no second rendering: a system turn, plain to see.
    if doubtful and not (doubtful == [0] and messages[0]["role"] == "system" and _is_in(messages[0], text)):
        probes = _Probes()
        chat = [probes.in_content(m, at) if at in doubtful else m for at, m in enumerate(messages)]
        for index, _ in probes.missing_from(template(chat, False)):
            if messages[index]["role"] not in CUSTOMARY_ROLES:
                raise ValueError(
                    f"{named(index, messages[index])}: the chat template does not know this role"
                )
            left_out += [named(index, messages[index])] * warn
    for what in left_out:
        warnings.warn(f"the chat template leaves out {what}", stacklevel=2)


def check_all_written(template: Template, messages: list[Message]) -> None:
    """Refuses a chat of which the template drops a text, a call, an image, the tools or the documents."""
    probes = _Probes()
    chat = [probes.in_calls(probes.in_content(message, at), at) for at, message in enumerate(messages)]
    missing = [*probes.missing_from(template(chat, False)), *_unwritten_media(template, messages)]
    for index, what in missing:
        raise ValueError(f"{named(index, messages[index])}: the chat template leaves out {what}, {_REMEDY}")
    for what in _unread(template, ()):
        raise ValueError(f"the chat template leaves out {what}, {_REMEDY}")


def _is_in(message: Message, text: str) -> bool:
    return str(message["content"]) in text


def _unread(template: Template, messages: Any) -> Iterator[str]:
    """What the template's source never names. One that writes calls may list no tools, as DeepSeek's."""
    source, variables = template.source, template.variables
    if variables.get("documents") and "documents" not in source:
        yield "the documents"
    if "tool_calls" not in source:
        if variables.get("tools") and "tools" not in source:
            yield "the tools"
        yield from (f"the calls of {named(at, m)}" for at, m in enumerate(messages) if "tool_calls" in m)


def _unwritten_media(template: Template, messages: list[Message]) -> Iterator[tuple[int, str]]:
    """Parts that are not text and change nothing in the rendering. One of each role and type is tried."""
    tried = set()
    for index, message in enumerate(messages):
        content = message.get("content")
        for part in content if isinstance(content, list | tuple) and message.get("role") != "tool" else ():
            kind = part.get("type") if isinstance(part, dict) else "text"
            if kind not in ("text", "thinking") and (key := (message.get("role"), str(kind))) not in tried:
                tried.add(key)
                rest = [other for other in content or () if other is not part]
                if template.attempt(replaced(messages, index, content=rest)) == template.attempt(messages):
                    yield index, f"its part of type {kind!r}"


class _Probes:
    """Appends a numbered word to each thing that has to be written, to look for in the rendering."""

    def __init__(self) -> None:
        self._places: list[tuple[int, str]] = []

    def _new(self, index: int, what: str) -> str:
        self._places.append((index, what))
        return f"{PROBE}{len(self._places) - 1}x"

    def missing_from(self, text: str) -> list[tuple[int, str]]:
        found = set(map(int, re.findall(rf"{PROBE}(\d+)x", text, re.IGNORECASE)))
        return [place for number, place in enumerate(self._places) if number not in found]

    def in_content(self, message: Message, index: int) -> Message:
        what = "the text beside its calls" if "tool_calls" in message else "its text"

        def probed(text: str) -> str:
            return text + self._new(index, what) if _INLINE_REASONING.sub("", text).strip() else text

        content = message.get("content")
        if isinstance(content, str):
            return message | {"content": probed(content)}
        if isinstance(content, list | tuple) and any(map(_is_text, content)):
            parts = [part | {"text": probed(part["text"])} if _is_text(part) else part for part in content]
            return message | {"content": parts}
        if message.get("role") == "tool" and content is not None:  # data, such as a dict or a number
            return message | {"content": self._new(index, what)}
        return message

    def in_calls(self, message: Message, index: int) -> Message:
        def probed(call: Any) -> Any:
            function = function_of(call)
            if not isinstance(function, dict) or not isinstance(function.get("name"), str):
                return call
            fields = {"name": function["name"] + self._new(index, "its tool calls")}
            if (arguments := arguments_of(call)) and isinstance(arguments, dict):
                fields["arguments"] = arguments | {self._new(index, "the arguments of its calls"): 1}
            return with_function(call, function | fields)

        calls = message.get("tool_calls")
        return message | {"tool_calls": list(map(probed, calls))} if calls else message


def _is_text(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") == "text"
