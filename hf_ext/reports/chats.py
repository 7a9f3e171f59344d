"""What a dataset's row gives to the chat template, besides its messages."""

from collections.abc import Mapping
from typing import Any

from hf_ext.chat.messages.data import parsed, without_nulls


def template_options(chat: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `apply_chat_template` that training passes for this row."""
    variables = parsed(chat.get("chat_template_kwargs"), "chat_template_kwargs") or {}
    return {"tools": chat.get("tools"), "documents": chat.get("documents"), **without_nulls(variables)}
