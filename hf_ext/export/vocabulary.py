"""A tokenizer in llama.cpp's terms: tokens and their types, special ids, stop tokens and chat template."""

import json
import re
from collections import Counter
from collections.abc import Sequence

from hf_ext.engine.engine import Engine
from hf_ext.export.header import Header
from hf_ext.export.pipelines import is_matched_as_text, pipeline_header
from hf_ext.spec.spelling import SPACE_MARK
from hf_ext.spec.wrapping import as_template
from hf_ext.tokenizer import Tokenizer
from hf_ext.tokenizer.engines import engine_of

_STOP_FIELDS = ("eos_token_id", "eot_token_id", "eom_token_id")


def tokenizer_header(tokenizer: Tokenizer, rows: int, stop_ids: Sequence[int], embeds: bool) -> Header:
    """For a model with that many embedding rows. Token types are names of `gguf.TokenType`."""
    engine = engine_of(tokenizer)
    header = pipeline_header(engine) | _added_tokens(engine, rows) | _tokens(engine, rows)
    if (scores := header.fields.get("token_scores")) is not None:
        header |= Header({"token_scores": [scores.get(id_, 0.0) for id_ in range(rows)]})
    header |= _special_ids(tokenizer, [id_ for id_ in stop_ids if 0 <= id_ < rows], embeds)
    return header if embeds else header | _chat_templates(tokenizer, header)


def _wrapping_ids(engine: Engine) -> tuple[list[int], list[int]]:
    """The special tokens that go before a text, and after it."""
    template = as_template(engine.spec)[1]
    sides: list[list[int]] = [[]]
    for piece in template["single"]:
        if "Sequence" in piece:
            sides.append([])
        else:
            sides[-1] += template["special_tokens"][piece["SpecialToken"]["id"]]["ids"]
    if len(sides) != 2 or max(map(len, sides)) > 1:
        raise ValueError("llama.cpp puts at most one special token before a text and one after it")
    return sides[0], sides[1]


def _added_tokens(engine: Engine, rows: int) -> Header:
    """llama.cpp finds an added token only as it is written, and wherever it stands."""
    normalizer, loose = engine.stages.normalizer, []
    for text, token in engine.added.items():
        flags = [flag for flag in ("lstrip", "rstrip", "single_word") if token[flag]]
        if token["normalized"] and normalizer:
            forms = (text, text.upper())
            flags += ["normalized"] * any(normalizer.normalize_str(form) != form for form in forms)
        if not flags or token["id"] >= rows or not is_matched_as_text(engine, text):
            continue
        if not token["special"]:
            raise ValueError(
                f"its added token {text!r} sets {flags[0]}, which llama.cpp does not have; "
                f"add it as AddedToken({text!r}, {flags[0]}=False), or learn it with train_more"
            )
        loose.append(text)
    names = ", ".join(loose[:3]) + " and others" * (len(loose) > 3)
    return Header({}, (f"llama.cpp does not strip or normalize the text around {names}",) * bool(loose))


def _tokens(engine: Engine, rows: int) -> Header:
    # Gemma 3's text models have no row for the image token.
    for id_ in range(rows, engine.id_limit):
        if id_ not in engine.special_ids and engine.id_to_token(id_) is not None:
            raise ValueError(
                f"its tokenizer has ids up to {engine.id_limit - 1:,}, but the model has {rows:,} "
                "embedding rows; call hf_ext.grow_embeddings"
            )
    texts, types = zip(*(_token(engine, id_) for id_ in range(rows)), strict=True)
    # llama.cpp reads tokens as C strings, and aborts if two are equal.
    for text, count in Counter(texts).items():
        if count > 1 or "\0" in text:
            fault = "stands for two ids" if count > 1 else "holds a NUL character"
            raise ValueError(f"the token {text!r} {fault}, which llama.cpp cannot load")
    return Header({"token_list": list(texts), "token_types": list(types)})


