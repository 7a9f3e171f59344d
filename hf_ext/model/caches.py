"""Keeping a model's key-value cache from one turn of a conversation to the next."""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import torch

from hf_ext.chat.conversation import Conversation
from hf_ext.embedding.placement import input_device

_MOST_KEPT = 4  # a cache is large, and reinforcement learning holds on to thousands of conversations
_NAMES = ("cache", "past_key_values")  # in transformers' outputs and arguments, before and after a renaming


@dataclass(frozen=True)
class _Kept:
    argument: dict[str, Any]
    fingerprint: torch.Tensor


_KEPT: WeakKeyDictionary[Conversation, _Kept] = WeakKeyDictionary()


class TurnCache:
    """For one reply. It takes the conversation's cache, so a call that fails leaves no half-written one."""

    def __init__(self, model: Any, talk: Conversation) -> None:
        self._talk, kept = talk, _KEPT.pop(talk, None)
        # A training step, another adapter or another model makes a cache stale. Each changes these logits.
        with torch.no_grad():
            ids = torch.tensor([talk.ids[:2]], device=input_device(model))
            self._fingerprint = model(input_ids=ids, use_cache=False).logits[0, -1].float().cpu()
        is_valid = kept and torch.equal(kept.fingerprint, self._fingerprint)
        self.argument = kept.argument if kept and is_valid else {}  # for `model.generate`

    def keep(self, output: Any) -> None:
        """`output` is that of `model.generate`, all of whose ids are now in the conversation."""
        # Asking the output for the old name would print a deprecation warning.
        cache = {name: value for name, value in output.items() if name in _NAMES}
        _KEPT[self._talk] = _Kept(cache, self._fingerprint)
        for oldest in list(_KEPT)[:-_MOST_KEPT]:
            _KEPT.pop(oldest, None)


def can_reuse(settings: dict[str, Any]) -> bool:
    """Whether generating with these settings leaves one cache that can grow, and that is ours to keep."""
    others = (
        "assistant_model",
        "prompt_lookup_num_tokens",
        "cache_implementation",
        "prefill_chunk_size",
        *_NAMES,
    )
    is_plain = (settings.get("num_beams") or 1) == 1 and settings.get("use_cache") is not False
    return is_plain and all(settings.get(name) is None for name in others)
