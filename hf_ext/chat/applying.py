"""From conversations to the texts that are encoded: checked, guarded, shortened, with their replies found."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from hf_ext.chat.content import with_readable_content
from hf_ext.chat.controls import Controls
from hf_ext.chat.marks import Span
from hf_ext.chat.masks.replies import check_replies, reply_spans
from hf_ext.chat.messages.checked import checked
from hf_ext.chat.messages.data import OBJECT_TAG, Message, named, plain, printed_object, strings
from hf_ext.chat.messages.tools import check_null_arguments, with_readable_arguments
from hf_ext.chat.omissions import check_all_written, check_roles
from hf_ext.chat.rendering import ChatTemplateError, Template
from hf_ext.chat.safety.guard import Guard
from hf_ext.chat.safety.processors import with_tokens_broken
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
    prompt: bool = False
    continued: bool | str = False
    masks: bool = False
    limit: int | None = None
    batched: bool = False
    _guard: Guard | None = None

    @property
    def names(self) -> Mapping[str, str]:
        """What the control tokens are called in the texts of `render`. Empty if they keep their names."""
        return self._guard.names if self._guard and self._guard.is_needed else {}

    def render(self, conversations: list[Any], safe: bool) -> list[Rendered]:
        """Texts to encode with `names`."""
        chats = self._guarded(conversations, safe)
        return [self._finished(*chat) for chat in self._each(chats, self._rendered)]

    def render_text(self, conversations: list[Any], safe: bool) -> list[str]:
        """Texts for the caller to encode. One whose content would become a control token is refused."""

        def text_of(messages: list[Message]) -> str:
            text = self._finished(*self._rendered(messages)).text
            if not (self._guard and self.names):
                return text
            as_given = self._guard.unswapped(text)
            if self.encode(as_given, {}) != self.encode(text, self.names):
                raise ValueError(
                    f"{self._guard.first_holder(messages)}, and in a str that looks just like the template's "
                    "own. Pass tokenize=True, which keeps it as text, or if you trust the chat, "
                    "sanitize_control_tokens=False"
                )
            return as_given

        return self._each(self._guarded(conversations, safe), text_of)

    def for_processor(self, conversations: list[Any]) -> tuple[list[Any], dict[str, Any]]:
        """The chats and the variables with their control tokens broken, for a processor to render."""
        controls, variables = self.find_controls(), self.template.variables
        chats = [plain(chat) for chat in conversations]
        guard = Guard(controls, self.template.with_variables(plain), chats)
        for chat in chats:
            escaped = guard.escape(chat)
            if guard.render_harmless(chat, True) is None and (text := guard.template.attempt(escaped, True)):
                guard.own_starts(escaped, True, False, text)
        if guard.builds_tokens:
            raise ValueError(
                "the chat template makes a control token out of this chat's text; if you trust the chat, "
                "pass sanitize_control_tokens=False"
            )
        return [
            [
                with_tokens_broken(m, controls, guard.tags if m.get("role") == "assistant" else ())
                for m in chat
            ]
            for chat in conversations
        ], with_tokens_broken(variables, controls)

    def refuse_control_tokens(self, conversations: list[Any]) -> None:
        given = strings(plain([conversations, self.template.variables]))
        changed = {*given} - {*strings(plain(self.for_processor(conversations)))}
        if tokens := self.find_controls().pattern.findall("\0".join(changed)):
            raise ValueError(
                f"the chat holds the control token {min(tokens)}, which a processor can keep as text only "
                "with tokenize=True and no masks. If you trust the chat, pass sanitize_control_tokens=False"
            )

    def _guarded(self, conversations: list[Any], safe: bool) -> list[list[Message]]:
        self.template = self.template.with_variables(plain)
        chats = self._each(conversations, self._prepared)
        if safe:
            self._guard = Guard(self.find_controls(), self.template, chats)
            self.template = self._guard.template
        return chats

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
        if self.masks:
            check_null_arguments(messages, self.template.variables["tools"])
        return with_readable_arguments(self.template, with_readable_content(self.template, messages))

    def _rendered(self, messages: list[Message]) -> tuple[str, list[int] | None, list[Span]]:
        if self._guard:
            if self.masks:
                self._guard.check_inline_calls(messages)
            messages = self._guard.escape(messages)
        try:
            text, own_starts = self._text(messages)
        except ChatTemplateError as error:
            raise self.template.blame(messages, error) from error.__cause__
        check_roles(self.template, messages, text, warn=not self.masks)
        if OBJECT_TAG in text:
            self._refuse_object(messages, text)
        if not text.isascii():
            _check_unicode(messages, text)
        if self.masks:
            check_replies(messages, self.template.source)
            check_all_written(self.template, messages)
        if self.limit is not None and (kept := fit_turns(messages, self._count, self.limit)) is not messages:
            messages, (text, own_starts) = kept, self._text(kept)
        if not self.masks:
            return text, own_starts, []
        return text, own_starts, reply_spans(self.template, messages, text, self.prompt, self.find_controls())

    def _text(self, messages: list[Message]) -> tuple[str, list[int] | None]:
        """With the start of each of the template's own tokens, or None if all of them are."""
        guard = self._guard
        if guard and not self.continued and (text := guard.render_harmless(messages, self.prompt)):
            return text, None
        text = self.template(messages, self.prompt, self.continued)
        return text, guard.own_starts(messages, self.prompt, self.continued, text) if guard else None

    def _finished(self, text: str, own_starts: list[int] | None, spans: list[Span]) -> Rendered:
        if self._guard and self._guard.is_needed:
            starts = self._guard.all_starts(text) if own_starts is None else own_starts
            text, spans = self._guard.swap(text, starts, spans)
        return Rendered(text, spans)

    def _count(self, messages: list[Message]) -> int:
        return len(self.encode(self._finished(*self._text(messages), []).text, self.names))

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
