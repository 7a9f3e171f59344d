"""The stages before the model: which of the core's steps and patterns equal a file's.

Where a file writes spaces as `▁`, the core keeps the spaces, and the two change places in the vocabulary.
Most texts then need no copy, and more words fit the cache's keys.
"""

from base64 import b64decode
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from hf_ext.core.models.kinds import MOST_TOKENS
from hf_ext.core.text.patterns import REGEXES, SEQUENCES, Pattern
from hf_ext.core.text.steps import kinds
from hf_ext.core.text.steps.kinds import Step
from hf_ext.engine.native import Unsupported
from hf_ext.spec.added import Added, matched_texts
from hf_ext.spec.spelling import SPACE_MARK
from hf_ext.spec.stages import Spec, steps

# What the model's tokens are written in.
Alphabet: TypeAlias = Literal["bytes", "characters", "marked characters"]

_SPLITS: dict[tuple[str, ...], Pattern] = {
    (REGEXES[p],): p for p in (Pattern.GPT2, Pattern.QWEN, Pattern.LLAMA3, Pattern.GPT_OSS)
}
_SPLITS[SEQUENCES[Pattern.DEEPSEEK]] = Pattern.DEEPSEEK
_DROPPING_SPACES = {
    "BertPreTokenizer": Pattern.BERT_WORDS,
    "Whitespace": Pattern.WORD_RUNS,
    "WhitespaceSplit": Pattern.WHITESPACE,
}
_MARK_SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": SPACE_MARK}
_UNMARK_SPACES = kinds.replace(SPACE_MARK, " ")


@dataclass(frozen=True)
class TextPlan:
    normalizer: list[Step]
    marking: list[Step]
    pattern: Pattern | None  # None where the file cuts no words
    alphabet: Alphabet
    added_tokens: list[Added]  # each with the text that it matches as its content

    @property
    def may_refuse(self) -> bool:
        """Whether a step leaves some texts to the library."""
        return any(step.kind in kinds.REFUSING for step in self.normalizer)


def plan_text(spec: Spec) -> TextPlan:
    normalizers, splitters = steps(spec, "normalizer"), steps(spec, "pre_tokenizer")
    added = _added_tokens(spec)
    if normalizers[-1:] == [_MARK_SPACES] and all(
        step.get("pattern") == {"String": " "} and not step["invert"] for step in splitters
    ):
        if not any(token["normalized"] for token in added):
            normalizers = normalizers[:-1]
            if normalizers[-1:] == [{"type": "Prepend", "prepend": SPACE_MARK}]:
                normalizers[-1] = {"type": "Prepend", "prepend": " "}
        cutting: tuple[list[Step], Pattern | None, Alphabet] = [_UNMARK_SPACES], None, "marked characters"
    else:
        cutting = _cutting(splitters)
    return TextPlan(list(map(_normalizer, normalizers)), *cutting, added)


def _normalizer(step: dict[str, Any]) -> Step:
    match step:
        case {"type": "NFC" | "NFD" | "NFKC" | "NFKD" as form}:
            return kinds.normal_form(form)
        case {"type": "StripAccents"}:
            return kinds.strip_accents()
        case {"type": "Lowercase"}:
            return kinds.bert(lower=True)
        case {"type": "BertNormalizer", "lowercase": lower, "strip_accents": accents}:
            accents = lower if accents is None else accents
            return kinds.bert(
                clean=step["clean_text"], chinese=step["handle_chinese_chars"], accents=accents, lower=lower
            )
        case {"type": "Precompiled", "precompiled_charsmap": table}:
            if charsmap := kinds.charsmap(b64decode(table)):
                return charsmap
            raise Unsupported("its Precompiled table is damaged")
        case {"type": "Replace", "pattern": {"String": text}, "content": content} if text:
            return kinds.replace(text, content)
        case {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": content}:
            return kinds.replace("  ", content, runs=True)
        case {"type": "Strip", "strip_left": left, "strip_right": right}:
            return kinds.strip(left, right)
        case {"type": "Prepend", "prepend": text} if text:
            return kinds.prefix(text)
    raise Unsupported(f"its normalizer has a {step['type']} step that the core does not know")


def _cutting(splitters: list[dict[str, Any]]) -> tuple[list[Step], Pattern | None, Alphabet]:
    match splitters:
        case []:
            return [], None, "characters"
        case [{"type": kind}] if kind in _DROPPING_SPACES:
            return [], _DROPPING_SPACES[kind], "characters"
        case [{"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": splits}]:
            space = [kinds.prefix(" ", unless_there=True, only_at_start=scheme == "first")] * (
                scheme != "never"
            )
            return [_UNMARK_SPACES, *space], Pattern.BEFORE_SPACES if splits else None, "marked characters"
        case [
            {"type": "WhitespaceSplit"},
            {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True},
        ]:
            return [kinds.mark_words()], Pattern.BEFORE_SPACES, "marked characters"
        case [{"type": "ByteLevel", "use_regex": True, "add_prefix_space": space}]:
            return [kinds.prefix(" ", unless_there=True)] * space, Pattern.GPT2, "bytes"
        case [
            {"type": "Digits", "individual_digits": True},
            {"type": "ByteLevel", "use_regex": True, "add_prefix_space": False},
        ]:
            return [], Pattern.GPT2_DIGITS, "bytes"
        case [*splits, {"type": "ByteLevel", "use_regex": False, "add_prefix_space": False}]:
            # Alone, these regexes match every character, so both ways of splitting give the same words.
            ways = [("Isolated", False)] + [("Removed", True)] * (len(splits) == 1)
            regexes = tuple(step.get("pattern", {}).get("Regex") for step in splits)
            if regexes in _SPLITS and all((step["behavior"], step["invert"]) in ways for step in splits):
                return [], _SPLITS[regexes], "bytes"
    raise Unsupported("its pre-tokenizer is not one that the core knows")


def _added_tokens(spec: Spec) -> list[Added]:
    texts = matched_texts(spec, spec["added_tokens"])
    tokens = [token | {"content": texts[token["content"]]} for token in spec["added_tokens"]]
    if len({token["content"] for token in tokens} - {""}) < len(tokens):
        raise Unsupported("two of its added tokens match the same text, or one matches none")
    # The library lets these two overlap, and then emits the whitespace twice.
    if any(token["rstrip"] for token in tokens) and any(token["content"][0].isspace() for token in tokens):
        raise Unsupported("one added token strips whitespace that another starts with")
    if sum(len(token["content"].encode()) for token in tokens) > MOST_TOKENS:
        raise Unsupported(f"its added tokens hold over {MOST_TOKENS:,} bytes")
    return tokens
