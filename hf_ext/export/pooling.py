"""The modules of a sentence-transformers model, as llama.cpp's pooling type."""

from hf_ext.export.header import Header
from hf_ext.storage.downloading import Place
from hf_ext.storage.origin import Origin, modules_of

_MODULES = ("Transformer", "Pooling", "Normalize", "Dropout")
# Older configs name a mode by a flag, such as pooling_mode_cls_token.
_TYPES = {"mean": "MEAN", "mean_tokens": "MEAN", "cls": "CLS", "cls_token": "CLS", "lasttoken": "LAST"}
_FLAG = "pooling_mode_"


def check_modules(place: Place) -> None:
    for kind, _ in modules_of(place):
        if kind not in _MODULES:
            raise ValueError(f"it has a sentence-transformers {kind} module, which llama.cpp would not apply")


def pooling_header(origin: Origin) -> Header:
    """Empty for a model without pooling."""
    if "Pooling" not in origin.modules:
        return Header()
    settings = origin.sentence_settings
    flags = [key.removeprefix(_FLAG) for key, value in settings.items() if key.startswith(_FLAG) and value]
    named = settings.get("pooling_mode") or flags or "mean"
    mode = named if isinstance(named, str) else " and ".join(named)
    if mode not in _TYPES:
        raise ValueError(f"it pools by {mode}, and llama.cpp by the mean, the first token or the last")
    if origin.prompts and settings.get("include_prompt") is False and _TYPES[mode] == "MEAN":
        raise ValueError("it leaves its prompts out of the mean (include_prompt), which llama.cpp cannot do")
    starts = " and ".join(f"each {role} with {prompt!r}" for role, prompt in origin.role_prompts.items())
    note = f"llama.cpp adds no prompt, so start {starts}"
    return Header({"pooling_type": _TYPES[mode]}, (note,) * bool(starts))
