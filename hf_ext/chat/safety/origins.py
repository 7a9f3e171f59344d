"""Which control tokens of a rendered chat the template wrote by itself.

A template can build a token around a caller's text, as in `'<' ~ key ~ '>'`, or out of it, by joining two
parts or deleting a word. So the chat is rendered once more, with every character of the caller's that could
be part of a token replaced by a placeholder. The tokens that are still there are the template's.
"""

import re
from collections.abc import Collection
from functools import lru_cache, partialmethod
from typing import Any

from hf_ext.chat.controls import Controls
from hf_ext.chat.messages.data import CUSTOMARY_ROLES, Message
from hf_ext.chat.rendering import Template, literals

# A template may build a token from these, as in '<|' + role + '|>'.
USUAL_ROLES = ("user", "assistant", *CUSTOMARY_ROLES, "function", "ipython", "observation", "model")


def own_tokens(
    template: Template,
    controls: Controls,
    messages: list[Message],
    prompt: bool,
    text: str,
    tags: frozenset[str],
) -> list[re.Match[str]]:
    """The template's tokens in `text`, its whole rendering of the messages. Replies may hold `tags`."""
    masker = _masker(controls, template.source, frozenset())
    for_replies = _masker(controls, template.source, tags)
    chat = [masker.data(message) for message in messages]
    for message, masked in zip(messages, chat, strict=True):
        if message.get("role") in USUAL_ROLES:
            masked["role"] = message["role"]
        if tags and message.get("role") == "assistant" and "content" in message:
            masked["content"] = for_replies.data(message["content"])
    variables = {name: masker.data(value) for name, value in template.variables.items()}
    shadow = template.as_given(chat, prompt, variables)

    found, own = list(controls.pattern.finditer(text)), list(controls.pattern.finditer(shadow))
    if [token[0] for token in found] == [token[0] for token in own]:
        return found
    # Some are not the template's. Places tell which, unless a placeholder changed a branch.
    if len(shadow) == len(text) and all(
        seen == real or seen in masker.placeholders for seen, real in zip(shadow, text, strict=True)
    ):
        return own
    raise ValueError(
        "cannot tell the chat template's own control tokens from those that it builds from this chat; "
        "if you trust the chat, pass sanitize_control_tokens=False"
    )


class _Masker(dict[int, str]):
    """Replaces the characters that control tokens are made of. It is its own table for `str.translate`."""

    def __init__(self, tokens: Collection[str], spared: Collection[str]) -> None:
        self._alphabet = set("".join(tokens))
        # As long as what they replace, also in JSON that escapes all but ASCII.
        self.placeholders = [
            next((c for c in choice if c not in self._alphabet), "\x7f") for choice in ("~^`$@;", "☃☂☄")
        ]
        self._spared = re.compile(
            f"({'|'.join(map(re.escape, sorted(spared, key=len, reverse=True))) or '(?!)'})"
        )

    def __missing__(self, code: int) -> str:
        char = chr(code)
        harmless = self._alphabet.isdisjoint(char + char.lower() + char.upper())
        return self.setdefault(code, char if harmless else self.placeholders[not char.isascii()])

    def text(self, real: str) -> "_Text":
        parts = self._spared.split(real)
        parts[::2] = [part.translate(self) for part in parts[::2]]
        return _Text.of("".join(parts), real, self)

    def data(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {self.data(key): self.data(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self.data, value))
        if type(value) is int:
            number = _Number(value)
            number._shown = str(value).translate(self)
            return number
        return value


@lru_cache(32)
def _masker(controls: Controls, source: str, tags: frozenset[str]) -> _Masker:
    """It spares the words that the template looks for, such as /no_think, if no token can overlap them."""
    tokens = controls.tokens
    starts = tuple({token[:size] for token in tokens for size in range(1, len(token) + 1)})
    ends = tuple({token[at:] for token in tokens for at in range(len(token))})
    joined = "\0".join(tokens)

    def overlaps(word: str) -> bool:
        return (
            word in joined
            or word.endswith(starts)
            or word.startswith(ends)
            or bool(controls.pattern.search(word))
        )

    return _Masker(tokens, {word for word in literals(source) if len(word) > 2 and not overlaps(word)} | tags)


class _Number(int):
    _shown: str

    def __repr__(self) -> str:
        return self._shown


class _Text(str):
    """Prints with its placeholders, but compares and splits as the real text does."""

    _real: str
    _masker: _Masker

    @classmethod
    def of(cls, masked: str, real: str, masker: _Masker) -> "_Text":
        text = cls(masked)
        text._real, text._masker = real, masker
        return text

    def _ask(self, question: str, *arguments: Any, **options: Any) -> Any:
        return getattr(self._real, question)(*(getattr(item, "_real", item) for item in arguments), **options)

    def _cut(self, way: str, *arguments: Any, **options: Any) -> Any:
        return self._masker.data(self._ask(way, *arguments, **options))

    def __str__(self) -> str:
        return self

    def __hash__(self) -> int:
        return hash(self._real)

    def __eq__(self, other: object) -> bool:
        return self._real == getattr(other, "_real", other)

    def replace(self, old: str, new: str, count: Any = -1) -> str:
        if not old:
            return super().replace(old, new, count)
        masked = new.join(self._cut("split", old, count))
        return _Text.of(masked, self._real.replace(old, new, count), self._masker)


for _question in ("__ne__", "__lt__", "__gt__", "__contains__", "startswith", "endswith", "find", "count"):
    setattr(_Text, _question, partialmethod(_Text._ask, _question))
for _way in (
    *("__getitem__", "split", "rsplit", "splitlines", "partition", "rpartition"),
    *("strip", "lstrip", "rstrip", "removeprefix", "removesuffix"),
    *("lower", "upper", "title", "capitalize"),
):
    setattr(_Text, _way, partialmethod(_Text._cut, _way))
