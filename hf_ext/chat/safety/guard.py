"""Keeping what messages hold as text, while the template's own control tokens stay tokens.

Before rendering, a control token in the input has its first character swapped for a mark. Afterwards the
swap is reversed on both sides: the input gets its character back, and the template's tokens get the mark.
An engine that knows control tokens only by those marked names then encodes the whole text in one pass.
"""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

from hf_ext.chat.controls import Controls
from hf_ext.chat.marks import as_json, free_marks
from hf_ext.chat.messages import plain, strings

Inputs = TypeVar("Inputs")


class Guard:
    """For one call. `inputs` is plain data: all that the template will be given."""

    def __init__(self, controls: Controls, source: str, inputs: Any) -> None:
        self._controls = controls
        self._held = "\n".join(strings(inputs))
        self._source = source
        self.is_needed = controls.normalized

    @cached_property
    def _marks(self) -> dict[str, str]:
        characters = sorted(self._controls.edges | {token[0] for token in self._controls.tokens})
        return dict(zip(characters, free_marks(self._held + self._source), strict=False))

    @cached_property
    def names(self) -> dict[str, str]:
        """What each control token is called in the text that `swap` returns."""
        return {token: self._marks[token[0]] + token[1:] for token in self._controls.tokens}

    def escape(self, inputs: Inputs, render: Callable[[Inputs], str]) -> Inputs:
        """The inputs, changed just enough that rendering them makes no control token of their text."""
        pattern, edges = self._controls.pattern, self._controls.edges
        escaped = inputs
        if pattern.search(self._held):
            self.is_needed = True
            escaped = plain(inputs, self._without_tokens)
        if not any(edge in self._held for edge in edges):
            return escaped
        # A template can assemble a token, by joining parts or by deleting a word from inside one. With
        # every bracket marked it cannot, but then it also misses what it looks for, such as </think>.
        table = str.maketrans({edge: self._marks[edge] for edge in edges})
        thorough = plain(escaped, lambda text: text.translate(table))
        if pattern.findall(render(escaped)) == pattern.findall(render(thorough)):
            return escaped
        self.is_needed = True
        return thorough

    def _without_tokens(self, text: str) -> str:
        found = 1
        while found:  # one token can start inside another
            text, found = self._controls.pattern.subn(lambda token: self.names[token[0]], text)
        return text

    @cached_property
    def _swaps(self) -> tuple[re.Pattern[str], dict[str, str]]:
        back = {mark: char for char, mark in self._marks.items()}
        back |= {as_json(mark): as_json(char) for mark, char in back.items()}
        return re.compile(
            "|".join([self._controls.pattern.pattern, *map(re.escape, back)])
        ), back | self.names

    def swap(self, rendered: str) -> str:
        pattern, swaps = self._swaps
        return pattern.sub(lambda found: swaps[found[0]], rendered)