def _token(engine: Engine, id_: int) -> tuple[str, str]:
    if (token := engine.id_to_token(id_)) is None:
        return f"[PAD{id_}]", "UNUSED"
    if is_matched_as_text(engine, token):
        special = "UNKNOWN" if id_ == engine.vocabulary.unknown_id else "CONTROL"
        return token, special if id_ in engine.special_ids else "USER_DEFINED"
    if engine.vocabulary.kind == "WordPiece":  # llama.cpp marks the start of a word, not its continuation
        rest = token.removeprefix(engine.spelling.prefix)
        return rest if rest and rest != token else SPACE_MARK + token, "NORMAL"
    return token, "BYTE" if engine.spelling.is_fallback(token) else "NORMAL"


def _special_ids(tokenizer: Tokenizer, stop_ids: list[int], embeds: bool) -> Header:
    """Every id is written where there is one, as llama.cpp's defaults are those of other vocabularies."""
    engine = engine_of(tokenizer)
    before, after = _wrapping_ids(engine)
    if not embeds:  # as in hf_ext.generate: an eos after a prompt would end it
        after = []
    is_wordpiece = engine.vocabulary.kind == "WordPiece"
    if is_wordpiece and not (before and after):
        raise ValueError(
            "llama.cpp's WordPiece puts a token on each side of a text, so it serves encoders only"
        )
    # The first of them fills the field for the end of a turn.
    template = str(tokenizer.chat_template)
    others = sorted(stop_ids, key=lambda id_: str(engine.id_to_token(id_)) not in template)
    stops = [id_ for id_ in dict.fromkeys([*after, tokenizer.eos_token_id, *others]) if id_ is not None]
    if not stops:
        raise ValueError("it has no eos_token, and llama.cpp would stop at an arbitrary token; set one")
    fields = dict(zip(_STOP_FIELDS, stops, strict=False)) | {
        "bos_token_id": next(id_ for id_ in (*before, tokenizer.bos_token_id, stops[0]) if id_ is not None),
        "unk_token_id": engine.vocabulary.unknown_id,
        "sep_token_id": after[0] if after else tokenizer.sep_token_id,
        "pad_token_id": tokenizer.pad_token_id,
        "mask_token_id": tokenizer.mask_token_id,
        "add_bos_token": bool(before),
        "add_eos_token": bool(after) and not is_wordpiece,  # there llama.cpp appends sep in any case
    }
    left_out = ", ".join(str(engine.id_to_token(id_)) for id_ in stops[len(_STOP_FIELDS) :])
    note = f"GGUF holds three stop tokens, so llama.cpp may not stop at {left_out}"
    return Header(fields, (note,) * bool(left_out))


def _chat_templates(tokenizer: Tokenizer, header: Header) -> Header:
    """llama.cpp gives a template only bos_token and eos_token, so the template sets any others itself."""
    if not (templates := tokenizer.chat_template):
        return Header()
    named = templates if isinstance(templates, dict) else {"default": templates}
    given = {
        role: engine_of(tokenizer).id_to_token(header.fields[f"{role}_id"])
        for role in ("bos_token", "eos_token")
    }
    wanted = dict.fromkeys(given, "") | tokenizer.special_tokens_map

    def self_contained(template: str) -> str:
        settings = (
            f"{{%- set {role} = {json.dumps(token, ensure_ascii=False)} %}}"
            for role, token in wanted.items()
            if token != given.get(role) and re.search(rf"\b{re.escape(role)}\b", template)
        )
        return "".join(settings) + template

    fields = {
        "chat_template": [{"name": name, "template": self_contained(text)} for name, text in named.items()]
    }
    writes_bos = any("bos_token" in text or str(given["bos_token"]) in text for text in named.values())
    note = f"llama.cpp starts a chat with {given['bos_token']}, which the chat template does not write"
    return Header(fields, (note,) * (header.fields["add_bos_token"] and not writes_bos))
