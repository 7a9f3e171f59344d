"""An engine that knows some added tokens by other names, so that their own names are ordinary text."""

from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

from hf_ext.engine.engine import Engine

_KEPT = 2
_RENAMED: WeakKeyDictionary[Engine, dict[Any, Engine]] = WeakKeyDictionary()


def renamed(engine: Engine, names: Mapping[str, str]) -> Engine:
    """The same ids, but each key of `names` is now ordinary text, and only its new name gives its id."""
    kept = _RENAMED.get(engine, {})
    key = frozenset(names.items())
    other = kept.get(key)
    if other is None:
        other = _renamed(engine, names)
        _RENAMED[engine] = dict([*kept.items(), (key, other)][-_KEPT:])
    return other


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
