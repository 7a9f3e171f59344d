"""Checks of the vocabulary: text that has no token, and tokens that no text gives."""

from itertools import product
from typing import Any

from hf_ext.adapters.tokenizers import build
from hf_ext.engine.engine import Engine
from hf_ext.reports.check.result import Finding, NotApplicable
from hf_ext.reports.subject import Subject, plain_ids
from hf_ext.reports.wording import advice, counted, listed, prose, say, token_labels
from hf_ext.spec.spelling import BYTE_TOKEN, Spelling

_NEVER_IN_UTF8 = bytes([0xC0, 0xC1, *range(0xF5, 0x100)])
# What stands before and after a token decides where a pre-tokenizer cuts.
_SURROUNDINGS = list(product(("", " ", "a", ".", "\n", "A", "1"), ("", " ", " a", "a", "s", "\n", ".", "1")))


def missing_bytes(subject: Subject) -> list[Finding]:
    engine, vocabulary = subject.engine, subject.engine.vocabulary
    if not (symbols := engine.spelling.byte_tokens):
        raise NotApplicable("the tokenizer does not spell text in bytes")
    remedy = (
        "`hf-ext extend` adds the missing bytes before it learns new tokens."
        if engine.spelling.byte_level
        else "Add a token such as `<0x04>` for each, and grow the table to match."
    )
    missing = bytes(byte for byte, symbol in enumerate(symbols) if symbol not in vocabulary.ids)
    if not missing:
        return []
    unknown = engine.vocabulary.unknown_id is not None
    problem = say(
        "The vocabulary has no token for {}: {}. "
        + ("They become the unknown token." if unknown else "They are dropped from a text."),
        counted(len(missing), "byte"),
        prose(missing.hex(" ")),
    )
    if possible := missing.translate(None, _NEVER_IN_UTF8):
        text = f"a{_character_with(possible[0])}b"
        ids = plain_ids(engine, text)
        example = say("{} encodes as {}, which decodes as {}.", text, str(ids), engine.decode(ids))
    else:
        example = say("No UTF-8 text holds these bytes, but binary data such as {} does.", missing[:1].hex())
    if not unknown:
        remedy += " Until then, the plugin refuses such text."
    return [Finding("missing-bytes", "warning", problem, example, advice(remedy), {"bytes": list(missing)})]


def _character_with(byte: int) -> str:
    codes = (*range(0x800), 0x800, *range(0x1000, 0x110000, 0x1000))
    return next(chr(code) for code in codes if byte in chr(code).encode())


def unreachable_tokens(subject: Subject) -> list[Finding]:
    engine = subject.engine
    model = engine.vocabulary.model
    merger = (
        build(engine.spec | {"model": model | {"dropout": None}}).model if model["type"] == "BPE" else None
    )
    # Added tokens that match only as whole words leave other words alone, which `words` does not know.
    splitter = engine.with_stages(
        engine.spec | {"added_tokens": [t for t in engine.added.values() if not t["single_word"]]}
    )
    unmerged, cut = [], []
    for id_, token in sorted(engine.vocabulary.tokens.items()):
        if token in engine.added or id_ == engine.vocabulary.unknown_id or BYTE_TOKEN.fullmatch(token):
            continue
        if merger and not _merges_make(merger, engine.spelling, token, id_):
            unmerged.append(id_)
        elif not _fits_in_a_word(splitter, token):
            cut.append(id_)
    causes = (
        (unmerged, "the merges never build them", "Give each a merge, or make it an added token."),
        (
            cut,
            "the text is changed or cut apart before they can match",
            "To use one, make it an added token.",
        ),
    )
    return [_unreachable(engine, ids, cause, remedy) for ids, cause, remedy in causes if ids]


def _merges_make(merger: Any, spelling: Spelling, token: str, id_: int) -> bool:
    """What does not merge into one token alone never does so in a longer word either."""
    prefix, suffix = spelling.prefix, spelling.suffix
    # A character that no rule knows keeps the token away from the start or the end of the word.
    before = "\U0010ffff" if prefix and token.startswith(prefix) and token != prefix else ""
    after = "" if token.endswith(suffix) else "\U0010ffff"
    return any(piece.id == id_ for piece in merger.tokenize(before + spelling.bare(token) + after))


def _text_of(engine: Engine, token: str) -> str | None:
    """None for a token that holds part of a character."""
    data = engine.spelling.text_bytes(token)
    text = data.decode(errors="ignore")
    return text if text.encode() == data else None


def _fits_in_a_word(engine: Engine, token: str) -> bool:
    text, bare = _text_of(engine, token), engine.spelling.bare(token)
    return text is None or any(
        bare in word for before, after in _SURROUNDINGS for word in engine.words(before + text + after)
    )


def _unreachable(engine: Engine, ids: list[int], cause: str, remedy: str) -> Finding:
    labels = token_labels(engine, ids[:5])
    problem = say(
        "No text gives {}, because {}: {}{}",
        *(
            counted(len(ids), "token"),
            prose(cause),
            listed(labels, " "),
            prose(" and more." if ids[5:] else "."),
        ),
    )
    example = say("{} is id {}, and holds only part of a character.", labels[0], prose(str(ids[0])))
    for id_ in ids:
        if (text := _text_of(engine, engine.vocabulary.tokens[id_])) is not None:
            try:
                outcome = say("encodes as {}", str(plain_ids(engine, text)))
            except ValueError:
                outcome = say("cannot be encoded")
            example = say(
                "{} is id {}, but its text {}.", *token_labels(engine, [id_]), prose(str(id_)), outcome
            )
            break
    remedy = (
        f"Their rows are probably untrained: keep them out of generation with `suppress_tokens`. {remedy}"
    )
    return Finding("unreachable-tokens", "warning", problem, example, advice(remedy), {"ids": ids})
