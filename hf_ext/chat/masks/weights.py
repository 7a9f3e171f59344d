"""Replies that a dataset marks as not to be learned, as OpenAI's, ms-swift's and Axolotl's formats do."""

from hf_ext.chat.messages.data import Message, named

_FLAGS = ("weight", "loss", "train", "training")


def unlearned_replies(messages: list[Message]) -> set[int]:
    """The index of each reply that has `"weight": 0`, `"loss": false` or `"train": false`."""
    found = set()
    for index, message in enumerate(messages):
        for flag in _FLAGS if message.get("role") == "assistant" else ():
            if (value := message.get(flag, 1)) not in (0, 1):
                raise ValueError(
                    f"{named(index, message)}: its {flag} is {value!r:.40}, but a mask either holds a reply "
                    "or leaves it out; use 1 or 0, or true or false"
                )
            if not value:
                found.add(index)
    return found
