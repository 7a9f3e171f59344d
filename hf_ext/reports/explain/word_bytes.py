"""Maps a span of a pre-tokenized word back to its bytes, its characters and its offsets in the text."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from hf_ext.reports.explain.pretokens import Cut
from hf_ext.reports.explain.replay import Node


class WordBytes:
    """A word as bytes. In a byte-level word each character stands for one; in others, for its UTF-8."""

    def __init__(self, cut: Cut, symbols: list[Node]) -> None:
        data = bytearray()
        self._places: list[int] = []  # for each byte: where a node that starts at it starts
        self._starts: list[int] = []  # the same, for each character of the word
        self._origins = cut.origins
        place = 0
        for char, held in zip(cut.text, cut.held, strict=True):
            data += held
            self._places += range(place, place + len(held))
            self._starts.append(place)
            place += len(char.encode())
        self._data, self._end = bytes(data), place
        self._kept = {at for symbol in symbols for at in self._span(symbol)}
        self.dropped = bytes(byte for at, byte in enumerate(data) if at not in self._kept)
        # For each position of the text that the word came from: whether any token has a byte of it.
        self.reached: dict[int, bool] = {}
        first = 0
        for origin, held in zip(cut.origins, cut.held, strict=True):
            is_kept = not held or not self._kept.isdisjoint(range(first, first + len(held)))
            self.reached |= {at: is_kept or self.reached.get(at, False) for at in range(*origin)}
            first += len(held)
        self._chars = list(self._data.decode(errors="surrogateescape"))
        self._bounds = [0]
        for char in self._chars:
            self._bounds.append(self._bounds[-1] + len(char.encode(errors="surrogateescape")))

    def _span(self, node: Node) -> range:
        return range(bisect_left(self._places, node.start), bisect_left(self._places, node.end))

    def _held(self, node: Node) -> list[int]:
        return [at for at in self._span(node) if at in self._kept]

    def bytes_of(self, node: Node) -> bytes:
        return bytes(self._data[at] for at in self._held(node))

    def origin(self, node: Node) -> tuple[int, int]:
        origins = self._origins[
            bisect_right(self._starts, node.start) - 1 : bisect_left(self._starts, node.end)
        ]
        return min(start for start, _ in origins), max(end for _, end in origins)

    def characters(self, node: Node) -> tuple[str, str]:
        """The characters that the node touches, and which bytes it has of those that it splits."""
        held: dict[int, list[int]] = {}
        for at in self._held(node):
            char = bisect_right(self._bounds, at) - 1
            held.setdefault(char, []).append(at - self._bounds[char] + 1)
        parts = []
        for char, numbers in held.items():
            size = self._bounds[char + 1] - self._bounds[char]
            if len(numbers) < size:
                which = f"byte {numbers[0]}" if len(numbers) == 1 else f"bytes {numbers[0]}-{numbers[-1]}"
                parts.append(f"{which} of {size}")
        return "".join(self._chars[char] for char in held), ", ".join(parts)

    def wide_characters(self) -> Iterator[tuple[str, int, int]]:
        """Each character of several bytes, with its span as nodes count it."""
        places = [*self._places, self._end]
        for char, start, end in zip(self._chars, self._bounds, self._bounds[1:], strict=False):
            if end - start > 1:
                yield char, places[start], places[end]
