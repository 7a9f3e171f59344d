"""Messages as plain data: dicts, lists, strings and numbers."""

import dataclasses
import json
import re
import secrets
from collections.abc import Callable, Mapping
from datetime import date, time
from decimal import Decimal
from pathlib import PurePath
from typing import Any, TypeAlias
from uuid import UUID

import numpy as np

Message: TypeAlias = dict[str, Any]
# The text of some messages, with or without the generation prompt.
Render: TypeAlias = Callable[[list[Message], bool], str]

REASONING_FIELDS = ("reasoning_content", "thinking", "reasoning")
# Many templates leave these out by design, and transformers lets them.
CUSTOMARY_ROLES = ("system", "developer", "tool")
PROBE = "hfextprobe"  # a word to follow through a template
# In the text that stands for an object, such as an image. No caller can know it.
OBJECT_TAG = str(secrets.randbits(80))


def named(index: int, message: Message) -> str:
    return f"message {index} (role {message.get('role')!r:.40})"


def plain(value: Any, change: Callable[[str], str] = str.__str__) -> Any:
    """A copy in dicts and lists, also of dataclasses and pydantic models, with each string changed.

    Any other object becomes a stand-in. A template may test for it; `printed_object` tells if it did more.
    """
    if isinstance(value, str):
        return change(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int | float):  # a subclass could print any text
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, Mapping):
        return {plain(key, change): plain(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [plain(item, change) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.dtype.kind in "OU"):
        return plain(value.tolist(), change)  # pandas gives lists as arrays
    if isinstance(value, date | time | Decimal | PurePath | UUID):
        return change(str(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: plain(getattr(value, field.name), change) for field in dataclasses.fields(value)}
    if callable(getattr(value, "model_dump", None)):
        return plain(value.model_dump(), change)
    return f"{OBJECT_TAG}{type(value).__name__}{OBJECT_TAG}"


def printed_object(value: Any, text: str) -> str | None:
    """The type of an object in plain data whose stand-in a template has written into `text`."""
    held = re.findall(rf"{OBJECT_TAG}(\w+?){OBJECT_TAG}", " ".join(strings(value)))
    return next((kind for kind in held if f"{OBJECT_TAG}{kind}".lower() in text.lower()), None)


def parsed(value: Any, what: str) -> Any:
    """APIs and datasets often hold a list or a dict as a JSON string."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value) if value.strip() else None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{what} is a str, but not valid JSON ({error})") from None


def without_nulls(fields: Any) -> Any:
    """Arrow gives every dict of a column the keys of all the others, with None for their values."""
    return {key: item for key, item in fields.items() if item is not None} if type(fields) is dict else fields


def strings(value: Any) -> list[str]:
    """Every string of plain data, keys included, in no set order."""
    items, found = [value], []
    for item in items:
        if type(item) is str:
            found.append(item)
        elif type(item) is dict:
            items += item
            items += item.values()
        elif type(item) in (list, tuple):
            items += item
    return found


def replaced(messages: list[Message], index: int, **fields: Any) -> list[Message]:
    return [*messages[:index], messages[index] | fields, *messages[index + 1 :]]
