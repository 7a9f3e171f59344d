"""Counting tokens and cutting chunks on the C core."""

from array import array
from collections.abc import Callable, Iterable
from typing import NamedTuple

from hf_ext.core import _core
from hf_ext.core.chunk.classes import tables
from hf_ext.core.encode.encoder import Encoder
from hf_ext.core.text.pretokenizer import Pretokenizer


class Sizes(NamedTuple):
    prefix: str
    limit: int  # tokens of the prefix and a chunk together, without the special tokens
    room: int  # what the prefix leaves of that
    overlap: int
    special_count: int


class Meter(NamedTuple):
    """A tokenizer that the core runs."""

    encoder: Encoder
    pretokenizer: Pretokenizer
    split_special_tokens: bool

    def count_tokens(self, texts: tuple[str, ...]) -> list[int | None]:
        """Without special tokens. None for a text that loses a byte, or that only the library can take."""
        queue = self.encoder._take()
        try:
            return _core.count_tokens((queue, self.pretokenizer.core, self.split_special_tokens), texts)
        finally:
            self.encoder._give_back([queue])


class Ruler(NamedTuple):
    """Any tokenizer. The two functions leave special tokens out, and run only where the meter cannot."""

    count_tokens: Callable[[str], int]
    token_starts: Callable[[str], Iterable[int]]  # in characters
    meter: Meter | None = None


def cut(text: str, ruler: Ruler, sizes: Sizes) -> list[tuple[str, int, int, int]]:
    """Each chunk's text, start, end and tokens. A character that alone is over the limit ends the list."""

    def token_starts(part: str) -> bytes:
        return array("I", ruler.token_starts(part)).tobytes()

    if not (meter := ruler.meter):
        return _core.chunk(None, ruler.count_tokens, token_starts, tables(), text, sizes)
    queue = meter.encoder._take()
    try:
        native = queue, meter.pretokenizer.core, meter.split_special_tokens
        return _core.chunk(native, ruler.count_tokens, token_starts, tables(), text, sizes)
    finally:
        meter.encoder._give_back([queue])
