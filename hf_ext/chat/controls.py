"""Which added tokens are control tokens: those that give a chat its structure."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any
from weakref import WeakKeyDictionary

from hf_ext.engine.engine import Engine

_BARRED = re.compile(r"<[|｜].+[|｜]>")
_names_media = lru_cache(64)(re.compile(r"(\w*(image|img|video|vision|audio)\w*|[be]o[iav])_token").fullmatch)
_WORDS = re.compile(r"[\w\s]+")


@dataclass(frozen=True, eq=False)
class Controls:
    tokens: frozenset[str]
    pattern: re.Pattern[str]  # the leftmost, and there the longest
    normalized: bool  # whether the normalizer can turn other text into one of them


_CONTROLS: WeakKeyDictionary[Engine, Any] = WeakKeyDictionary()


def placeholders(special_tokens: Mapping[str, Any]) -> tuple[str, ...]:
    """The tokens that stand for an image, a video or audio, which users type on purpose."""
    return tuple(token for role, token in special_tokens.items() if _names_media(role))


def find_controls(
    engine: Engine, source: str, listed: Iterable[str] | None = None, spared: tuple[str, ...] = ()
) -> Controls:
    """The special tokens, and the `listed` ones: by default, markup that the template names, and <|any|>."""
    if engine not in _CONTROLS:
        added = engine.added
        # Tokens that are looked for after normalization: by their flag, or by a model that knows them whole.
        late = {
            text
            for text, token in added.items()
            if engine.spec.get("normalizer")
            and (token["normalized"] or (engine.vocabulary.kind != "BPE" and text in engine.vocabulary.ids))
        }
        _CONTROLS[engine] = lru_cache(16)(partial(_find_controls, added, late))
    return _CONTROLS[engine](source, None if listed is None else tuple(listed), spared)


def _find_controls(
    added: Mapping[str, Any],
    late: set[str],
    source: str,
    listed: tuple[str, ...] | None,
    spared: tuple[str, ...],
) -> Controls:
    def steers(text: str) -> bool:
        if listed is not None:
            return text in listed
        return bool(_BARRED.fullmatch(text)) or (text in source and not _WORDS.fullmatch(text))

    tokens = frozenset(text for text, token in added.items() if token["special"] or steers(text)) - {*spared}
    pattern = re.compile("|".join(map(re.escape, sorted(tokens, key=len, reverse=True))) or "(?!)")
    return Controls(tokens, pattern, not late.isdisjoint(tokens))
