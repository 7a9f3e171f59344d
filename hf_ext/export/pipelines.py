"""Matches a tokenizer's pipeline, by its structure, to the llama.cpp tokenizer that runs the same steps."""

import re
from base64 import b64decode
from typing import Any

from hf_ext.core.models.bpe.twin import merge_steps
from hf_ext.core.text.patterns import REGEXES, SEQUENCES, Pattern
from hf_ext.engine.engine import Engine
from hf_ext.export.header import Header
from hf_ext.spec.spelling import BYTE_TOKEN, BYTE_TOKENS, SPACE_MARK
from hf_ext.spec.stages import steps

_TEKKEN = REGEXES[Pattern.GPT_OSS].replace("(?i:'s|'t|'re|'ve|'m|'ll|'d)?", "").replace("{1,3}", "")
# The regexes that split a text in turn -> llama.cpp's name for them, by whether it sets ignore_merges.
_PRE_TOKENIZERS: dict[tuple[str, ...], dict[bool, str]] = {
    (REGEXES[Pattern.GPT2],): {False: "gpt-2"},
    SEQUENCES[Pattern.GPT2_DIGITS]: {False: "smollm"},
    (REGEXES[Pattern.QWEN],): {False: "qwen2"},
    (REGEXES[Pattern.LLAMA3],): {False: "dbrx", True: "llama-bpe"},
    (REGEXES[Pattern.GPT_OSS],): {False: "gpt-4o"},
    (_TEKKEN,): {True: "tekken"},
    SEQUENCES[Pattern.DEEPSEEK]: {False: "deepseek-v3"},
}
_NOT_IN_UTF8 = (0xC0, 0xC1, *range(0xF5, 0x100))
_MARK_SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": SPACE_MARK}
_PREPEND = {"type": "Prepend", "prepend": SPACE_MARK}
_INNER_SPACE = re.compile(f".{SPACE_MARK}", re.DOTALL)

_NO_NFC = "llama.cpp skips the NFC normalizer, so text with decomposed accents gets other ids"
_NO_CASES = (
    "llama.cpp's version of this pre-tokenizer splits differently at combining marks and non-ASCII capitals"
)
_NO_MARKS = "llama.cpp keeps combining marks and drops the vowels of Hangul, so such text gets other ids"
_EXTRA_SPACE = "llama.cpp adds a space token before a text that already starts with a space"
_SPACE_AFTER_ADDED = f"{_EXTRA_SPACE}, and after every added token, such as those of a chat"
_NO_EDGE_SPACES = "llama.cpp drops the spaces at the end of a text"


def pipeline_header(engine: Engine) -> Header:
    """Raises ValueError for a pipeline that llama.cpp has no equivalent of."""
    model = engine.vocabulary.model
    normalizers, splitters = steps(engine.spec, "normalizer"), steps(engine.spec, "pre_tokenizer")
    if model["type"] == "WordPiece":
        return _wordpiece(model, normalizers, splitters)
    if model["type"] == "Unigram":
        return _unigram(engine, normalizers, splitters)
    if model["type"] != "BPE" or not (engine.spelling.byte_level or engine.spelling.byte_fallback):
        kind = "BPE over characters" if model["type"] == "BPE" else model["type"]
        raise ValueError(
            f"its tokenizer is {kind}, and llama.cpp runs byte-level BPE, BPE with byte fallback, "
            "WordPiece and Unigram"
        )
    for option in ("dropout", "continuing_subword_prefix", "end_of_word_suffix"):
        if model.get(option):
            raise ValueError(f"its tokenizer sets {option}, which llama.cpp's BPE does not have")
    return (_byte_level if engine.spelling.byte_level else _byte_fallback)(engine, normalizers, splitters)


def _unknown(stage: str, found: list[dict[str, Any]], takes: str) -> ValueError:
    names = " + ".join(step["type"] for step in found)
    has = f"its {stage} ({names})" if found else f"a tokenizer without a {stage}"
    return ValueError(f"llama.cpp cannot run {has}: {takes}")


