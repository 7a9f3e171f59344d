"""Added tokens: the ids that they get, and decoder steps that bring their text back.

A decoder treats added tokens like any other. ByteLevel reads `jalapeño` as bytes and gives `jalape�o`;
a decoder of word ends glues `bar` to the next word. A Replace step for each such token cures that inside
the file, so it holds for stock `tokenizers` too.
"""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from hf_ext.bpe.alphabet import to_printable, token_bytes
from hf_ext.engine.library import build_part
from hf_ext.engine.options import Spec
from hf_ext.engine.stages import WORD_END, has_step, marks_word_ends, steps, with_steps
from hf_ext.engine.vocabulary import Vocabulary

# An entry of "added_tokens".
Added: TypeAlias = dict[str, Any]


def added_token(content: str, special: bool = False, **flags: bool) -> Added:
    plain = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": not special}
    return (
        {"content": content}
        | {flag: flags.get(flag, value) for flag, value in plain.items()}
        | {"special": special}
    )


def numbered(tokens: Iterable[Added], vocabulary: Vocabulary) -> list[Added]:
    """With the library's ids: it ignores those in the file, and counts on from the vocabulary."""
    by_content: dict[str, Added] = {}
    next_id = len(vocabulary.tokens)
    for token in tokens:
        content = token["content"]
        if not content:
            continue
        id_ = by_content[content]["id"] if content in by_content else vocabulary.ids.get(content)
        if id_ is None:
            id_, next_id = next_id, next_id + 1
        by_content[content] = {"id": id_} | token | {"id": id_}
    return list(by_content.values())


def matched_texts(spec: Spec, tokens: Iterable[Added]) -> dict[str, str]:
    """By content: the text that each token matches, which is also what the decoder gets."""
    normalizer = build_part(normalizer=spec.get("normalizer")).normalizer
    return {
        token["content"]: normalizer.normalize_str(token["content"])
        if normalizer and token["normalized"]
        else token["content"]
        for token in tokens
    }


def check_addition(spec: Spec, vocabulary: Vocabulary, token: Added) -> None:
    """Refuses a token that would share its id with a piece that means something else."""
    content = token["content"]
    if has_step(spec, "decoder", "ByteLevel") and token_bytes(content) != content.encode():
        if content in vocabulary.ids or len(content) == 1:
            raise ValueError(
                f"cannot add {content!r}: that is how a byte-level vocabulary writes the bytes "
                f"{token_bytes(content).hex(' ')}, and tokenizer.json would give both one id. "
                "Teach it by merges instead (hf_ext.extend)"
            )
    elif content in vocabulary.ids and _word_end(spec) and _repair(spec, content):
        raise ValueError(
            f"cannot add {content!r}: it is already a piece inside other words, "
            "and as a word of its own it would put a space into them"
        )
    if content not in vocabulary.ids and vocabulary.has_gaps:
        raise ValueError(f"cannot add {content!r}: the vocabulary's ids have gaps, so its id could be taken")


def with_repairs(spec: Spec, new: Iterable[Added]) -> Spec:
    """Adds the decoder steps that the `new` tokens of the spec need."""
    repairs, others = split_repairs(spec)
    wanted = {text: step for text in matched_texts(spec, new).values() if (step := _repair(spec, text))}
    return with_steps(spec, "decoder", _in_order(repairs | wanted) + others) if wanted else spec


def split_repairs(spec: Spec) -> tuple[dict[str, dict[str, Any]], list[dict[str, Any]]]:
    """The decoder's repairs, by the text that they bring back, and its other steps."""
    decoder = steps(spec, "decoder")
    if not decoder or decoder[0].get("type") != "Replace":
        return {}, decoder
    patterns = {step["pattern"].get("Regex") for step in decoder if step.get("type") == "Replace"}
    texts = matched_texts(spec, spec["added_tokens"]).values()
    repairs = {text: step for text in texts if _whole(text) in patterns and (step := _repair(spec, text))}
    return (
        (repairs, decoder[len(repairs) :]) if decoder[: len(repairs)] == _in_order(repairs) else ({}, decoder)
    )


def _in_order(repairs: Mapping[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """Longest first: a repair lengthens its token, which no later step can then match."""
    return [repairs[text] for text in sorted(repairs, key=lambda text: (-len(text), text))]


def _word_end(spec: Spec) -> str:
    suffixes = (step["suffix"] for step in steps(spec, "decoder") if step.get("type") == "BPEDecoder")
    return WORD_END if marks_word_ends(spec) else next(suffixes, "")


def _whole(text: str) -> str:
    return r"\A" + "".join(char if char.isalnum() else rf"\x{{{ord(char):x}}}" for char in text) + r"\z"


def _repair(spec: Spec, text: str) -> dict[str, Any] | None:
    if has_step(spec, "decoder", "ByteLevel") and token_bytes(text) != text.encode():
        content = to_printable(text.encode())
    elif not text.endswith(_word_end(spec)) and text != spec["model"].get("unk_token"):
        content = text + _word_end(spec)
    else:
        return None
    return {"type": "Replace", "pattern": {"Regex": _whole(text)}, "content": content}
