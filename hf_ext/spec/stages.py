"""Reading and rewriting the stages of a tokenizer.json."""

from typing import Any, TypeAlias

# A parsed tokenizer.json. Never changed in place: engines share its parts.
Spec: TypeAlias = dict[str, Any]

# Stands for </w> in the file. Unicode sets it aside for a program's own use, so texts should not hold it.
WORD_END = "\ufdd0"
WORD_END_SPLIT = {
    "type": "Split",
    "pattern": {"String": WORD_END},
    "behavior": "MergedWithPrevious",
    "invert": False,
}

_LISTS = {
    "normalizer": "normalizers",
    "pre_tokenizer": "pretokenizers",
    "post_processor": "processors",
    "decoder": "decoders",
}
STAGES = tuple(_LISTS)


def steps(spec: Spec, stage: str) -> list[dict[str, Any]]:
    """The steps of a stage in order, with every Sequence opened."""
    step = spec.get(stage)
    if step is None:
        return []
    if _LISTS[stage] not in step:
        return [step]
    return [leaf for inner in step[_LISTS[stage]] for leaf in steps({stage: inner}, stage)]


def with_steps(spec: Spec, stage: str, new: list[dict[str, Any]]) -> Spec:
    sequence = {"type": "Sequence", _LISTS[stage]: new}
    return spec | {stage: sequence if len(new) > 1 else next(iter(new), None)}


def has_step(spec: Spec, stage: str, kind: str) -> bool:
    return any(step.get("type") == kind for step in steps(spec, stage))


def is_byte_level(spec: Spec) -> bool:
    return has_step(spec, "pre_tokenizer", "ByteLevel") or has_step(spec, "normalizer", "ByteLevel")


def marks_word_ends(spec: Spec) -> bool:
    """Whether </w> is a symbol of its own, as in the files that CharBPETokenizer trains."""
    return spec.get("pre_tokenizer") == WORD_END_SPLIT
