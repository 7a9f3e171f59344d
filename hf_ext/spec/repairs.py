"""Decoder steps that bring back the text of added tokens.

A decoder treats added tokens like any other. ByteLevel reads `jalapeño` as bytes and gives `jalape�o`;
a decoder of word ends glues `bar` to the next word. The cure is in the file, so it holds for stock
`tokenizers` too. Every step costs time for each decoded token, so one regex matches all such tokens.
"""

from collections.abc import Collection
from itertools import groupby, takewhile
from typing import Any

from hf_ext.adapters.tokenizers import build_part
from hf_ext.core.models.bpe.alphabet import to_printable, token_bytes
from hf_ext.spec.added import Added, matched_texts
from hf_ext.spec.stages import WORD_END, Spec, has_step, marks_word_ends, steps, with_steps
from hf_ext.spec.vocabulary import Vocabulary

# ByteLevel passes on, as plain text, a token with a character outside its alphabet. This one is put before
# the token for that purpose, and taken out afterwards. Unicode sets it aside for a program's own use.
PLAIN_MARK = "\ufdd1"
_DEEPEST_BRANCH = 16


def check_addition(spec: Spec, vocabulary: Vocabulary, token: Added) -> None:
    """Refuses a token that would share its id with a piece that means something else."""
    content = token["content"]
    if _read_as_bytes(spec, content):
        if content in vocabulary.ids or len(content) == 1:
            raise ValueError(
                f"cannot add {content!r}: that is how a byte-level vocabulary writes the bytes "
                f"{token_bytes(content).hex(' ')}, and tokenizer.json would give both one id. "
                "Teach it by merges instead (hf_ext.extend)"
            )
    elif content in vocabulary.ids and _lacks_word_end(spec, content):
        raise ValueError(
            f"cannot add {content!r}: it is already a piece inside other words, "
            "and as a word of its own it would put a space into them"
        )
    if content not in vocabulary.ids and vocabulary.has_gaps:
        raise ValueError(f"cannot add {content!r}: the vocabulary's ids have gaps, so its id could be taken")


def garbled(spec: Spec, tokens: Collection[Added]) -> set[str]:
    """The texts of these tokens that the decoder would not give back."""
    if not (has_step(spec, "decoder", "ByteLevel") or _word_end(spec)):
        return set()
    texts = matched_texts(spec, tokens).values()
    return {text for text in texts if text and (_read_as_bytes(spec, text) or _lacks_word_end(spec, text))}


def with_repairs(spec: Spec, texts: Collection[str]) -> Spec:
    """For a spec that has none yet. The `texts` are from `garbled`."""
    decoder = steps(spec, "decoder")
    if as_bytes := sorted(text for text in texts if _read_as_bytes(spec, text)):
        after, any_text = [step["type"] for step in decoder].index("ByteLevel") + 1, _any_of(as_bytes)
        decoder = [
            _replace(rf"\A(?={any_text}\z)", PLAIN_MARK),
            *decoder[:after],
            _replace(f"{_escaped(PLAIN_MARK)}(?={any_text})", ""),
            *decoder[after:],
        ]
    if unended := sorted(set(texts).difference(as_bytes)):
        decoder = [_replace(rf"\A{_any_of(unended)}\K\z", _word_end(spec)), *decoder]
    return with_steps(spec, "decoder", decoder) if texts else spec


def without_repairs(spec: Spec) -> tuple[Spec, frozenset[str]]:
    """The reverse of `with_repairs`. It also reads version 1, which had a step for each token."""
    decoder = steps(spec, "decoder")
    if not decoder or not _regex(decoder[0]).startswith(r"\A"):
        return spec, frozenset()
    ours = (r"\A", _escaped(PLAIN_MARK))
    bare = with_steps(spec, "decoder", [step for step in decoder if not _regex(step).startswith(ours)])
    candidates, regexes = garbled(bare, spec.get("added_tokens", ())), set(map(_regex, decoder))

    singly = sorted((t for t in candidates if _whole(t) in regexes), key=lambda text: (-len(text), text))
    if singly and decoder == [*(_single_repair(bare, text) for text in singly), *steps(bare, "decoder")]:
        return bare, frozenset(singly)
    marking = [step for step in decoder[:2] if _regex(step).startswith(r"\A")]
    marked = build_part(decoder={"type": "Sequence", "decoders": marking}).decoder.decode
    texts = frozenset(text for text in candidates if marked([text]) != text)
    return (bare, texts) if steps(with_repairs(bare, texts), "decoder") == decoder else (spec, frozenset())


def _read_as_bytes(spec: Spec, text: str) -> bool:
    return (
        not text.isascii() and token_bytes(text) != text.encode() and has_step(spec, "decoder", "ByteLevel")
    )


def _lacks_word_end(spec: Spec, text: str) -> bool:
    return not text.endswith(_word_end(spec)) and text != spec["model"].get("unk_token")


def _word_end(spec: Spec) -> str:
    suffixes = (step["suffix"] for step in steps(spec, "decoder") if step.get("type") == "BPEDecoder")
    return WORD_END if marks_word_ends(spec) else next(suffixes, "")


def _any_of(texts: list[str], depth: int = 0) -> str:
    """A regex for these sorted texts, in the shape of a trie, so that a mismatch is found at once."""
    if len(texts) == 1 or depth == _DEEPEST_BRANCH:
        return _escaped(texts[0]) if len(texts) == 1 else f"(?:{'|'.join(map(_escaped, texts))})"
    shared = "".join(
        a for a, _ in takewhile(lambda pair: pair[0] == pair[1], zip(texts[0], texts[-1], strict=False))
    )
    groups = groupby((text[len(shared) :] for text in texts), lambda rest: rest[:1])
    return f"{_escaped(shared)}(?:{'|'.join(_any_of(list(rests), depth + 1) for _, rests in groups)})"


def _escaped(text: str) -> str:
    return "".join(char if char.isalnum() else rf"\x{{{ord(char):x}}}" for char in text)


def _whole(text: str) -> str:
    return rf"\A{_escaped(text)}\z"


def _single_repair(spec: Spec, text: str) -> dict[str, Any]:
    content = to_printable(text.encode()) if _read_as_bytes(spec, text) else text + _word_end(spec)
    return _replace(_whole(text), content)


def _replace(regex: str, content: str) -> dict[str, Any]:
    return {"type": "Replace", "pattern": {"Regex": regex}, "content": content}


def _regex(step: dict[str, Any]) -> str:
    return step["pattern"].get("Regex", "") if step.get("type") == "Replace" else ""
