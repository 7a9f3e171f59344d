"""A chat that only grows, and keeps the ids that the model sampled."""

import operator
from typing import Any

from hf_ext.chat.appending import ANSWER, QUESTION, RESULT, Appender, Ending, call_for
from hf_ext.chat.marks import shared_length
from hf_ext.chat.messages.checked import checked
from hf_ext.chat.messages.data import Message, named, strings
from hf_ext.chat.messages.tools import function_of, plain_schemas
from hf_ext.chat.rendering import keywords, tool_schemas
from hf_ext.chat.turns import TurnTooLong, preamble
from hf_ext.engine.engine import Engine

# Arguments of `apply_chat_template` that are not template variables, and that a conversation decides itself.
_NOT_VARIABLES = frozenset(
    (
        "add_generation_prompt",
        "continue_final_message",
        "tokenize",
        "padding",
        "truncation",
        "tokenizer_kwargs",
    )
)


class Conversation:
    """The ids of a chat, for an agent's loop and for training on it. Its history is never rendered again.

        talk = Conversation(tokenizer, [{"role": "user", "content": "Is it raining?"}], tools=[weather])
        message = talk.add_reply(sampled_ids)  # which a model wrote after talk.ids
        talk.add([{"role": "tool", "content": "no"}])

    `max_length` defaults to the tokenizer's `model_max_length`. Other keywords are variables of the template,
    such as `enable_thinking`. A call that raises leaves the conversation as it was.
    """

    def __init__(
        self,
        tokenizer: Any,
        messages: Any = (),
        tools: Any = None,
        *,
        documents: Any = None,
        chat_template: str | None = None,
        max_length: int | None = None,
        sanitize_control_tokens: bool | None = None,
        **variables: Any,
    ) -> None:
        if not isinstance(getattr(tokenizer, "_engine", None), Engine):
            raise TypeError(f"expected a tokenizer from hf_ext.load, got {type(tokenizer).__name__}")
        for name in variables:
            if name in _NOT_VARIABLES or name.startswith("return_"):
                raise TypeError(f"a Conversation does not take {name}")
        self.tokenizer = tokenizer
        self.max_length = tokenizer.model_max_length if max_length is None else max_length
        if not hasattr(self.max_length, "__index__") or self.max_length < 1:
            raise ValueError(f"max_length must be a whole number, 1 or more, not {self.max_length!r}")
        self._options = variables | {
            "tools": tool_schemas(tools),
            "documents": plain_schemas(documents, "documents"),
            "sanitize_control_tokens": sanitize_control_tokens,
        }
        self._source = tokenizer.get_chat_template(chat_template, self._options["tools"])
        self._ids: list[int] = []
        self._mask: list[int] = []
        self._messages: list[Message] = []
        # How many ids and messages there are through the last reply. What follows is still unanswered.
        self._answered_ids = self._answered_messages = 0
        self._written: list[int] = []  # the last reply's stop token, if it has one, and the ids after it
        self._earlier: dict[str, list[Message]] = {}  # one round of each kind that the history has had
        self._question = QUESTION  # stands in for the latest user message
        self._open(self._checked(messages) if messages else [])

    @property
    def ids(self) -> list[int]:
        """A copy. It ends in the generation prompt whenever the model is to speak."""
        return self._ids.copy()

    @property
    def mask(self) -> list[int]:
        """1 for each of the `ids` that came from `add_reply`, and 0 for the others."""
        return self._mask.copy()

    @property
    def messages(self) -> list[Message]:
        return self._messages.copy()

    @property
    def awaits_reply(self) -> bool:
        return len(self._ids) > self._answered_ids

    @property
    def stop_ids(self) -> list[int]:
        """The tokens at which a model's reply ends in this template, for `eos_token_id`."""
        endings = filter(None, [self._plain, self._appender.ending(is_call=True)])
        stops = (it.stop if it.last_stop is None else it.last_stop for it in endings if self._is_final(it))
        return list(dict.fromkeys(stops))

    def room(self, context: int) -> int:
        """How many ids a reply may have, so that it can still be closed within a model's context."""
        closing = len(self._plain.closing) + len(self._plain.trailer)
        return min(context, self.max_length) - len(self) - closing

    def __len__(self) -> int:
        return len(self._ids)

    def __repr__(self) -> str:
        return f"<Conversation of {len(self._messages):,} messages and {len(self):,} tokens>"

    def copy(self) -> "Conversation":
        """A branch with the same history, such as one of several rollouts of a prompt."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), _ids=self.ids, _mask=self.mask, _messages=self.messages)
        return other

    __copy__ = copy

    def add(self, messages: Any) -> None:
        """Appends user, tool or system messages, and the generation prompt."""
        new = self._checked(messages)
        for index, message in enumerate(new):
            if message.get("role") == "assistant":
                raise ValueError(f"{named(index, message)}: a reply is added as its ids, by add_reply")
        if not self._answered_messages:
            return self._open(self._messages + new)
        waiting = self._messages[self._answered_messages :] + new
        stop, ids = self._appender.after(self._stand_in(waiting), waiting)
        if self._written and self._written[0] in (
            stop,
            self._plain.last_stop if stop == self._plain.stop else stop,
        ):
            ids = ids[shared_length(ids, self._written[1:]) :]
        else:
            ids = [stop, *ids]
        self._check_length(self._answered_ids + len(ids))
        self._ids[self._answered_ids :], self._mask[self._answered_ids :] = ids, [0] * len(ids)
        self._messages += new

    def add_reply(self, ids: Any) -> Message:
        """Appends the ids that a model sampled, with their stop token, and returns them as a message."""
        self.check_awaits_reply()
        sampled = self._checked_ids(ids)
        words, ending = self._split(sampled)
        message = self._message(words, sampled if ending else words + self._plain.closing)
        if ending is None:
            call = self._appender.ending(is_call=True) if "tool_calls" in message else None
            ending = call or self._plain
            rest = _rest_of(ending.closing + ending.trailer, sampled)
            written = ending.closing[-1:] + ending.trailer
        else:
            after_stop = self._after_stop(sampled, ending)
            rest = ending.trailer[after_stop:]
            written = [sampled[-1 - after_stop], *ending.trailer]
        self._check_length(len(self) + len(sampled) + len(rest))
        self._ids += sampled + rest
        self._mask += [1] * len(sampled) + [0] * len(rest)
        self._messages.append(message)
        self._settle(written)
        return dict(message)

    def check_awaits_reply(self) -> None:
        if not self.awaits_reply:
            why = "ends in a reply (generate and stream add theirs)" if self._ids else "has no question yet"
            raise ValueError(f"the conversation {why}; add a user or tool message before the next reply")

    @property
    def _plain(self) -> Ending:
        ending = self._appender.ending()
        assert ending
        return ending

    @staticmethod
    def _is_final(ending: Ending) -> bool:
        """A token that the closing holds twice would stop a model at the first."""
        return ending.closing.count(ending.stop) <= 1

    def _checked(self, messages: Any) -> list[Message]:
        given = [messages] if isinstance(messages, dict) else messages
        return list(map(dict, checked(given, self._source)))

    def _check_length(self, length: int) -> None:
        if length > self.max_length:
            raise TurnTooLong(
                f"the conversation would have {length:,} tokens, and its max_length is {self.max_length:,}; "
                "start a new one from its latest messages"
            )

    def _open(self, messages: list[Message]) -> None:
        """Renders the messages before the first sampled reply. Replies in them are not in the mask."""
        system = preamble(messages)
        appender = Appender(self.tokenizer, self._source, system, self._options)
        ending = appender.ending()
        replies = [at for at, message in enumerate(messages) if message.get("role") == "assistant"]
        is_answered = replies[-1:] == [len(messages) - 1]
        ids, written = [], []
        if len(messages) > len(system):
            ids = self.tokenizer.apply_chat_template(
                messages,
                chat_template=self._source,
                add_generation_prompt=not is_answered,
                tokenizer_kwargs={"verbose": False},
                **self._options,
            )["input_ids"]
        if is_answered:
            ending = ("tool_calls" in messages[-1] and appender.ending(is_call=True)) or ending
            assert ending
            if ending.last_stop is not None:
                ids = ids[: len(ids) - len(ending.last_trailer)] + ending.trailer
                written = ids[-1 - len(ending.trailer) :]
            elif ids[-1] == ending.stop:
                written = ids[-1:]
        self._check_length(len(ids))
        self._appender, self._messages, self._ids, self._mask = appender, messages, ids, [0] * len(ids)
        if is_answered:
            self._settle(written)

    def _settle(self, written: list[int]) -> None:
        """Makes all so far history, and notes what in it could change how the template writes later turns."""
        earlier, sought = dict(self._earlier), keywords(self._source)
        for index in range(self._answered_messages, len(self._messages)):
            message = self._messages[index]
            if message.get("role") == "tool":
                earlier["tool"] = [QUESTION, call_for([RESULT]), RESULT, ANSWER]
            elif message.get("role") == "assistant" and index < len(self._messages) - 1:
                earlier["reply"] = [QUESTION, ANSWER]
            elif message.get("role") == "user":
                text = "\0".join(strings(message.get("content")))
                held = [f"holds {word}" for word in sought if word in text]
                self._question = message if held else QUESTION
                earlier = {key: turns for key, turns in earlier.items() if key not in held}
                earlier |= {key: [message, ANSWER] for key in held}
        if self._answered_messages:
            earlier["reply"] = [QUESTION, ANSWER]
        self._earlier, self._written = earlier, written
        self._answered_ids, self._answered_messages = len(self._ids), len(self._messages)

    def _stand_in(self, waiting: list[Message]) -> list[Message]:
        """A short history after which the template writes these messages as it would after the real one."""
        history = [message for turns in self._earlier.values() for message in turns]
        reply, call = self._messages[self._answered_messages - 1], self._appender.ending(is_call=True)
        if results := [message for message in waiting if message.get("role") == "tool"]:
            named_results = [self._named(result, at, reply) for at, result in enumerate(results)]
            return [*history, self._question, call_for(named_results)]
        stopped_for_tool = call and call.stop != self._plain.stop and self._written[:1] == [call.stop]
        return [*history, self._question, call_for([RESULT]) if stopped_for_tool else ANSWER]

    def _named(self, result: Message, position: int, reply: Message) -> Message:
        """With the name of the call that it answers, if the template needs that."""
        if "name" in result or not self._appender.names_calls():
            return result
        calls = reply.get("tool_calls") or []
        by_id = [call for call in calls if "id" in call and call["id"] == result.get("tool_call_id")]
        tools: Any = self._options["tools"] or []
        for source in (by_id, calls[position : position + 1], tools if len(tools) == 1 else []):
            if source and (name := function_of(source[0]).get("name")):
                return result | {"name": name}
        raise ValueError('the chat template writes the name of the tool; give each tool message a "name"')

    def _checked_ids(self, given: Any) -> list[int]:
        items = given.tolist() if hasattr(given, "tolist") else given
        try:
            ids = list(map(operator.index, items))
        except TypeError:
            raise TypeError(f"a reply is one list of token ids, got {given!r:.60}") from None
        if not ids:
            raise ValueError("the reply has no ids")
        engine = self.tokenizer._engine
        for position, id_ in enumerate(ids):
            if engine.id_to_token(id_) is None:
                raise ValueError(
                    f"position {position}: id {id_} is not in the vocabulary of {len(engine)} tokens"
                )
        pad = self.tokenizer.pad_token_id
        if len(ids) > 1 and ids[-1] == pad and ids[-2] in (pad, self.tokenizer.eos_token_id, *self.stop_ids):
            raise ValueError("the reply ends in padding, which was not sampled; cut it after its stop token")
        return ids

    def _split(self, sampled: list[int]) -> tuple[list[int], Ending | None]:
        """The reply's words, and its ending. That is None if it was cut short, or ends in another token."""
        for ending in filter(None, [self._plain, self._appender.ending(is_call=True)]):
            through_stop = sampled[: len(sampled) - self._after_stop(sampled, ending)]
            if through_stop[-1] in (ending.stop, ending.last_stop):
                before = ending.closing[:-1]
                if not _rest_of(before, through_stop[:-1]):
                    return through_stop[: -1 - len(before)], ending
                if self._is_final(ending):
                    return through_stop[:-1], ending
        return sampled[:-1] if sampled[-1] == self.tokenizer.eos_token_id else sampled, None

    @staticmethod
    def _after_stop(sampled: list[int], ending: Ending) -> int:
        """How many ids of the trailer the model wrote too."""
        for size in range(len(ending.trailer), 0, -1):
            if sampled[-size - 1 :] == [ending.stop, *ending.trailer[:size]]:
                return size
        return 0

    def _message(self, words: list[int], closed: list[int]) -> Message:
        if self.tokenizer.response_template:
            try:
                prefix, tools = self._ids[self._answered_ids :], self._options["tools"]
                message = self.tokenizer.parse_response(closed, prefix=prefix, tools=tools)
                if all(isinstance(function_of(call), dict) for call in message.get("tool_calls", ())):
                    return {"role": "assistant", "content": ""} | message
            except (ValueError, KeyError):
                pass  # a model can write a call that is not valid JSON; it stays in the content
        text = self.tokenizer.decode(words, skip_special_tokens=True)
        return {"role": "assistant", "content": text.removeprefix(self._plain.lead)}


def _rest_of(wanted: list[int], written: list[int]) -> list[int]:
    """`wanted`, without as much of its start as `written` already ends in."""
    size = next((size for size in range(len(wanted), 0, -1) if written[-size:] == wanted[:size]), 0)
    return wanted[size:]