def _byte_level(engine: Engine, normalizers: list[Any], splitters: list[Any]) -> Header:
    if normalizers not in ([], [{"type": "NFC"}]):
        raise _unknown("normalizer", normalizers, "its byte-level BPE does not normalize")
    if engine.vocabulary.model.get("unk_token") and not set(engine.spelling.byte_tokens) <= set(
        engine.vocabulary.ids
    ):
        raise ValueError("its tokenizer gives the unknown token for some bytes, which llama.cpp would drop")
    if not (names := _PRE_TOKENIZERS.get(_regexes(splitters))):
        known = ", ".join(name for names in _PRE_TOKENIZERS.values() for name in names.values())
        raise _unknown("pre-tokenizer", splitters, f"export knows its {known}, all without add_prefix_space")
    if not (merges := engine.vocabulary.merges()):
        raise ValueError("its tokenizer has no merges, and llama.cpp needs at least one")
    if not (name := names.get(bool(engine.vocabulary.model.get("ignore_merges")))):
        _check_ignore_merges_has_no_effect(engine)
        name = next(iter(names.values()))
    fields = {"tokenizer_model": "gpt2", "tokenizer_pre": name, "token_merges": list(map(" ".join, merges))}
    return Header(fields, (_NO_NFC,) * bool(normalizers) + (_NO_CASES,) * (name in ("gpt-4o", "tekken")))


def _regexes(splitters: list[Any]) -> tuple[str, ...]:
    match splitters:
        case [{"type": "ByteLevel", "use_regex": True, "add_prefix_space": False}]:
            return (REGEXES[Pattern.GPT2],)
        case [
            {"type": "Digits", "individual_digits": True},
            {"type": "ByteLevel", "use_regex": True, "add_prefix_space": False},
        ]:
            return SEQUENCES[Pattern.GPT2_DIGITS]
        case [*splits, {"type": "ByteLevel", "use_regex": False, "add_prefix_space": False}]:
            # A lone regex of the table matches all text, so keeping its matches equals isolating them.
            ways = [("Isolated", False)] + [("Removed", True)] * (len(splits) == 1)
            if all((step.get("behavior"), step.get("invert")) in ways for step in splits):
                return tuple(step["pattern"].get("Regex") for step in splits)
    return ()


def _check_ignore_merges_has_no_effect(engine: Engine) -> None:
    """It has none if the merges turn the text of every token into that token."""
    ranks = _ranks(engine)
    for token in engine.vocabulary.ids:
        if token not in engine.added and len(list(merge_steps(token, ranks))) < len(token) - 1:
            raise ValueError(
                f"llama.cpp has this pre-tokenizer only with the opposite ignore_merges, which would "
                f"change how {token!r} is tokenized"
            )


def _ranks(engine: Engine) -> dict[tuple[str, str], int]:
    return {pair: rank for rank, pair in enumerate(engine.vocabulary.merges())}


def _byte_fallback(engine: Engine, normalizers: list[Any], splitters: list[Any]) -> Header:
    if normalizers in ([_MARK_SPACES], [_PREPEND, _MARK_SPACES]):
        # Gemma splits at spaces after it has replaced them all, which does nothing.
        if any(step.get("pattern") != {"String": " "} or step["invert"] for step in splitters):
            raise _unknown("pre-tokenizer", splitters, "its byte-fallback BPE does not split a text")
        spaces = Header({"add_space_prefix": _PREPEND in normalizers})
    elif normalizers:
        raise _unknown("normalizer", normalizers, "its byte-fallback BPE only marks spaces")
    else:
        spaces = _metaspace(engine, splitters)
    if engine.vocabulary.model.get("ignore_merges"):
        _check_ignore_merges_has_no_effect(engine)
    ids = engine.vocabulary.ids
    for byte, token in enumerate(BYTE_TOKENS):
        if not (token in ids or byte in _NOT_IN_UTF8 or (byte < 0x80 and chr(byte) in ids)):
            raise ValueError(f"its vocabulary lacks {token}, and llama.cpp would crash on that byte")
    return spaces | Header({"tokenizer_model": "llama", "token_scores": _scores_from_merges(engine)})


def _scores_from_merges(engine: Engine) -> dict[int, float]:
    """llama.cpp has no merge list here: it joins the neighbours that spell the token of the highest score.

    Inside a text, a token forms by the same merges as it does alone. So scoring each token by the rank of
    its last merge gives the same ids, unless the merges leave some token in exactly two pieces.
    """
    ranks, scores = _ranks(engine), {}
    for token, id_ in engine.vocabulary.ids.items():
        if len(token) < 2 or BYTE_TOKEN.fullmatch(token) or is_matched_as_text(engine, token):
            continue
        merged = list(merge_steps(token, ranks))
        if (pieces := len(token) - len(merged)) == 2:
            raise ValueError(f"no merge makes its token {token!r}, but llama.cpp would make it")
        scores[id_] = -float(merged[-1][0] if pieces == 1 else len(ranks))
    return scores


