"""Reading and rewriting the stages of a tokenizer.json."""

from typing import Any

from hf_ext.engine.options import Spec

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


def with_prefix_space(spec: Spec, wanted: bool) -> Spec:
    """Steps that drop the spaces between words have no such setting, and stay as they are."""

    def changed(step: dict[str, Any]) -> dict[str, Any]:
        if "prepend_scheme" in step and _adds_prefix_space(step) != wanted:
            return step | {"prepend_scheme": "always" if wanted else "never"}
        return step | {"add_prefix_space": wanted} if "add_prefix_space" in step else step

    if adds_prefix_space(spec) == wanted:
        return spec
    for stage in ("pre_tokenizer", "post_processor", "decoder"):
        spec = with_steps(spec, stage, [changed(step) for step in steps(spec, stage)])
    return spec


def adds_prefix_space(spec: Spec) -> bool:
    return any(map(_adds_prefix_space, steps(spec, "pre_tokenizer")))


def _adds_prefix_space(step: dict[str, Any]) -> bool:
    return step.get("add_prefix_space") or step.get("prepend_scheme", "never") != "never"


def with_wrapping(spec: Spec, first: tuple[str, int] | None, last: tuple[str, int] | None) -> Spec:
    """Puts these (token, id) around each text, and around each half of a pair."""

    def special(token: tuple[str, int] | None) -> list[dict[str, Any]]:
        return [{"SpecialToken": {"id": token[0], "type_id": 0}}] if token else []

    def wrapped(name: str) -> list[dict[str, Any]]:
        return [*special(first), {"Sequence": {"id": name, "type_id": 0}}, *special(last)]

    template = {
        "type": "TemplateProcessing",
        "single": wrapped("A"),
        "pair": wrapped("A") + wrapped("B"),
        "special_tokens": {
            token: {"id": token, "ids": [id_], "tokens": [token]}
            for token, id_ in filter(None, (first, last))
        },
    }
    kept = [step for step in steps(spec, "post_processor") if step.get("type") == "ByteLevel"]
    return with_steps(spec, "post_processor", [*kept, template])
