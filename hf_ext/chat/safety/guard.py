"""Keeping what a caller passes as text, while the template's own control tokens stay tokens.

Before rendering, a control token in the input has its first character swapped for a mark, so that the
template does not act on it. Afterwards the input gets it back, and the template's own tokens get the mark.
An engine that knows control tokens only by those marked names then encodes the whole text in one pass.
"""

import re
from itertools import pairwise
from typing import Any

from jinja2 import TemplateSyntaxError

from hf_ext.chat.controls import Controls
from hf_ext.chat.marks import Span, as_json, free_marks
from hf_ext.chat.messages.data import Message, named, plain, strings
from hf_ext.chat.rendering import Template
from hf_ext.chat.safety.harmless import marked_template
from hf_ext.chat.safety.origins import own_tokens
from hf_ext.chat.safety.reasoning import reasoning_tags
from hf_ext.chat.safety.words import check_turn_words
from hf_ext.forks import lazy


class Guard:
    """For one call. The chats and the template's variables are plain data."""

    def __init__(self, controls: Controls, template: Template, chats: list[list[Message]]) -> None:
        self._controls, self._source = controls, template.source
        self._held = "\0".join(strings([chats, template.variables]))
        self._tokens_held = set(controls.pattern.findall(self._held))
        self.tags = reasoning_tags(template, self._tokens_held)
        self.builds_tokens = False  # whether the template made one out of the caller's text
        self.is_needed = controls.normalized  # whether the text has to be encoded with `names`
        self.template = template.with_variables(self._escaped) if self._tokens_held else template
        check_turn_words(template, controls, self._held)

    def render_harmless(self, messages: list[Message], prompt: bool) -> str | None:
        """The text, if one rendering shows that all its control tokens are the template's."""
        if self._tokens_held:
            return None
        try:
            marked = marked_template(self._controls, self._source)
        except TemplateSyntaxError:  # the ordinary rendering names the line
            return None
        return marked.render(self.template, messages, prompt, self._held)

    def all_starts(self, text: str) -> list[int]:
        return [token.start() for token in self._controls.pattern.finditer(text)]

    def first_holder(self, messages: list[Message]) -> str:
        """For an error: where the caller's first control token is."""
        places = {named(index, message): message for index, message in enumerate(messages)}
        for where, value in places.items():
            if found := set(self._controls.pattern.findall("\0".join(strings(value)))) - self.tags:
                return f"{where} holds the control token {min(found)}"
        return "the chat holds a control token, or text that the template makes into one"

    @lazy
    def _marks(self) -> dict[str, str]:
        characters = sorted({token[0] for token in self._controls.tokens})
        return dict(zip(characters, free_marks(self._held + self._source), strict=False))

    @lazy
    def names(self) -> dict[str, str]:
        """What each control token is called in the text that `swap` returns."""
        return {token: self._marks[token[0]] + token[1:] for token in self._controls.tokens}

    def escape(self, messages: list[Message]) -> list[Message]:
        """With no control token left in them, but for the tags of reasoning in a reply."""
        if not self._tokens_held:
            return messages
        spared = {("assistant", "content"): self.tags}
        return [
            {
                self._escaped(key): self._escaped(
                    value, spared.get((str(message.get("role")), key), frozenset())
                )
                for key, value in message.items()
            }
            for message in messages
        ]

    def check_inline_calls(self, messages: list[Message]) -> None:
        """A model that learns such a reply would spell the tag out, where parsers wait for its token."""
        tags = sorted(token for token in self._tokens_held if "call" in token.lower())
        for index, message in enumerate(messages if tags else ()):
            said = "\0".join(strings(message.get("content"))) if message.get("role") == "assistant" else ""
            for tag in filter(said.__contains__, tags):
                raise ValueError(
                    f"{named(index, message)} has {tag} in its content, where it would be learned as plain "
                    "text. Move the call into tool_calls, or if you trust the chat, pass "
                    "sanitize_control_tokens=False"
                )

    def _escaped(self, value: Any, spared: frozenset[str] = frozenset()) -> Any:
        def name(token: re.Match[str]) -> str:
            self.is_needed |= token[0] not in spared
            return token[0] if token[0] in spared else self.names[token[0]]

        def without_tokens(text: str) -> str:
            while text != (text := self._controls.pattern.sub(name, text)):
                pass  # one token can start inside another
            return text

        return plain(value, without_tokens) if self._tokens_held else value

    def own_starts(
        self, messages: list[Message], prompt: bool, continued: bool | str, text: str
    ) -> list[int]:
        """Where each of the template's own tokens starts in `text`, its rendering of the escaped messages."""
        whole = self.template(messages, prompt) if continued else text
        own = own_tokens(self.template, self._controls, messages, prompt, whole, self.tags)
        found = list(self._controls.pattern.finditer(whole))
        if [token.span() for token in own] == [token.span() for token in found]:
            return self.all_starts(text)
        if not whole.startswith(text):
            raise ValueError(
                "the chat template builds a control token from the message that is to be continued"
            )
        self.is_needed = self.builds_tokens = True
        return [token.start() for token in own if token.end() <= len(text)]

    @lazy
    def _originals(self) -> tuple[re.Pattern[str], dict[str, str]]:
        back = {mark: char for char, mark in self._marks.items()}
        back |= {as_json(mark): as_json(char) for mark, char in back.items()}
        return re.compile("|".join(map(re.escape, back)) or "(?!)"), back

    def unswapped(self, text: str) -> str:
        """What `swap` returned, with every token under its own name."""
        marks, originals = self._originals
        return marks.sub(lambda mark: originals[mark[0]], text)

    def swap(self, text: str, own_starts: list[int], spans: list[Span]) -> tuple[str, list[Span]]:
        """The text to encode, and the spans in it. They move where a mark was written as a JSON escape."""
        starts = set(own_starts)
        pieces, moved = [], {0: 0}
        for start, end in pairwise(sorted({0, len(text), *starts, *(at for span in spans for at in span)})):
            piece = self.unswapped(text[start:end])
            pieces.append(self._marks[piece[0]] + piece[1:] if start in starts else piece)
            moved[end] = moved[start] + len(piece)
        return "".join(pieces), [Span(moved[span.start], moved[span.end]) for span in spans]