def is_matched_as_text(engine: Engine, token: str) -> bool:
    """Whether llama.cpp should treat this as an added token: find it before splitting, and print it as is.

    Gemma lists its runs of `▁` as added tokens too. They come from merges, and must print as spaces.
    """
    if token not in engine.added:
        return False
    stands_for_spaces = (
        not engine.spelling.byte_level and SPACE_MARK in token and token in engine.vocabulary.ids
    )
    return bool(engine.added[token]["special"]) or not stands_for_spaces


def _metaspace(engine: Engine, splitters: list[Any]) -> Header:
    match splitters:
        case [{"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": splits}]:
            if splits and (token := next(filter(_INNER_SPACE.search, engine.vocabulary.ids), None)):
                raise ValueError(
                    f"its token {token!r} spans a split at a space, and llama.cpp does not split"
                )
            notes = {"never": (), "always": (_EXTRA_SPACE,), "first": (_SPACE_AFTER_ADDED,)}[scheme]
            return Header({"add_space_prefix": scheme != "never"}, notes)
    raise _unknown("pre-tokenizer", splitters, "for this kind of tokenizer it has only Metaspace")


def _unigram(engine: Engine, normalizers: list[Any], splitters: list[Any]) -> Header:
    model = engine.vocabulary.model
    if model.get("byte_fallback") or model.get("unk_id") is None:
        raise ValueError("llama.cpp's Unigram needs an unknown token, and has no byte fallback")
    charsmap, rest = None, normalizers
    if rest and rest[0]["type"] == "Precompiled":
        charsmap, rest = b64decode(rest[0]["precompiled_charsmap"]), rest[1:]
    strips = any(step["type"] == "Strip" and step["strip_right"] for step in rest)
    squeezes = any(
        step.get("pattern") == {"Regex": " {2,}"} and step["content"] in (" ", "▁") for step in rest
    )
    # llama.cpp squeezes only U+0020. It is the charsmap that turns tabs and newlines into that.
    if splits_words := bool(charsmap and splitters[:1] == [{"type": "WhitespaceSplit"}]):
        splitters = splitters[1:]
    if len(rest) != squeezes + (strips and squeezes):
        raise _unknown("normalizer", normalizers, "its Unigram has Precompiled, and squeezes runs of spaces")
    header = _metaspace(engine, splitters)
    if squeezes or splits_words:
        if header.notes != (_EXTRA_SPACE,):
            raise _unknown(
                "pre-tokenizer", splitters, 'with squeezed spaces, prepend_scheme must be "always"'
            )
        header = Header(header.fields, () if strips or splits_words else (_NO_EDGE_SPACES,))
    fields = {
        "tokenizer_model": "t5",
        "token_scores": {id_: float(score) for id_, (_, score) in enumerate(model["vocab"])},
        "precompiled_charsmap": charsmap,
        "remove_extra_whitespaces": squeezes or splits_words,
    }
    return header | Header(fields)


def _wordpiece(model: dict[str, Any], normalizers: list[Any], splitters: list[Any]) -> Header:
    match normalizers:
        case [{"type": "BertNormalizer", "lowercase": True, "strip_accents": None | True} as step] if (
            step["clean_text"] and step["handle_chinese_chars"]
        ):
            pass
        case _:
            raise _unknown(
                "normalizer",
                normalizers,
                "its WordPiece always lowercases and strips accents, as uncased BERT does. To train such a "
                "vocabulary, call train_new_from_iterator on an uncased tokenizer",
            )
    if splitters != [{"type": "BertPreTokenizer"}]:
        raise _unknown("pre-tokenizer", splitters, "its WordPiece splits as BertPreTokenizer does")
    if not model.get("continuing_subword_prefix"):
        raise ValueError("its WordPiece has no continuing_subword_prefix, which llama.cpp needs")
    return Header({"tokenizer_model": "bert"}, (_NO_MARKS,))
