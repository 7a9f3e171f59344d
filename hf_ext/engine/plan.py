"""Decides whether the C core can run a tokenizer.json exactly, and with which settings."""

from dataclasses import dataclass
from typing import Any

from hf_ext.core.encode.encoder import MOST_MERGES, MOST_TOKENS
from hf_ext.core.models.bpe.alphabet import ALPHABET
from hf_ext.core.text.patterns import REGEXES, Pattern
from hf_ext.spec.added import matched_texts
from hf_ext.spec.stages import Spec, steps
from hf_ext.spec.vocabulary import Vocabulary

_PATTERNS = {regex: pattern for pattern, regex in REGEXES.items()}
_DIGITS = {"type": "Digits", "individual_digits": True}


class Unsupported(Exception):
    """Says what the core does not run."""


@dataclass(frozen=True)
class Plan:
    pattern: Pattern
    nfc: bool
    prefix: tuple[int, ...]  # ids that `add_special_tokens` puts around a text
    suffix: tuple[int, ...]
    trims_offsets: bool


def make_plan(spec: Spec, vocabulary: Vocabulary) -> Plan:
    check_model(vocabulary)
    pattern = _pattern(steps(spec, "pre_tokenizer"))
    normalizers = [step.get("type") for step in steps(spec, "normalizer")]
    if normalizers not in ([], ["NFC"]):
        raise Unsupported(f"its normalizer is not NFC but {', '.join(map(str, normalizers))}")
    if [step.get("type") for step in steps(spec, "decoder")] != ["ByteLevel"]:
        raise Unsupported("its decoder is not ByteLevel")
    _check_added_tokens(spec)
    processors = steps(spec, "post_processor")
    prefix, suffix = _wrapping([step for step in processors if step.get("type") != "ByteLevel"])
    if max(prefix + suffix, default=0) > MOST_TOKENS:
        raise Unsupported("its post-processor adds an id past the core's limit")
    trims_offsets = any(step.get("trim_offsets") for step in processors)
    return Plan(pattern, bool(normalizers), prefix, suffix, trims_offsets)


def check_model(vocabulary: Vocabulary) -> None:
    model = vocabulary.model
    if vocabulary.kind != "BPE":
        raise Unsupported(f"its model is {vocabulary.kind}, not BPE")
    for setting in ("dropout", "continuing_subword_prefix", "end_of_word_suffix"):
        if model.get(setting):
            raise Unsupported(f"its model sets {setting}")
    has_fallback = model.get("unk_token") is not None or model.get("byte_fallback")
    if has_fallback and not all(char in vocabulary.ids for char in ALPHABET):
        raise Unsupported("its model is BPE over characters, or has an unknown token in place of some bytes")
    if vocabulary.has_gaps:
        raise Unsupported("its ids have gaps")
    if len(vocabulary.tokens) > MOST_TOKENS or len(model["merges"]) > MOST_MERGES:
        raise Unsupported(f"it has over {MOST_TOKENS:,} tokens or {MOST_MERGES:,} merges")


def _pattern(pre_tokenizers: list[dict[str, Any]]) -> Pattern:
    if not pre_tokenizers or pre_tokenizers[-1].get("type") != "ByteLevel":
        raise Unsupported("its pre-tokenizer does not end in ByteLevel")
    *before, byte_level = pre_tokenizers
    if byte_level["add_prefix_space"]:
        raise Unsupported("its pre-tokenizer sets add_prefix_space")
    match before, byte_level.get("use_regex", True):
        case [], True:
            return Pattern.GPT2
        case [step], True if step == _DIGITS:
            return Pattern.GPT2_DIGITS
        # These regexes match every character, so both ways of splitting give the same words.
        case [{"type": "Split", "pattern": {"Regex": regex}} as step], False if regex in _PATTERNS:
            if (step["behavior"], step["invert"]) in (("Isolated", False), ("Removed", True)):
                return _PATTERNS[regex]
    raise Unsupported("its split pattern is not one that the core knows")


def _check_added_tokens(spec: Spec) -> None:
    tokens = spec["added_tokens"]
    if len({token["content"] for token in tokens}) < len(tokens):
        raise Unsupported("it lists an added token twice")
    if any(content != text for content, text in matched_texts(spec, tokens).items()):
        raise Unsupported("normalization changes one of its added tokens")
    # The library lets these two overlap, and then emits the whitespace twice.
    if any(token["rstrip"] for token in tokens) and any(token["content"][0].isspace() for token in tokens):
        raise Unsupported("one added token strips whitespace that another starts with")
    if sum(len(token["content"].encode()) for token in tokens) > MOST_TOKENS:
        raise Unsupported(f"its added tokens hold over {MOST_TOKENS:,} bytes")


def _wrapping(processors: list[dict[str, Any]]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    match processors:
        case []:
            return (), ()
        case [{"type": "RobertaProcessing" | "BertProcessing", "cls": [_, first], "sep": [_, last]}]:
            return (first,), (last,)
        case [{"type": "TemplateProcessing", "single": pieces, "special_tokens": special}]:
            text = {"Sequence": {"id": "A", "type_id": 0}}
            others = [piece.get("SpecialToken", {}) for piece in pieces if piece != text]
            if pieces.count(text) == 1 and all(p.get("type_id") == 0 and p["id"] in special for p in others):
                ids = [tuple(special[piece["id"]]["ids"]) for piece in others]
                at = pieces.index(text)
                return sum(ids[:at], ()), sum(ids[at:], ())
    raise Unsupported("its post-processor does more than put special tokens around a text")
