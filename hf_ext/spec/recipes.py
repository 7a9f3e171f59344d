"""The tokenizer.json of each kind, around a given vocabulary, and the way back from a file to its kind."""

from collections.abc import Iterable
from typing import Any

from hf_ext.core.text.patterns import REGEXES, SEQUENCES, Pattern
from hf_ext.spec.spelling import SPACE_MARK
from hf_ext.spec.stages import STAGES, WORD_END, WORD_END_SPLIT, Spec, is_byte_level, with_steps


def number(tokens: Iterable[str]) -> dict[str, int]:
    """Ids in order of first appearance."""
    return {token: id_ for id_, token in enumerate(dict.fromkeys(tokens))}


def kind_of(spec: Spec) -> str:
    """As `hf-ext train --kind` names it."""
    model = spec["model"]
    if model["type"] == "BPE":
        if is_byte_level(spec):
            return "bpe" if model.get("end_of_word_suffix") else "byte-bpe"
        return "fallback-bpe" if model.get("byte_fallback") else "bpe"
    if model["type"] == "WordLevel":
        return "char" if spec.get("pre_tokenizer") == _split(r"[\s\S]") else "word"
    return model["type"].lower()


def characters(vocab: dict[str, int], unk_token: str) -> Spec:
    """If `unk_token` is not in the vocabulary, an unknown character is an error."""
    model = {"type": "WordLevel", "vocab": vocab, "unk_token": unk_token}
    return _file(model, pre_tokenizer=[_split(r"[\s\S]")], decoder=[{"type": "Fuse"}])


def words(vocab: dict[str, int], unk_token: str, ngram: int | None) -> Spec:
    model = {"type": "WordLevel", "vocab": vocab, "unk_token": unk_token}
    if ngram is None:
        return _file(model, pre_tokenizer=[{"type": "Whitespace"}])
    return _file(model, pre_tokenizer=[_split(rf"[\s\S]{{1,{ngram}}}")], decoder=[{"type": "Fuse"}])


def char_bpe(vocab: dict[str, int], unk_token: str) -> Spec:
    """`end_of_word_suffix` would glue </w> to the last letter, so the normalizer writes it as a character."""
    strip = {"type": "Strip", "strip_left": True, "strip_right": True}
    return _file(
        _bpe(vocab, [], unk_token),
        normalizer=[strip, _replace({"Regex": r"\s+|\z"}, WORD_END)],
        pre_tokenizer=[WORD_END_SPLIT],
        # The Strip decoder panics on empty input.
        decoder=[_replace({"String": WORD_END}, " "), {"type": "Fuse"}, _replace({"Regex": r" \z"}, "")],
    )


def byte_bpe(pattern: Pattern, vocab: dict[str, int], merges: list[Any]) -> Spec:
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
    if pattern is Pattern.GPT2:
        split = [byte_level]
    elif pattern is Pattern.GPT2_DIGITS:
        split = [{"type": "Digits", "individual_digits": True}, byte_level]
    else:
        split = [
            *map(_split, SEQUENCES.get(pattern) or [REGEXES[pattern]]),
            byte_level | {"use_regex": False},
        ]
    return _file(_bpe(vocab, merges, None), pre_tokenizer=split, decoder=[byte_level])


def fallback_bpe(vocab: dict[str, int], merges: list[Any]) -> Spec:
    """As in Gemma, nothing is put before a text, so each comes back as it was."""
    return _file(
        _bpe(vocab, merges, None) | {"byte_fallback": True},
        normalizer=[_replace({"String": " "}, SPACE_MARK)],
        decoder=[_replace({"String": SPACE_MARK}, " "), {"type": "ByteFallback"}, {"type": "Fuse"}],
    )


def wordpiece(unk_token: str) -> Spec:
    model = {
        "type": "WordPiece",
        "unk_token": unk_token,
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
        "vocab": {},
    }
    decoder = {"type": "WordPiece", "prefix": "##", "cleanup": False}
    return _file(model, pre_tokenizer=[{"type": "BertPreTokenizer"}], decoder=[decoder])


def unigram() -> Spec:
    spaces = {"type": "Metaspace", "replacement": SPACE_MARK, "prepend_scheme": "first", "split": True}
    model = {"type": "Unigram", "unk_id": 0, "vocab": [["<unk>", 0.0]], "byte_fallback": False}
    return _file(model, pre_tokenizer=[spaces], decoder=[spaces])


def _file(model: dict[str, Any], **stages: list[dict[str, Any]]) -> Spec:
    spec: Spec = {"version": "1.0", "truncation": None, "padding": None, "added_tokens": []}
    for stage in STAGES:
        spec = with_steps(spec, stage, stages.get(stage, []))
    return spec | {"model": model}


def _bpe(vocab: dict[str, int], merges: list[Any], unk_token: str | None) -> dict[str, Any]:
    return {"type": "BPE", "unk_token": unk_token, "vocab": vocab, "merges": merges}


def _split(regex: str) -> dict[str, Any]:
    return {"type": "Split", "pattern": {"Regex": regex}, "behavior": "Isolated", "invert": False}


def _replace(pattern: dict[str, str], content: str) -> dict[str, Any]:
    return {"type": "Replace", "pattern": pattern, "content": content}
