"""Many byte strings in two arrays, the form in which they cross to the C core."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np


class Packed(NamedTuple):
    """String i is `data[bounds[i] : bounds[i + 1]]`, where the bounds are uint64."""

    data: bytes
    bounds: bytes

    def unpack(self) -> list[bytes]:
        return [self.data[start:end] for start, end in pairwise(memoryview(self.bounds).cast("Q"))]


def pack(strings: Sequence[bytes]) -> Packed:
    return Packed(b"".join(strings), uint64s(accumulate(map(len, strings), initial=0)))


def uint32s(values: Iterable[int]) -> bytes:
    return array("I", values).tobytes()


def uint64s(values: Iterable[int]) -> bytes:
    return array("Q", values).tobytes()


def pack_texts(texts: Sequence[str], replacing: Sequence[tuple[str, str]] = ()) -> Packed:
    """In UTF-8, after these replacements in turn. One pass over them all is several times as fast."""
    joined = "\0".join([*texts, ""])
    if joined.count("\0") != len(texts):
        for old, new in replacing:
            texts = [text.replace(old, new) for text in texts]
        return pack([text.encode() for text in texts])
    for old, new in replacing:
        joined = joined.replace(old, new)
    data = joined.encode()
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == 0) - np.arange(len(texts))
    return Packed(data.replace(b"\0", b""), np.append(0, ends).astype(np.uint64).tobytes())
