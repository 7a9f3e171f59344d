"""The ids that a template writes after a reply, found without rendering the history.

New messages are rendered after a short stand-in for the history, and the ids are cut at its last stop token.
Probes first check that the template writes the same there however long the history is.
"""

import re
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from hf_ext.chat.content import with_readable_content
from hf_ext.chat.marks import shared_length
from hf_ext.chat.masks.replies import BLOCKS_ADVICE
from hf_ext.chat.messages.data import PROBE, Message, named, strings
from hf_ext.chat.messages.tools import function_of
from hf_ext.chat.rendering import Template, without_generation_blocks
from hf_ext.engine.engine import Engine

Fact = TypeVar("Fact")

QUESTION: Message = {"role": "user", "content": "Hi"}
ANSWER: Message = {"role": "assistant", "content": "Ok"}
RESULT: Message = {"role": "tool", "name": "f", "tool_call_id": "call00001", "content": "Done"}
_CUT = f"{PROBE}cut"  # in the last reply of a probe
_LONG_HISTORY = 11  # rounds; enough to show a template that numbers its turns, or drops old ones
_MOST_FACTS = 256
_FACTS: WeakKeyDictionary[Engine, dict[Any, Any]] = WeakKeyDictionary()


class UnsupportedTemplate(ValueError):
    """A chat in this template cannot be extended turn by turn."""


def call_for(results: list[Message], argument: str = "b") -> Message:
    """A stand-in for the reply that these tool messages answer."""
    calls = [
        {"type": "function", "function": {"name": result.get("name", "f"), "arguments": {"a": argument}}}
        | ({"id": result["tool_call_id"]} if "tool_call_id" in result else {})
        for result in results
    ]
    return {"role": "assistant", "content": "", "tool_calls": calls}


@dataclass(frozen=True)
class Ending:
    """How a template ends one kind of reply: a plain one, or one with tool calls."""

    stop: int  # the stop token, where another message follows
    last_stop: int | None  # the one at the end of a chat. None if there is none, as in GLM
    closing: list[int]  # all that follows the reply's words, through `stop`
    trailer: list[int]  # what follows the stop token whatever comes next, such as a line break
    last_trailer: list[int]  # what follows it at the end of a chat
    lead: str  # what the template writes between the generation prompt and the words


