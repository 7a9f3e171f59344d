"""The part of a tokenizer that renders and encodes chats."""

from hf_ext.tokenizer.calls import CallMethods


class ChatMethods(CallMethods):
    """transformers renders the template, and its text goes through the ordinary call."""
