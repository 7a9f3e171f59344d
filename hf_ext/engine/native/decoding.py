"""A file's decoder as tables for the core: the bytes of each id, at the start of a text and further on."""

import re
from collections.abc import Callable
from typing import NamedTuple

from hf_ext.core.base.packed import Packed, pack, pack_texts
from hf_ext.core.models.bpe.alphabet import pack_tokens, to_printable
from hf_ext.spec.stages import Spec, steps

# As in core/python/decode.c.
_IS_SKIPPED, _IS_BYTE = 1, 2
_BYTE_TOKEN = re.compile(r"<0x([+0-9A-Fa-f][0-9A-Fa-f])>")
# The WordPiece decoder's `cleanup`, which sees one token at a time.
_TIDYING = [
    *((f" {mark}", mark) for mark in ".?!,"),
    (" ' ", "'"),
    *((f" {ending}", ending) for ending in ("n't", "'m")),
    (" do not", " don't"),
    *((f" {ending}", ending) for ending in ("'s", "'ve", "'re")),
]


class Tables(NamedTuple):
    firsts: Packed
    laters: Packed
    kinds: bytes
    stripped: int = 0  # the most spaces to take off the start of a text


def plan_decoder(spec: Spec) -> Callable[[list[str]], Tables] | None:
    """What makes the tables, given the tokens by id. None for a decoder that only the library runs."""
    match steps(spec, "decoder"):
        case [] if spec.get("decoder") is None:
            return lambda tokens: _tables(pack_texts(tokens), pack_texts([f" {token}" for token in tokens]))
        case [{"type": "ByteLevel"}]:
            return lambda tokens: _tables(packed := pack_tokens(tokens), packed)
        case [{"type": "WordPiece", "prefix": prefix, "cleanup": tidies}]:
            return lambda tokens: _wordpiece(tokens, prefix, _TIDYING * tidies)
        case [{"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme}]:
            first = " " if scheme == "never" else ""
            return lambda tokens: _tables(
                pack_texts(tokens, [("▁", first)]), pack_texts(tokens, [("▁", " ")])
            )
        case [
            {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
            {"type": "ByteFallback"},
            {"type": "Fuse"},
            *rest,
        ]:
            match rest:
                case []:
                    return lambda tokens: _byte_fallback(tokens, 0)
                case [{"type": "Strip", "content": " ", "start": start, "stop": 0}] if start < 2**31:
                    return lambda tokens: _byte_fallback(tokens, start)
    return None


def make_tables(
    make: Callable[[list[str]], Tables], tokens: list[str], special: set[str], repaired: frozenset[str]
) -> Tables:
    """The `repaired` added tokens come back as they are, and not as the bytes that they spell."""
    tables = make([to_printable(t.encode()) if t in repaired else t for t in tokens] if repaired else tokens)
    kinds = bytes(
        kind | _IS_SKIPPED * (token in special) for kind, token in zip(tables.kinds, tokens, strict=True)
    )
    return tables._replace(kinds=kinds)


def _tables(firsts: Packed, laters: Packed) -> Tables:
    return Tables(firsts, laters, bytes(len(firsts.bounds) // 8 - 1))


def _wordpiece(tokens: list[str], prefix: str, tidying: list[tuple[str, str]]) -> Tables:
    laters = [token[len(prefix) :] if token.startswith(prefix) else f" {token}" for token in tokens]
    return _tables(pack_texts(tokens, tidying), pack_texts(laters, tidying))


def _byte_fallback(tokens: list[str], stripped: int) -> Tables:
    matches = list(map(_BYTE_TOKEN.fullmatch, tokens))
    pairs = zip(tokens, matches, strict=True)
    packed = pack(
        [bytes([int(byte[1], 16)]) if byte else token.replace("▁", " ").encode() for token, byte in pairs]
    )
    return Tables(packed, packed, bytes(_IS_BYTE if byte else 0 for byte in matches), stripped)
