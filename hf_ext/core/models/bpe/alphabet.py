"""The 256 printable characters that stand for bytes in a byte-level vocabulary: a space is `Ġ`."""

import codecs
from itertools import accumulate, count

import numpy as np

from hf_ext.core.base.packed import Packed, pack, uint64s


def _alphabet() -> str:
    stand_ins = map(chr, count(0x100))
    return "".join(c if c.isprintable() and c != " " else next(stand_ins) for c in map(chr, range(256)))


ALPHABET = _alphabet()
_TO_BYTES = {ord(char): byte for byte, char in enumerate(ALPHABET)}


def to_printable(data: bytes) -> str:
    """`to_printable(b" cat")` is `"Ġcat"`."""
    return codecs.charmap_decode(data, "strict", ALPHABET)[0]


def from_printable(token: str) -> bytes | None:
    """`from_printable("Ġcat")` is `b" cat"`. None if a character is not in the alphabet."""
    try:
        return codecs.charmap_encode(token, "strict", _TO_BYTES)[0]
    except UnicodeEncodeError:
        return None


def token_bytes(token: str) -> bytes:
    """What the ByteLevel decoder makes of a token: one outside the alphabet is plain text."""
    return from_printable(token) or token.encode()


def pack_tokens(tokens: list[str]) -> Packed:
    """`token_bytes` of a whole vocabulary at once."""
    table = np.full(max(_TO_BYTES) + 2, -1, np.int16)
    table[list(_TO_BYTES)] = range(256)
    values = table.take(np.frombuffer(codecs.utf_32_le_encode("".join(tokens))[0], np.uint32), mode="clip")
    if (values < 0).any():
        return pack([token_bytes(token) for token in tokens])
    return Packed(values.astype(np.uint8).tobytes(), uint64s(accumulate(map(len, tokens), initial=0)))
