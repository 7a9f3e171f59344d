"""Finding the tool results that a template writes inside a reply, as Gemma 4 and Apertus do.

The message is rendered up to its calls, and again with the results. The difference is their text.
"""

import re
from collections.abc import Iterator
from typing import Any

from hf_ext.chat.marks import Span
from hf_ext.chat.messages.data import Message, Render

_RESULT = re.compile(r"(tool|function)_?(call_)?(response|result|output)s?")
_ASKED = {"role": "user", "content": "Hi"}
_ANCHOR = (
    24  # characters before a result that have to match too, as the result alone may be as short as "[1]"
)

# A message before one of its results is written, and the messages that write it.
Step = tuple[Message, list[Message]]


def items_of(message: Message) -> list[Any]:
    """The parts of its content, or the blocks, as Apertus calls them."""
    content = message.get("content")
    items = content.get("blocks") if isinstance(content, dict) else content
    return list(items) if isinstance(items, list | tuple) else []


def own_steps(message: Message) -> Iterator[Step]:
    """For the results that the reply itself holds, in a field or in parts of its content."""
    if fields := [key for key, value in message.items() if _RESULT.fullmatch(str(key)) and value]:
        silent = message | {"content": ""}
        yield {key: value for key, value in silent.items() if key not in fields}, [silent]
    items = items_of(message)
    for at, item in enumerate(items):
        if isinstance(item, dict) and _RESULT.fullmatch(str(item.get("type"))):
            yield _with_items(message, items[:at]), [_with_items(message, items[: at + 1])]


def step_for(message: Message, results: list[Message]) -> Step:
    """For tool messages that the template writes between a reply's calls and its text."""
    return message | {"content": ""}, [message | {"content": ""}, *results]


def find_results(render: Render, steps: list[Step], text: str, room: Span) -> list[Span]:
    """Where the result of each step lies in that part of the text."""
    wanted = []
    for before, after in steps:
        short, long = render([_ASKED, before], False), render([_ASKED, *after], False)
        if short == long:
            raise ValueError("the template leaves out the tool results that it holds")
        if not long.startswith(short):
            raise ValueError("nothing shows where its tool results begin")
        wanted.append((short[-_ANCHOR:], long[len(short) :]))
    found, position = [], room.start
    for anchor, result in wanted:
        start = text.find(anchor + result, max(position - len(anchor), 0), room.end)
        copies = text.count(anchor + result, max(room.start - len(anchor), 0), room.end)
        if start < 0 or copies > sum(a == anchor and r.startswith(result) for a, r in wanted):
            raise ValueError("its tool results cannot be told from its own words")
        position = start + len(anchor) + len(result)
        found.append(Span(position - len(result), position))
    return found


def without(span: Span, holes: list[Span]) -> list[Span]:
    """What is left of the span around the holes, which are in order."""
    starts, ends = [span.start, *(hole.end for hole in holes)], [*(hole.start for hole in holes), span.end]
    pieces = (
        Span(max(start, span.start), min(end, span.end)) for start, end in zip(starts, ends, strict=True)
    )
    return [piece for piece in pieces if piece.start < piece.end]


def _with_items(message: Message, items: list[Any]) -> Message:
    content = message["content"]
    return message | {"content": content | {"blocks": items} if isinstance(content, dict) else items}
