"""Making each kind of model in the C core. Tokens are in order of id, as the bytes that they match."""

from array import array
from collections.abc import Iterable, Sequence
from math import inf

from hf_ext.core import _core
from hf_ext.core.base.packed import Packed, uint32s

# The widths of base/pairs.h.
MOST_TOKENS = 2**21 - 1
MOST_MERGES = 2**22 - 1
_NO_TOKEN = 2**32 - 1

ByteIds = Iterable[int | None]  # the token of each of the 256 bytes


def bpe(
    tokens: Packed,
    byte_ids: ByteIds,
    merges: bytes,
    whole_words: Sequence[int] = (),
    over_characters: bool = False,
) -> "_core.Model":
    """Merges are `left, right, merged` ids, flat. A word that spells one of `whole_words` is not merged."""
    return _core.new_bpe(tokens, _known(byte_ids), over_characters, merges, uint32s(whole_words))


def wordpiece(tokens: Packed, prefix: str, unknown: int, most_characters: int) -> "_core.Model":
    return _core.new_wordpiece(tokens, prefix, unknown, most_characters)


def unigram(tokens: Packed, scores: Iterable[float], unknown: int, byte_ids: ByteIds) -> "_core.Model":
    return _core.new_unigram(tokens, array("d", [*scores, -inf]).tobytes(), unknown, _known(byte_ids))


def _known(byte_ids: ByteIds) -> bytes:
    return uint32s(_NO_TOKEN if id_ is None else id_ for id_ in byte_ids)
