"""Shortening a conversation by whole turns."""

from bisect import bisect_left
from collections.abc import Callable
from itertools import takewhile

from hf_ext.chat.messages.data import Message, named, strings


class TurnTooLong(ValueError):
    """The last turn does not fit, even alone."""


def preamble(messages: list[Message]) -> list[Message]:
    """The instructions that open a conversation."""
    return list(takewhile(lambda message: message.get("role") in ("system", "developer"), messages))


def fit_turns(messages: list[Message], count: Callable[[list[Message]], int], limit: int) -> list[Message]:
    """The system turn and the most recent turns that `count` finds to be `limit` tokens at most.

    What is kept starts with a user message, so no reply loses its question and no tool result its call.
    """
    if count(messages) <= limit:
        return messages
    kept = preamble(messages)
    cuts = [at for at in range(len(kept) + 1, len(messages)) if messages[at].get("role") == "user"]
    first = bisect_left(cuts, True, key=lambda cut: count(kept + messages[cut:]) <= limit)
    if first < len(cuts):
        return kept + messages[cuts[first] :]
    needed = [*range(len(kept)), *range(cuts[-1] if cuts else len(kept), len(messages))]
    longest = max(needed, key=lambda index: sum(map(len, strings(messages[index]))))
    raise TurnTooLong(
        f"{named(longest, messages[longest])} is too long: with every earlier turn dropped the chat still "
        f"has {count([messages[index] for index in needed]):,} tokens, and the limit is {limit:,}"
    )
