"""One call of `apply_chat_template`: from conversations to texts, and from those to ids and masks."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from transformers.tokenization_utils_base import BatchEncoding

from hf_ext.chat.content import check_roles, with_readable_parts
from hf_ext.chat.controls import Controls, find_controls, renamed
from hf_ext.chat.extents import Span
from hf_ext.chat.masks import reply_spans, through_eos, token_mask
from hf_ext.chat.messages import Message, checked, named, plain, strings
from hf_ext.chat.safety import Guard
from hf_ext.chat.turns import fit_turns
from hf_ext.corpus import check_text
from hf_ext.tokenizer.batches import LazyEncodings, RespelledEncoding, to_batch
from hf_ext.tokenizer.rendering import ChatTemplateError, Template
from hf_ext.tokenizer.templating import TemplateMethods


class Rendered(NamedTuple):
    text: str
    spans: list[Span]


@dataclass
class ChatCall:
    tokenizer: TemplateMethods
    template: Template
    prompt: bool
    continued: bool | str
    masks: bool
    batched: bool
    guard: Guard | None = None

    @cached_property
    def controls(self) -> Controls:
        listed = self.tokenizer.chat_control_tokens
        return find_controls(self.tokenizer._engine, self.template.source, listed)

    def render(self, conversations: list[Any], safe: bool, limit: int | None) -> list[Rendered]:
        chats = self._each(conversations, self._prepared)
        if safe:
            self.template = replace(self.template, variables=plain(self.template.variables))
            self.guard = Guard(self.controls, self.template.source, [chats, self.template.variables])
        rendered = self._each(chats, lambda messages: self._rendered(messages, limit))
        return [self._swapped(chat) for chat in rendered] if self.guard and self.guard.is_needed else rendered

    def encode(self, chats: list[Rendered], return_tensors: Any, options: dict[str, Any]) -> BatchEncoding:
        texts = [chat.text for chat in chats] if self.batched else chats[0].text
        if not self.masks:
            return self._encode(texts, return_tensors=return_tensors, **options)
        batch = self._encode([chat.text for chat in chats], **options | {"return_offsets_mapping": True})
        columns = batch.data
        offsets = (
            columns["offset_mapping"]
            if options.get("return_offsets_mapping")
            else columns.pop("offset_mapping")
        )
        sources = columns.get("overflow_to_sample_mapping", range(len(chats)))
        added_ids = {token["id"] for token in self.tokenizer._engine.added.values()}
        columns["assistant_masks"] = [
            token_mask(chats[source].spans, ids, places, added_ids)
            for source, ids, places in zip(sources, columns["input_ids"], offsets, strict=True)
        ]
        if not self.batched and return_tensors is None and "overflow_to_sample_mapping" not in columns:
            columns = {name: rows if name == "length" else rows[0] for name, rows in columns.items()}
        return to_batch(columns, batch.encodings, False, return_tensors)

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
        return with_readable_parts(self.template, checked(conversation, self.template.source))

    def _rendered(self, messages: list[Message], limit: int | None) -> Rendered:
        template = self.template
        try:
            if self.guard:
                messages, variables = self.guard.escape(
                    (messages, template.variables),
                    lambda inputs: replace(self.template, variables=inputs[1])(inputs[0], self.prompt),
                )
                template = replace(template, variables=variables)
            text = template(messages, self.prompt, self.continued)
        except ChatTemplateError as error:
            raise template.blame(messages, error) from error.__cause__
        check_roles(template, messages, text)
        if not text.isascii():
            _check_unicode(messages, text)
        if limit is not None:
            messages = fit_turns(messages, lambda kept: self._count(template, kept), limit)
            text = template(messages, self.prompt, self.continued)
        return Rendered(text, self._spans(template, messages, text) if self.masks else [])

    def _spans(self, template: Template, messages: list[Message], text: str) -> list[Span]:
        eos = (template.special_tokens | template.variables).get("eos_token")
        if spans := template.generation_spans(messages, self.prompt, text):
            return [through_eos(span, text, eos) for span in spans]
        return reply_spans(template, messages, text, self.prompt, self.controls, eos)

    def _count(self, template: Template, messages: list[Message]) -> int:
        text = template(messages, self.prompt, self.continued)
        text = self.guard.swap(text) if self.guard and self.guard.is_needed else text
        return len(self._encode(text, verbose=False, missing_bytes="ignore")["input_ids"])

    def _swapped(self, chat: Rendered) -> Rendered:
        assert self.guard
        swap = self.guard.swap
        text = swap(chat.text)
        if len(text) == len(chat.text):
            return Rendered(text, chat.spans)
        return Rendered(text, [Span(*(len(swap(chat.text[:at])) for at in span)) for span in chat.spans])

    def _encode(self, texts: str | list[str], **options: Any) -> BatchEncoding:
        tokenizer = self.tokenizer
        if not (self.guard and self.guard.is_needed):
            return tokenizer(texts, add_special_tokens=False, **options)
        names = self.guard.names
        twin = copy.copy(tokenizer)
        twin._engine = renamed(tokenizer._engine, names)
        twin._special_tokens_map = {
            role: token and names.get(str(token), token)
            for role, token in tokenizer._special_tokens_map.items()
        }
        batch = twin(texts, add_special_tokens=False, **options)
        rows = batch.encodings
        batch._encodings = LazyEncodings(len(rows), _with_real_names, rows, names)
        return batch


def _with_real_names(encodings: Any, names: dict[str, str]) -> list[RespelledEncoding]:
    real = {name: token for token, name in names.items()}
    return [RespelledEncoding(row, [real.get(token, token) for token in row.tokens]) for row in encodings]


def _check_unicode(messages: list[Message], text: str) -> None:
    try:
        text.encode()
    except UnicodeError:
        for index, message in enumerate(messages):
            check_text("".join(strings(message)), named(index, message))
