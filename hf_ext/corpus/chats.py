"""Reading a chat from a row in the usual dataset formats: `messages`, ShareGPT, or prompt-completion."""

import json
from collections.abc import Mapping
from typing import Any, TypeAlias

Chat: TypeAlias = dict[str, Any]  # "messages", those of the CHAT_FIELDS that the row has, and perhaps RAW

MESSAGES, PROMPT, COMPLETION = "messages", "prompt", "completion"
# A row needs one of these to be a chat. The first that it has is read.
CHAT_COLUMNS = (MESSAGES, "conversations", "conversation", COMPLETION)
_TEMPLATE_FIELDS = ("tools", "documents", "chat_template_kwargs")
CHAT_FIELDS = (*_TEMPLATE_FIELDS, PROMPT, "system")  # the columns that are read along with a chat
# Set where the prompt and the completion are strings. As in TRL, they are joined without a chat template.
RAW = "raw"

_SHAREGPT_ROLES = {
    "human": "user",
    **dict.fromkeys(("gpt", "chatgpt", "bing", "bard", "bot", "model", "function_call"), "assistant"),
    **dict.fromkeys(("observation", "function_response"), "tool"),
}


def chat_column(record: Mapping[Any, Any]) -> str | None:
    """The column that holds the row's chat. One that is filled comes before one that is null."""
    names = [name for name in CHAT_COLUMNS if name in record and (name != COMPLETION or PROMPT in record)]
    return min(names, key=lambda name: record[name] is None, default=None)


def chat_of(record: Mapping[Any, Any], name: str, value: Any, where: str) -> Chat:
    """`value` is the row's column `name`."""
    if name == COMPLETION and PROMPT in record:
        chat = _prompt_and_completion(record[PROMPT], value, where)
    else:
        chat = {MESSAGES: _messages(value, where)}
    system = record.get("system")
    if name != MESSAGES and system and RAW not in chat and chat[MESSAGES][0]["role"] != "system":
        chat[MESSAGES].insert(0, {"role": "system", "content": system})
    return chat | {key: record[key] for key in _TEMPLATE_FIELDS if _is_filled(record.get(key))}


def _is_filled(value: Any) -> bool:
    return value is not None and len(value) > 0 if hasattr(value, "__len__") else bool(value)


def _prompt_and_completion(prompt: Any, completion: Any, where: str) -> Chat:
    """Only the completion is learned, so replies within the prompt get the weight 0."""

    def turns(value: Any, role: str, where: str) -> list[Any]:
        if isinstance(value, str) and not _spells_messages(value):
            return [{"role": role, "content": value}]
        return _messages(value, where)

    asked = turns(prompt, "user", f"{where}: its prompt")
    asked = [{**message, "weight": 0} if message["role"] == "assistant" else message for message in asked]
    chat: Chat = {MESSAGES: asked + turns(completion, "assistant", where)}
    if all(isinstance(value, str) and not _spells_messages(value) for value in (prompt, completion)):
        chat[RAW] = True
    return chat


def _spells_messages(text: str) -> bool:
    """Whether a string is a list of messages in JSON, which is how a CSV file holds one."""
    try:
        return text.lstrip().startswith("[") and bool(_messages(text, ""))
    except (TypeError, ValueError):
        return False


def _messages(value: Any, where: str) -> list[Any]:
    if isinstance(value, str):
        value = _parsed(value, where, "a list of messages")
    items = value.tolist() if hasattr(value, "tolist") else value  # pandas gives lists as arrays
    if not isinstance(items, list | tuple):
        raise TypeError(f"{where}: expected a list of messages, got {type(value).__name__}")
    if not items:
        raise ValueError(f"{where}: the list of messages is empty")
    return [_message(item, index, where) for index, item in enumerate(items)]


def _message(item: Any, index: int, where: str) -> Any:
    if isinstance(item, Mapping) and isinstance(item.get("role"), str):
        return item
    if not isinstance(item, Mapping) or not isinstance(item.get("from"), str) or "value" not in item:
        found = f"the fields {list(item)}" if isinstance(item, Mapping) else type(item).__name__
        raise TypeError(
            f'{where}: a list is read as a chat, but item {index} is not a message with a "role" '
            f'and a "content", or a "from" and a "value"; got {found}'
        )
    speaker = item["from"].lower()
    message = {key: value for key, value in item.items() if key not in ("from", "value")}
    message |= {"role": _SHAREGPT_ROLES.get(speaker, speaker), "content": item["value"]}
    if speaker == "function_call":
        calls = item["value"]
        calls = _parsed(calls, f"{where}, item {index}", "a tool call") if isinstance(calls, str) else calls
        functions = calls if isinstance(calls, list) else [calls]
        message |= {"content": "", "tool_calls": [{"type": "function", "function": f} for f in functions]}
    return message


def _parsed(text: str, where: str, what: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{where}: a str that is not {what} in JSON ({error})") from None
