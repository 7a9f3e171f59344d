"""Many byte strings in two arrays, the form in which they cross to the C core."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple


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
