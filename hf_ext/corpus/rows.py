"""What a row holds, whichever form it came in: a text or a chat."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from hf_ext.corpus.chats import CHAT_COLUMNS, COMPLETION, chat_column, chat_of
from hf_ext.corpus.chats import CHAT_FIELDS as CHAT_FIELDS
from hf_ext.corpus.chats import MESSAGES as MESSAGES
from hf_ext.corpus.chats import Chat as Chat
from hf_ext.corpus.files import first_surrogate

# A row's place, with its record or with the error of a row that cannot be parsed.
Row: TypeAlias = tuple[str, Any]

TEXT = "text"
_ABSENT = object()
# Fields that a message may have in place of content.
_UNSPOKEN = re.compile("tool|function|reasoning|thinking")


def check_text(text: object, where: str) -> str:
    """Returns `text`, if it is a str that UTF-8 can hold."""
    if not isinstance(text, str):
        raise TypeError(f"{where}: expected a str, got {type(text).__name__}")
    if (at := first_surrogate(text)) is not None:
        raise ValueError(
            f"{where}: character {at} is a lone surrogate (U+{ord(text[at]):04X}), which is not text; "
            "it usually comes from bytes decoded with the wrong encoding"
        )
    return text


def document_of(record: object, field: str | None, where: str) -> str | Chat:
    """Without a `field`, the row's text, or else its chat."""
    if isinstance(record, Exception):
        raise record
    name = field or TEXT
    if not isinstance(record, Mapping):
        raise ValueError(f'{where}: expected an object with a "{name}" field, got {type(record).__name__}')
    if not field and record.get(TEXT) is None:
        name = chat_column(record) or TEXT
    value = record[name] if name in record else _reach(record, name)
    if value is _ABSENT:
        raise no_such_field(where, name, _paths(record))
    where = f'{where}, field "{name}"'
    if isinstance(value, Mapping):
        inner = [f"{name}.{path}" for path in _paths(value)]
        raise TypeError(f"{where}: expected a str, got an object; name one of {inner} as the field")
    if not field:
        is_chat = name != TEXT
    elif isinstance(value, str):  # a CSV file holds a list of messages as JSON
        is_chat = name in CHAT_COLUMNS and name != COMPLETION and value.startswith("[")
    else:
        is_chat = name == MESSAGES
    return (
        chat_of(record, name, value, where)
        if is_chat or isinstance(value, list)
        else check_text(value, where)
    )


def sole_field(record: object) -> str | None:
    """The name of a record's only field, if that holds a text and is not read by default."""
    if isinstance(record, Mapping) and len(record) == 1 and record.keys().isdisjoint((TEXT, MESSAGES)):
        ((name, value),) = record.items()
        if isinstance(value, str) and not (name in CHAT_COLUMNS and value.startswith("[")):
            return name
    return None


def with_text_from(name: str, rows: Iterable[Any]) -> Iterator[Any]:
    """The rows, with this field as their text."""
    for row in rows:
        has_it = isinstance(row, tuple) and isinstance(row[1], Mapping) and name in row[1]
        yield (row[0], {TEXT: row[1][name]}) if has_it else row


def contents(chat: Chat) -> list[str]:
    """What each message says. One that only calls a tool says nothing."""
    texts = []
    for index, message in enumerate(chat[MESSAGES]):
        content, where = message.get("content"), f"message {index}"
        if isinstance(content, list | tuple):
            parts = (part.get("text") if isinstance(part, Mapping) else part for part in content)
            content = "".join(part for part in parts if isinstance(part, str))
        elif content is None and not any(value for key, value in message.items() if _UNSPOKEN.search(key)):
            raise ValueError(f"{where} has no content")
        elif content is None or (message["role"] == "tool" and not isinstance(content, str)):
            continue
        texts.append(check_text(content, where))
    return list(filter(None, texts))


def no_such_field(where: str, name: str, names: list[str]) -> ValueError:
    return ValueError(f'{where}: no "{name}" field; name one of {names!s:.400} as the field')


def _reach(value: Any, path: str) -> Any:
    """Follows "page.text" or "pages.0.text". A key may have a dot of its own."""
    if isinstance(value, list):
        value = {str(index): item for index, item in enumerate(value)}
    if not isinstance(value, Mapping):
        return None if value is None else _ABSENT
    if path in value:
        return value[path]
    key = next((key for key in value if path.startswith(f"{key}.")), None)
    return _ABSENT if key is None else _reach(value[key], path[len(str(key)) + 1 :])


def _paths(record: Mapping[Any, Any]) -> list[str]:
    return [
        path
        for key, value in record.items()
        for path in ([f"{key}.{inner}" for inner in value] if isinstance(value, Mapping) else [key])
    ]
