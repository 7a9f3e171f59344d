"""All that we use of transformers' private names, but for the methods that a tokenizer overrides."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any

from transformers.utils import chat_template_utils

# Every attribute of a tokenizer that a call's options depend on.
call_settings = attrgetter(
    "__class__",
    "model_input_names",
    "model_max_length",
    "padding_side",
    "truncation_side",
    "split_special_tokens",
    "missing_bytes",
    "_special_tokens_map",
    "_pad_token_type_id",
)


def compiled_template(source: str) -> Any:
    """The Jinja template, in transformers' sandbox."""
    return chat_template_utils._compile_jinja_template(source)


def render_as_given(template: Any, messages: list[dict[str, Any]], variables: Mapping[str, Any]) -> str:
    """Like `render_jinja_template` on a compiled template, without its copying of all the data."""
    with_aliases = getattr(chat_template_utils, "_alias_reasoning_fields", list)
    return template.render(variables, messages=with_aliases(messages))


def roles_of(tokenizer: Any) -> tuple[dict[str, Any], list[Any]]:
    """Copies of the named and the extra special tokens, with their AddedToken flags."""
    return dict(tokenizer._special_tokens_map), list(tokenizer._extra_special_tokens)


def restore_roles(tokenizer: Any, roles: tuple[dict[str, Any], list[Any]]) -> None:
    tokenizer._special_tokens_map, tokenizer._extra_special_tokens = roles


def with_strategies(tokenizer: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The keyword arguments of `tokenizer(text)` as transformers passes them on to `_encode_plus`."""
    found = tokenizer._get_padding_truncation_strategies(**arguments)
    rest = {name: value for name, value in arguments.items() if name not in ("padding", "truncation")}
    return rest | dict(zip(("padding_strategy", "truncation_strategy", "max_length"), found, strict=False))


def warn_if_too_long(tokenizer: Any, ids: Any, verbose: bool) -> None:
    tokenizer._eventual_warn_about_too_long_sequence(ids, None, verbose)


def loaded_commit(model: Any) -> str | None:
    """The Hub commit that a model came from, in the releases that note it."""
    return getattr(model.config, "_commit_hash", None)


def tied_weights(model: Any) -> dict[str, str]:
    """The name of each weight that is tied to another, with that one's name."""
    return model.all_tied_weights_keys