class Appender:
    """For one template, with its system messages, and the `options` of `apply_chat_template`."""

    def __init__(self, tokenizer: Any, source: str, system: list[Message], options: dict[str, Any]) -> None:
        # Without its blocks, every template's replies end at the stop token.
        self.tokenizer, self.source = tokenizer, without_generation_blocks(source)
        self.system, self.options = system, options
        self._key = repr(
            (source, tokenizer.special_tokens_map, tokenizer.chat_control_tokens, system, options)
        )
        # Mistral's templates move these to the latest user message. A chat that only grows has them once.
        for name in self._learned(self._repeated):
            self._leave_out(name)

    def ending(self, is_call: bool = False) -> Ending | None:
        """None for calls, if the template writes none."""
        return self._learned(self._call_ending if is_call else self._plain_ending)

    def after(self, history: list[Message], messages: list[Message]) -> tuple[int, list[int]]:
        """The stop token of the reply that ends `history`, and the ids from there through the prompt."""
        for role in dict.fromkeys(str(message.get("role")) for message in messages):
            self._learned(self._check_role, role)
        chat = [*self.system, *history, *messages]
        key = (self._key, len(history), *((m.get("role"), type(m.get("content"))) for m in chat))
        # Finding the stop token takes several renderings, so the ids up to it are kept for the next turn.
        head = self._facts.get(key)
        try:
            if head and all(isinstance(message.get("content"), str) for message in messages):
                ids = self._encode(chat, True)["input_ids"]
                if ids[: len(head)] == head:
                    return head[-1], ids[len(head) :]
            ids, _, end = self._last_reply(chat, True)
        except (TypeError, ValueError) as error:
            error.args = (_renumbered(str(error), len(chat) - len(messages)),)
            raise
        self._keep(key, ids[:end])
        return ids[end - 1], ids[end:]

    def names_calls(self) -> bool:
        """Whether the template repeats a call's name in the tool's turn, as gpt-oss does."""
        return self._learned(self._names_calls)

    def _leave_out(self, name: str) -> None:
        self.system = [] if name == "system" else self.system
        self.options = {key: value for key, value in self.options.items() if key != name}

    @property
    def _facts(self) -> dict[Any, Any]:
        return _FACTS.setdefault(self.tokenizer._engine, {})

    def _keep(self, key: Any, fact: Any) -> None:
        if len(self._facts) >= _MOST_FACTS:
            self._facts.clear()
        self._facts[key] = fact

    def _learned(self, probe: Callable[..., Fact], *arguments: Any) -> Fact:
        """`probe(*arguments)`, worked out once for all conversations that start alike."""
        key = (self._key, probe.__name__, *arguments)
        if (fact := self._facts.get(key, self)) is self:
            self._keep(key, fact := probe(*arguments))
        return fact

    def _encode(self, chat: list[Message], prompt: bool, masks: bool = False) -> Any:
        return self.tokenizer.apply_chat_template(
            chat,
            chat_template=self.source,
            add_generation_prompt=prompt,
            return_assistant_tokens_mask=masks,
            tokenizer_kwargs={"verbose": False},
            **self.options,
        )

    def _last_reply(self, chat: list[Message], prompt: bool) -> tuple[list[int], int, int]:
        """The chat's ids, and where its last reply starts and ends."""
        encoded = self._encode(chat, prompt, masks=True)
        mask = bytes(encoded["assistant_masks"])
        end = mask.rindex(1) + 1
        return encoded["input_ids"], mask.rfind(0, 0, end) + 1, end

    def _text_after(self, history: list[Message], messages: list[Message]) -> str | None:
        """What follows the words of the reply that ends `history`. None if the template fails."""
        variables = {name: value for name, value in self.options.items() if name != "sanitize_control_tokens"}
        template = Template(self.source, "", self.tokenizer.special_tokens_map, variables)
        text = template.attempt(with_readable_content(template, [*self.system, *history, *messages]), True)
        return text.partition(_CUT)[2] if _CUT in text else None

    def _repeated(self) -> list[str]:
        """Which of the system messages, tools and documents the template writes again after a reply."""
        history, repeated = [QUESTION, ANSWER | {"content": _CUT}], []
        text = self._text_after(history, [QUESTION | {"content": "And?"}]) or ""
        given = {"system": [message.get("content") for message in self.system]} | {
            "tools": [function_of(tool).get("name") for tool in self.options.get("tools") or ()],
            "documents": [
                [*it.values()] for it in self.options.get("documents") or () if isinstance(it, dict)
            ],
        }
        for name in filter(given.__getitem__, given):
            bare = copy(self)
            bare._leave_out(name)
            other = bare._text_after(history, [QUESTION | {"content": "And?"}]) or ""
            if any(
                text.count(word) > other.count(word) for word in map(str.strip, strings(given[name])) if word
            ):
                repeated.append(name)
        return repeated

    def _check_role(self, role: str) -> None:
        """Refuses a role whose messages the template does not simply write after the reply before them."""
        new = (RESULT if role == "tool" else QUESTION) | {"role": role, "content": PROBE}
        reply = call_for([RESULT], _CUT) if role == "tool" else ANSWER | {"content": _CUT}
        rounds = [[QUESTION, ANSWER]] + [[QUESTION, call_for([RESULT]), RESULT, ANSWER]] * (role == "tool")
        for turns in rounds:
            short, long = (self._text_after([*turns * n, QUESTION, reply], [new]) for n in (1, _LONG_HISTORY))
            if short is not None and PROBE not in short:
                raise UnsupportedTemplate(
                    f"the chat template leaves out a later message of the role {role!r:.40}, or moves it to "
                    "an earlier place, so it cannot be appended"
                )
            if short != long:
                raise UnsupportedTemplate(
                    f"the chat template writes a message of the role {role!r:.40} differently as the chat "
                    "gets longer, so it cannot be appended; use apply_chat_template for each turn"
                )

    def _names_calls(self) -> bool:
        result = {key: value for key, value in RESULT.items() if key != "name"}
        call = call_for([result | {"name": PROBE}], _CUT)
        return PROBE in (self._text_after([QUESTION, call], [result]) or "")

    def _plain_ending(self) -> Ending:
        self._learned(self._check_role, "user")
        try:
            return self._ending(ANSWER, ANSWER | {"content": "7"}, QUESTION)
        except ValueError as error:
            reason = re.sub(
                r"^(cannot mask )?message \d+ \(.*?\): ", "", str(error).removesuffix(BLOCKS_ADVICE)
            )
            raise UnsupportedTemplate(f"cannot hold a conversation in this chat template: {reason}") from None

    def _call_ending(self) -> Ending | None:
        try:
            ending = self._ending(call_for([RESULT]), call_for([RESULT], "7"), RESULT)
        except ValueError:
            return None
        plain = self.ending()
        assert plain
        if plain.last_stop is None:
            return replace(ending, last_stop=None, closing=[], trailer=[], lead="")
        return replace(ending, closing=plain.closing if ending.stop == plain.stop else [ending.stop], lead="")

    def _ending(self, reply: Message, other_reply: Message, following: Message) -> Ending:
        """What two replies have in common is the template's."""
        start = [*self.system, QUESTION]
        ids, first, end = self._last_reply([*start, reply, following], True)
        other_ids, other_first, other_end = self._last_reply([*start, other_reply, following], True)
        last_ids, _, last_end = self._last_reply([*start, reply], False)
        closing = ids[end - shared_length(ids[first:end][::-1], other_ids[other_first:other_end][::-1]) : end]
        lead = self.tokenizer.decode(ids[first:end], skip_special_tokens=True).rpartition(ANSWER["content"])[
            0
        ]
        if last_ids == ids[: len(last_ids)] and len(last_ids) < end:
            return Ending(ids[end - 1], None, [], [], [], lead)
        trailer = ids[end : end + shared_length(ids[end:], last_ids[last_end:])]
        return Ending(ids[end - 1], last_ids[last_end - 1], closing, trailer, last_ids[last_end:], lead)


def _renumbered(error: str, first: int) -> str:
    """Counts messages from the caller's first one, and not from the stand-in's."""

    def name(found: re.Match[str]) -> str:
        index = int(found[1]) - first
        return named(index, {"role": found[2]}) if index >= 0 else "the reply before them"

    return re.sub(r"message (\d+) \(role '(.*?)'\)", name, error.removesuffix(BLOCKS_ADVICE))
