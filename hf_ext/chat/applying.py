"""From conversations to the texts that are encoded: checked, guarded, shortened, with their replies found."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from hf_ext.chat.controls import Controls
from hf_ext.chat.masks.extents import Span
from hf_ext.chat.masks.replies import check_replies, reply_spans, through_eos
from hf_ext.chat.messages.checked import checked
from hf_ext.chat.messages.content import check_roles, with_readable_parts
from hf_ext.chat.messages.data import OBJECT_TAG, Message, named, plain, printed_object, strings
from hf_ext.chat.messages.tools import with_readable_arguments
from hf_ext.chat.rendering import ChatTemplateError, Template
from hf_ext.chat.safety.guard import Guard
from hf_ext.chat.turns import fit_turns
from hf_ext.corpus.documents import check_text


class Rendered(NamedTuple):
    text: str
    spans: list[Span]  # of the replies, if a mask was asked for


@dataclass
class ChatCall:
    """One call of `apply_chat_template`. All it knows of the tokenizer is the template and two functions."""

    template: Template
    find_controls: Callable[[], Controls]
    # The ids of a text in which the control tokens have these other names.
    encode: Callable[[str, Mapping[str, str]], list[int]]
    prompt: bool
    continued: bool | str
    masks: bool
    limit: int | None
    batched: bool
    _guard: Guard | None = None

    @property
    def names(self) -> Mapping[str, str]:
        """What the control tokens are called in the texts of `render`. Empty if they keep their names."""
        return self._guard.names if self._guard and self._guard.is_needed else {}

    def render(self, conversations: list[Any], safe: bool) -> list[Rendered]:
        chats = self._each(conversations, self._prepared)
        if safe:
            self._guard = Guard(self.find_controls(), self.template.with_variables(plain), chats)
            self.template = self._guard.template
        rendered = self._each(chats, self._rendered)
        return [self._finished(*chat) for chat in rendered]

    def _each(self, chats: list[Any], work: Callable[[Any], Any]) -> list[Any]:
        done: list[Any] = []
        try:
            for chat in chats:
                done.append(work(chat))
        except (TypeError, ValueError) as error:
            if self.batched:
                error.args = (f"conversation {len(done)}: {error}",)
            raise
        return done

    def _prepared(self, conversation: Any) -> list[Message]:
        messages = checked(conversation, self.template.source)
        joined = with_readable_parts(self.template, with_readable_arguments(self.template, messages))
        # Each of the two asks the template, which may fail on what the other one mends.
        return joined if joined is messages else with_readable_arguments(self.template, joined)

    def _rendered(self, messages: list[Message]) -> tuple[str, list[int], list[Span]]:
        if self._guard:
            if self.masks:
                self._guard.warn_of_inline_calls(messages)
            messages = self._guard.escape(messages)
        try:
            text = self.template(messages, self.prompt, self.continued)
        except ChatTemplateError as error:
            raise self.template.blame(messages, error) from error.__cause__
        check_roles(self.template, messages, text)
        if OBJECT_TAG in text:
            self._refuse_object(messages, text)
        if not text.isascii():
            _check_unicode(messages, text)
        if self.limit is not None and (kept := fit_turns(messages, self._count, self.limit)) is not messages:
            messages, text = kept, self.template(kept, self.prompt, self.continued)
        return text, self._own_starts(messages, text), self._spans(messages, text) if self.masks else []

    def _own_starts(self, messages: list[Message], text: str) -> list[int]:
        return self._guard.own_starts(messages, self.prompt, self.continued, text) if self._guard else []

    def _finished(self, text: str, own_starts: list[int], spans: list[Span]) -> Rendered:
        if self._guard and self._guard.is_needed:
            text, spans = self._guard.swap(text, own_starts, spans)
        return Rendered(text, spans)

    def _count(self, messages: list[Message]) -> int:
        text = self.template(messages, self.prompt, self.continued)
        return len(self.encode(self._finished(text, self._own_starts(messages, text), []).text, self.names))

    def _spans(self, messages: list[Message], text: str) -> list[Span]:
        template = self.template
        check_replies(messages, template.source)
        eos = (template.special_tokens | template.variables).get("eos_token")
        if spans := template.generation_spans(messages, self.prompt, text):
            return [through_eos(span, text, eos) for span in spans]
        return reply_spans(template, messages, text, self.prompt, self.find_controls(), eos)

    def _refuse_object(self, messages: list[Message], text: str) -> None:
        places = {named(index, message): message for index, message in enumerate(messages)}
        for where, value in (places | self.template.variables).items():
            if kind := printed_object(value, text):
                raise TypeError(
                    f"{where} holds an object of type {kind}, which a template cannot write; pass a str, "
                    "or data that JSON can hold"
                )


def _check_unicode(messages: list[Message], text: str) -> None:
    try:
        text.encode()
    except UnicodeError:
        for index, message in enumerate(messages):
            check_text("".join(strings(message)), named(index, message))
