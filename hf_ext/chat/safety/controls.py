"""Which added tokens steer a chat, and a twin engine that knows them by other names."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any
from weakref import WeakKeyDictionary

from hf_ext.engine.engine import Engine

_BARRED = re.compile(r"<[|｜].+[|｜]>")
_WORDS = re.compile(r"[\w\s]+")
_TWINS_KEPT = 2


@dataclass(frozen=True)
class Controls:
    tokens: frozenset[str]
    pattern: re.Pattern[str]  # the leftmost, and there the longest
    edges: frozenset[str]  # the punctuation that they start and end with
    normalized: bool  # whether the normalizer can turn other text into one of them


_CONTROLS: WeakKeyDictionary[Engine, Any] = WeakKeyDictionary()
_TWINS: WeakKeyDictionary[Engine, dict[Any, Engine]] = WeakKeyDictionary()


def find_controls(engine: Engine, source: str, listed: Iterable[str] | None = None) -> Controls:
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
    return _CONTROLS[engine](source, None if listed is None else tuple(listed))


def _find_controls(
    added: Mapping[str, Any], late: set[str], source: str, listed: tuple[str, ...] | None
) -> Controls:
    def steers(text: str) -> bool:
        if listed is not None:
            return text in listed
        return bool(_BARRED.fullmatch(text)) or (text in source and not _WORDS.fullmatch(text))

    tokens = frozenset(text for text, token in added.items() if token["special"] or steers(text))
    pattern = re.compile("|".join(map(re.escape, sorted(tokens, key=len, reverse=True))) or "(?!)")
    edges = frozenset(char for text in tokens for char in (text[0], text[-1]) if not _WORDS.match(char))
    return Controls(tokens, pattern, edges, not late.isdisjoint(tokens))


def renamed(engine: Engine, names: Mapping[str, str]) -> Engine:
    """The same ids, but each key of `names` is now ordinary text, and only its new name gives its id."""
    twins = _TWINS.get(engine, {})
    key = frozenset(names.items())
    twin = twins.get(key)
    if twin is None:
        twin = _renamed(engine, names)
        _TWINS[engine] = dict([*twins.items(), (key, twin)][-_TWINS_KEPT:])
    return twin


def _renamed(engine: Engine, names: Mapping[str, str]) -> Engine:
    normalizer = engine.stages.normalizer
    added = []
    for token in engine.added.values():
        if name := names.get(token["content"]):
            survives = not normalizer or name[0] in normalizer.normalize_str(name)
            token = token | {"content": name, "normalized": token["normalized"] and survives}
        added.append(token)
    spec = engine.spec | {"added_tokens": added}
    if not any(text in engine.vocabulary.ids for text in names):
        return engine.with_stages(spec)

    # The model itself can reach a token of its vocabulary: Unigram finds </s> in any text.
    model = dict(engine.vocabulary.model)
    if isinstance(model["vocab"], dict):
        model["vocab"] = {names.get(text, text): id_ for text, id_ in model["vocab"].items()}
    else:
        model["vocab"] = [[names.get(text, text), score] for text, score in model["vocab"]]
    if model.get("unk_token") in names and model["unk_token"] in engine.vocabulary.ids:
        model["unk_token"] = names[model["unk_token"]]
    if "merges" in model:
        model["merges"] = [
            [left, right]
            for left, right in engine.vocabulary.merges()
            if not (left in names or right in names or left + right in names)
        ]
    return Engine(spec | {"model": model})
