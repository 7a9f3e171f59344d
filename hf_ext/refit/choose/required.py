"""The ids that stay whatever the corpus holds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress

import jinja2
from transformers import PreTrainedModel

from hf_ext.embedding.named_ids import named_ids
from hf_ext.refit.choose.renumbering import ids_in_stages
from hf_ext.refit.choose.usage import BARE
from hf_ext.spec.spelling import SPACE_MARK
from hf_ext.tokenizer import Tokenizer, engine_of

_TURNS = [{"role": role, "content": "."} for role in ("system", "user", "assistant", "user")]


def required_ids(model: PreTrainedModel | None, tokenizer: Tokenizer, prompts: Iterable[str]) -> set[int]:
    """Added tokens, bytes, ids that a setting names, and the tokens of chat templates and of prompts."""
    vocabulary = (engine := engine_of(tokenizer)).vocabulary
    ids = {token["id"] for token in engine.added.values()} | ids_in_stages(engine.spec)
    ids |= {vocabulary.ids[token] for token in engine.spelling.byte_tokens if token in vocabulary.ids}
    if engine.spelling.byte_level and (suffix := engine.spelling.suffix):
        word_ends = (token + suffix for token in engine.spelling.byte_tokens)
        ids |= {vocabulary.ids[token] for token in word_ends if token in vocabulary.ids}
    if (
        engine.spelling.byte_fallback and SPACE_MARK in vocabulary.ids
    ):  # its bytes would not decode as a space
        ids.add(vocabulary.ids[SPACE_MARK])
    if vocabulary.unknown_id is not None:
        ids.add(vocabulary.unknown_id)
    texts = [*prompts, *_template_texts(tokenizer)]
    if model is not None:
        ids |= named_ids(model)
        tasks = getattr(model.config, "task_specific_params", None) or {}
        texts += [task["prefix"] for task in tasks.values() if isinstance(task, dict) and task.get("prefix")]
    return ids | set(engine.encode_flat(tuple(texts), BARE).ids.tolist())


def _template_texts(tokenizer: Tokenizer) -> Iterator[str]:
    """Each text in a template's source, and whole chats, in which those texts meet."""
    templates = tokenizer.chat_template
    for source in filter(None, templates.values() if isinstance(templates, dict) else [templates]):
        with suppress(jinja2.TemplateError):
            stream = jinja2.Environment().lexer.tokenize(source)
            yield from (token.value for token in stream if token.type in ("data", "string"))
        for chat in (_TURNS, _TURNS[1:]):
            with suppress(ValueError, jinja2.TemplateError):  # some templates refuse a system turn
                yield tokenizer.apply_chat_template(
                    chat, chat_template=source, add_generation_prompt=True, tokenize=False
                )
