"""Explaining a chat: rendered as training would see it, with its turns and its assistant mask."""

import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from hf_ext.chat.marks import Span, free_marks
from hf_ext.chat.masks.extents import find_extents
from hf_ext.chat.messages.checked import checked
from hf_ext.chat.messages.data import Message, strings
from hf_ext.corpus.chats import MESSAGES, RAW, chat_column
from hf_ext.corpus.rows import document_of
from hf_ext.engine.engine import Engine
from hf_ext.engine.renaming import renamed
from hf_ext.reports.chats import template_options
from hf_ext.reports.explain.parts import Token, Turn
from hf_ext.reports.explain.result import Explanation
from hf_ext.reports.explain.text import check_length, explain_text
from hf_ext.reports.subject import Subject, plain_ids
from hf_ext.reports.wording import prose, say

_WHAT_A_CHAT_IS = 'a chat is a JSON list of messages, or an object with such a list as "messages"'

Conversation: TypeAlias = Sequence[Any] | Mapping[str, Any]  # messages, or a dataset's row that has them


def parse_chat(text: str) -> Conversation:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"a chat is a JSON list of messages, and this is not JSON ({error})") from None
    if not isinstance(value, list | dict):
        raise ValueError(_WHAT_A_CHAT_IS)
    return value


def _read(conversation: Conversation) -> Mapping[str, Any]:
    """A row is read as a corpus reads it, so it keeps its tools, documents and template variables."""
    if not isinstance(conversation, Mapping):
        return {MESSAGES: conversation}
    if chat_column(conversation) is None:
        raise ValueError(_WHAT_A_CHAT_IS)
    chat = document_of({**conversation, "text": None}, None, "the chat")
    if isinstance(chat, str) or chat.get(RAW):
        raise ValueError(
            "training joins a prompt and a completion that are strings without a chat template; "
            "explain the two as one text"
        )
    return chat


def explain_chat(subject: Subject, conversation: Conversation, why: bool = True) -> Explanation:
    """The generation prompt is added unless the assistant spoke last."""
    if not subject.settings.get("chat_template"):
        raise ValueError(f"{subject.name} has no chat template, so it can explain only plain text")
    tokenizer, chat = subject.tokenizer(), _read(conversation)
    options = template_options(chat)
    messages = checked(chat[MESSAGES], tokenizer.get_chat_template(tools=options["tools"]))
    check_length(len(messages) + sum(map(len, strings([message.get("content") for message in messages]))))
    prompt = messages[-1].get("role") != "assistant"

    def render(messages: list[Message], prompt: bool) -> str:
        with warnings.catch_warnings(action="ignore"):  # a note says what the template leaves out
            return tokenizer.apply_chat_template(
                messages,
                add_generation_prompt=prompt,
                tokenize=False,
                sanitize_control_tokens=False,
                **options,
            )

    def encode(mask: bool) -> Any:
        with warnings.catch_warnings(action="ignore"):  # the explanation names what is dropped
            return tokenizer.apply_chat_template(
                messages,
                add_generation_prompt=prompt,
                sanitize_control_tokens=True,
                return_assistant_tokens_mask=mask,
                tokenizer_kwargs={
                    "return_offsets_mapping": True,
                    "verbose": False,
                    "missing_bytes": "ignore",
                },
                **options,
            )

    text = render(messages, prompt)
    check_length(len(text))
    notes = []
    try:
        encoded = encode(mask=True)
    except ValueError as error:
        encoded = encode(mask=False)
        notes.append(say("There is no assistant mask, so training refuses this chat: {}", prose(str(error))))

    ids, disguise = encoded["input_ids"], None
    if plain_ids(subject.engine, text) != ids:
        notes.append(
            say(
                "A message holds a control token. It stays text, unless you pass {}.",
                "sanitize_control_tokens=False",
            )
        )
        disguise = _disguise(subject.engine, text, ids, encoded["offset_mapping"])
        if plain_ids(*disguise) != ids:  # the template acts on such a token, as Qwen3 does on </think>
            text = subject.engine.decode(ids)
            disguise = _disguise(subject.engine, text, ids, encoded["offset_mapping"])
    explanation = explain_text(subject.name, subject.engine, text, False, disguise, why)
    if explanation.ids != ids:
        raise ValueError(
            "the template rewrites a control token that a message holds; take it out of the message"
        )
    tokens = explanation.tokens
    if "assistant_masks" in encoded:
        tokens = [
            replace(token, assistant=bool(bit))
            for token, bit in zip(tokens, encoded["assistant_masks"], strict=True)
        ]
    extents = find_extents(
        render, messages, text, prompt, next(free_marks(text + "".join(strings(messages))))
    )
    turns = list(_turns(messages, extents, tokens, text, prompt))
    return replace(explanation, tokens=tokens, turns=turns, notes=notes + explanation.notes)


def _disguise(
    engine: Engine, text: str, ids: list[int], offsets: list[tuple[int, int]]
) -> tuple[Engine, str]:
    """Renames the template's own control tokens, in the engine and the text, so typed ones stay text."""
    firsts = sorted({token[0] for token in engine.added})
    marks = dict(zip(firsts, free_marks(text), strict=False))
    names = {token: marks[token[0]] + token[1:] for token in engine.added if token in text}
    marked = list(text)
    for id_, (start, _) in zip(ids, offsets, strict=True):
        if (token := engine.id_to_token(id_)) in names and (at := text.find(token, start)) >= 0:
            marked[at] = names[token][0]
    return renamed(engine, names), "".join(marked)


def _turns(
    messages: list[Message], extents: list[Span | None], tokens: list[Token], text: str, prompt: bool
) -> Iterator[Turn]:
    """A turn runs through the first added token after its content, and the whitespace after that."""
    placed = [(str(m.get("role", "")), extent) for m, extent in zip(messages, extents, strict=True) if extent]
    placed.sort(key=lambda pair: pair[1])
    controls = [token for token in tokens if token.kind == "added" and token.token.strip()]
    mask_ends = {token.end for token in tokens if token.assistant}

    def past_whitespace(end: int, limit: int) -> int:
        return next(
            (t.start for t in tokens if end <= t.start < limit and text[t.start : t.end].strip()), limit
        )

    start = 0
    limits = [extent.start for _, extent in placed[1:]] + [len(text)]
    for (role, extent), limit in zip(placed, limits, strict=False):
        done = max([extent.end, *(end - 1 for end in mask_ends if role == "assistant" and end <= limit)])
        stop = next((token for token in controls if done < token.end <= limit), None)
        if start == 0 and stop:
            # A system turn of the template's own ends as the others do.
            own = [token.end for token in controls if token.id == stop.id and token.end <= extent.start]
            if own:
                start = past_whitespace(own[-1], extent.start)
                yield Turn("(template)", 0, start)
        end = max(start, past_whitespace(stop.end if stop else done, limit))
        yield Turn(role, start, end)
        start = end
    if start < len(text):
        yield Turn("(prompt)" if prompt and placed else "(template)", start, len(text))
