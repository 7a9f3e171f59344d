"""Tool schemas and tool calls as OpenAI's API and `datasets` give them, made into what templates expect."""

from typing import Any

from hf_ext.chat.messages.data import PROBE, Message, Render, named, parsed, plain, without_nulls


def plain_schemas(given: Any, what: str) -> Any:
    """Tools or documents as a list of dicts, without the keys that Arrow filled in."""
    items = plain(parsed(given, what))
    if not isinstance(items, list | tuple):
        return items
    return [
        _schema(parsed(item, f"item {at} of {what}") if what == "tools" else item)
        for at, item in enumerate(items)
    ]


def _schema(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_schema, value))
    if not isinstance(value, dict):
        return value
    meant = ("default", "const") if _allows_null(value) else ()
    return {key: _schema(item) for key, item in value.items() if item is not None or key in meant}


def _allows_null(schema: dict[str, Any]) -> bool:
    kinds, choices = schema.get("type"), schema.get("anyOf") or schema.get("oneOf")
    if isinstance(choices, list):
        return any(isinstance(choice, dict) and _allows_null(choice) for choice in choices)
    return schema.get("nullable") is True or "null" in (kinds if isinstance(kinds, list) else [kinds])


def with_plain_calls(message: Message, index: int, source: str) -> Message:
    """With its calls as a list of dicts in "tool_calls", or without that key."""
    if "function_call" in message and "tool_calls" not in message and "tool_calls" in source:
        message = message | {"tool_calls": [{"type": "function", "function": message["function_call"]}]}
    calls = parsed(message.get("tool_calls"), f"{named(index, message)}: tool_calls")
    if not calls:
        return {key: value for key, value in message.items() if key != "tool_calls"}
    if not isinstance(calls, list | tuple):
        raise TypeError(f"{named(index, message)}: tool_calls is a list, got {type(calls).__name__}")
    calls = [with_function(without_nulls(call), without_nulls(function_of(call))) for call in calls]
    return message | {"tool_calls": calls}


def function_of(call: Any) -> Any:
    """The dict with a call's name and arguments. It may be the call itself."""
    return call["function"] if isinstance(call, dict) and isinstance(call.get("function"), dict) else call


def with_function(call: Any, function: Any) -> Any:
    return function if function_of(call) is call else call | {"function": function}


def arguments_of(call: Any) -> Any:
    function = function_of(call)
    return function.get("arguments") if isinstance(function, dict) else None


def with_arguments(call: Any, arguments: Any) -> Any:
    function = function_of(call)
    return with_function(call, function | {"arguments": arguments}) if isinstance(function, dict) else call


def check_null_arguments(messages: list[Message], tools: Any) -> None:
    """Refuses a null that the tool's schema does not allow: Arrow fills in the arguments of other calls."""
    schemas = {
        f.get("name"): f.get("parameters") for f in map(function_of, tools or ()) if isinstance(f, dict)
    }
    for index, message in enumerate(messages):
        for function in map(function_of, message.get("tool_calls", ())):
            name = function.get("name") if isinstance(function, dict) else None
            if keys := _stray_nulls(arguments_of(function), schemas.get(name)):
                raise ValueError(
                    f"{named(index, message)}: its call has null for the argument {keys[0]!r}, which a "
                    "Dataset may have filled in, and which the model would learn. Remove it, store arguments "
                    "as JSON strings, or let the tool's schema allow null"
                )


def _stray_nulls(value: Any, schema: Any) -> list[Any]:
    schema = schema if isinstance(schema, dict) else {}
    if isinstance(value, list):
        return [key for item in value for key in _stray_nulls(item, schema.get("items"))]
    found = []
    for key, item in value.items() if isinstance(value, dict) else ():
        inner = (schema.get("properties") or {}).get(key)
        if item is not None:
            found += _stray_nulls(item, inner)
        elif not (isinstance(inner, dict) and _allows_null(inner)):
            found.append(key)
    return found


def with_readable_arguments(render: Render, messages: list[Message]) -> list[Message]:
    """Arguments in a JSON string become a dict, unless the template takes only the string."""
    with_text = [
        index
        for index, message in enumerate(messages)
        if "tool_calls" in message and any(isinstance(arguments_of(c), str) for c in message["tool_calls"])
    ]
    if not with_text:
        return messages
    probe = f'{{"{PROBE}": 1}}'
    as_text, as_dict = (_with_all(render, messages, with_text, form) for form in (probe, {PROBE: 1}))
    takes_text = as_text is not None and (probe in as_text or PROBE not in as_text)
    if as_dict is None or (takes_text and f"{{'{PROBE}'" in as_dict):
        return messages

    def readable(call: Any, where: str) -> Any:
        if not isinstance(text := arguments_of(call), str):
            return call
        try:
            if isinstance(value := parsed(text, f"{where}: arguments") or {}, dict):
                return with_arguments(call, value)
            raise ValueError(f"{where}: arguments is JSON, but not an object: {text!r:.60}")
        except ValueError:
            if takes_text:
                return call  # a model can write a broken call, and the template can show it
            raise

    fitted = list(messages)
    for index in with_text:
        where, calls = named(index, messages[index]), messages[index]["tool_calls"]
        fitted[index] = messages[index] | {"tool_calls": [readable(call, where) for call in calls]}
    return fitted


def _with_all(render: Render, messages: list[Message], indices: list[int], arguments: Any) -> str | None:
    """The chat with these arguments in every call of those messages. None if the template fails."""
    chat = list(messages)
    for index in indices:
        calls = [with_arguments(call, arguments) for call in messages[index]["tool_calls"]]
        chat[index] = messages[index] | {"tool_calls": calls}
    try:
        return render(chat, False)
    except ValueError:
        return None
