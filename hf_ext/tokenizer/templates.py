"""Choosing a tokenizer's chat template, among its own and the package's."""

from typing import Any

from tokenizers import AddedToken
from transformers.tokenization_utils_base import PreTrainedTokenizerBase

from hf_ext.chat.content import with_readable_content
from hf_ext.chat.rendering import Template
from hf_ext.chat.templates import TEMPLATE_NAMES, default_system, named_template


def source_of(tokenizer: Any, chat_template: str | None, tools: list[Any] | None) -> str:
    if chat_template is None and tokenizer.chat_template is None:
        raise ValueError(
            "this tokenizer has no chat template; give it one with "
            f"hf_ext.set_chat_template(tokenizer, name), where name is one of {', '.join(TEMPLATE_NAMES)}"
        )
    source = PreTrainedTokenizerBase.get_chat_template(tokenizer, chat_template, tools)
    if not isinstance(source, str):
        raise TypeError(f"a chat template is a str, got {type(source).__name__}")
    if "{" in source:
        return source
    own = list(tokenizer.chat_template) if isinstance(tokenizer.chat_template, dict) else []
    if source not in TEMPLATE_NAMES:
        raise ValueError(
            f"{source!r:.60} is neither a Jinja template nor one of {', '.join([*own, *TEMPLATE_NAMES])}"
        )
    template, added = named_template(source, _default_system(tokenizer)), tokenizer._engine.added
    missing = [token for token in template.special_tokens + template.tags if token not in added]
    if missing or chat_template is None:
        problem = f"needs the tokens {' '.join(missing)}" if missing else "is not set by assigning its name"
        raise ValueError(f"{source} {problem}; call hf_ext.set_chat_template(tokenizer, {source!r})")
    return template.source


def name_of(tokenizer: Any, source: str) -> str:
    """For messages."""
    held = tokenizer.chat_template
    for name, own in (held if isinstance(held, dict) else {"": held}).items():
        if own is source:
            owner = f" of {tokenizer.name_or_path}" if tokenizer.name_or_path else ""
            return f"the chat template{name and f' {name!r}'}{owner}"
    return "the given chat template"


def writes_bos(tokenizer: Any) -> bool:
    """Whether a chat that one of its templates renders starts with `bos_token`."""
    held = tokenizer.chat_template
    sources = held.values() if isinstance(held, dict) else filter(None, [held])
    templates = (Template(source, "", tokenizer.special_tokens_map, {}) for source in sources)
    return any(template.learned(_starts_with, tokenizer.bos_token) for template in templates)


def _starts_with(template: Template, bos: str) -> bool:
    return template.attempt(with_readable_content(template, [{"role": "user", "content": "Hi"}])).startswith(
        bos
    )


def use(tokenizer: Any, name: str, system: str | None) -> None:
    """Sets one of the package's templates, with its tokens. Its stop token becomes `eos_token`."""
    template = named_template(name, _default_system(tokenizer) if system is None else system)
    if not (template.stop_token or tokenizer.eos_token):
        raise ValueError(f"the template {name} ends replies with eos_token, and this tokenizer has none")
    if template.stop_token:
        extra = [
            *tokenizer.extra_special_tokens,
            *filter(None, [tokenizer.eos_token]),
            *template.special_tokens,
        ]
        tokenizer.add_special_tokens({"extra_special_tokens": list(dict.fromkeys(extra))})
        tokenizer.eos_token = template.stop_token
    added = tokenizer._engine.added
    tokenizer.add_tokens([AddedToken(tag, normalized=False) for tag in template.tags if tag not in added])
    held = tokenizer.chat_template
    tokenizer.chat_template = (
        held | {"default": template.source} if isinstance(held, dict) else template.source
    )
    tokenizer.response_template = template.response_template


def _default_system(tokenizer: Any) -> str | None:
    """What the present template, if it is ChatML, says in a conversation that has no system turn."""
    held = tokenizer.chat_template
    source = held.get("default") if isinstance(held, dict) else held
    try:
        template = Template(source or "", "", tokenizer.special_tokens_map, {})
        return default_system(template([{"role": "user", "content": ""}], False))
    except ValueError:
        return None
