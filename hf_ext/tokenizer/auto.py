"""Making AutoTokenizer return our classes."""

import logging
from functools import wraps
from typing import Any

from transformers import PreTrainedConfig

from hf_ext.engine.lost_text import check_policy
from hf_ext.tokenizer.base import Tokenizer
from hf_ext.tokenizer.kinds import KINDS, ByteBPETokenizer
from hf_ext.tokenizer.processors import guard_processors
from hf_ext.tokenizer.stock import from_stock

_overrides = {"auto": False, "gpt2": False}


class _Marker(PreTrainedConfig):
    """AutoTokenizer registers a class only against a config. No model has this one."""


def register(auto_tokenizer: type) -> None:
    """Lets a folder's `tokenizer_class` name one of ours."""
    for kind in KINDS.values():
        auto_tokenizer.register(_Marker, slow_tokenizer_class=kind, exist_ok=True)  # type: ignore[attr-defined]


def override_auto_tokenizer(enable: bool = True) -> None:
    """Passes whatever AutoTokenizer loads through `from_stock`, for AutoProcessor and `pipeline` too.

    Ids and decoded text stay the same. A class with logic of its own stays stock, and the logger "hf_ext"
    says why at level INFO. It holds for the whole process, until `override_auto_tokenizer(False)`.
    """
    _override("auto", enable)


def override_gpt2_tokenizer(enable: bool = True) -> None:
    """Makes AutoTokenizer load every repository that names GPT2Tokenizer, SmolLM2 too, as ByteBPETokenizer.

    The ids are then those of tokenizer.json. It holds until `override_gpt2_tokenizer(False)`.
    """
    _override("gpt2", enable)


def _override(which: str, enable: bool) -> None:
    """transformers has no hook for this, so the method is wrapped, once. Switched off, it only passes on."""
    from transformers import AutoTokenizer, GPT2Tokenizer

    _overrides[which] = bool(enable)
    if enable:
        guard_processors()
    if not enable or hasattr(stock_load := AutoTokenizer.from_pretrained, "stock"):
        return

    @wraps(stock_load)
    def load(pretrained_model_name_or_path: Any, *inputs: Any, **kwargs: Any) -> Any:
        loaded = stock_load(pretrained_model_name_or_path, *inputs, **kwargs)
        if _overrides["gpt2"] and type(loaded) is GPT2Tokenizer:
            return ByteBPETokenizer.from_pretrained(pretrained_model_name_or_path, **kwargs)
        if not _overrides["auto"] or isinstance(loaded, Tokenizer):
            return loaded
        try:
            ours = from_stock(loaded)
        except (TypeError, ValueError) as reason:
            logging.getLogger("hf_ext").info("%s stays stock: %s", pretrained_model_name_or_path, reason)
            return loaded
        # On the stock tokenizer, the caller's choice of these looks like a default.
        if "sanitize_control_tokens" in kwargs:
            ours.sanitize_control_tokens = kwargs["sanitize_control_tokens"]
        if "missing_bytes" in kwargs:
            ours.missing_bytes = check_policy(kwargs["missing_bytes"])
        return ours

    load.stock = stock_load  # type: ignore[attr-defined]
    AutoTokenizer.from_pretrained = staticmethod(load)
