"""Applies an id map to a tokenizer."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hf_ext.engine.engine import Engine
from hf_ext.spec.stages import Spec, steps, with_steps


def renumbered(engine: Engine, new_ids: Mapping[int, int]) -> Engine:
    """With just the tokens that have a new id. A merge goes with any of its three tokens."""
    spec, tokens = engine.spec, engine.vocabulary.tokens
    model, kept = dict(engine.vocabulary.model), [old for old in new_ids if old in tokens]
    if engine.vocabulary.kind == "Unigram":
        model["vocab"] = [model["vocab"][old] for old in kept]
        model["unk_id"] = None if model.get("unk_id") is None else new_ids[model["unk_id"]]
    else:
        model["vocab"] = {tokens[old]: new_ids[old] for old in kept}
    if engine.vocabulary.kind == "BPE":
        merges = np.frombuffer(engine.vocabulary.merge_ids, np.uint32).reshape(-1, 3)
        whole = merges[np.isin(merges, kept).all(axis=1)].tolist()
        model["merges"] = [[tokens[left], tokens[right]] for left, right, _ in whole]
    added = [token | {"id": new_ids[token["id"]]} for token in spec["added_tokens"]]
    return Engine(_with_stage_ids(spec, new_ids.__getitem__) | {"model": model, "added_tokens": added})


def ids_in_stages(spec: Spec) -> set[int]:
    """Those that the post-processor and the padding settings name."""
    found: set[int] = set()

    def note(id_: int) -> int:
        found.add(id_)
        return id_

    _with_stage_ids(spec, note)
    return found


def _with_stage_ids(spec: Spec, move: Callable[[int], int]) -> Spec:
    def moved(step: dict[str, Any]) -> dict[str, Any]:
        step = step | {role: [step[role][0], move(step[role][1])] for role in ("cls", "sep") if role in step}
        if special := step.get("special_tokens"):
            step["special_tokens"] = {
                name: entry | {"ids": list(map(move, entry["ids"]))} for name, entry in special.items()
            }
        return step

    if padding := spec.get("padding"):
        spec = spec | {"padding": padding | {"pad_id": move(padding["pad_id"])}}
    return with_steps(spec, "post_processor", list(map(moved, steps(spec, "post_processor"))))
