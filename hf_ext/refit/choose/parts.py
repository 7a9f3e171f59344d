"""The tokens that a token depends on: in BPE the two that it is merged from, otherwise its characters."""

from __future__ import annotations

from collections.abc import Container, Iterator

import numpy as np

from hf_ext.core.models.bpe import twin
from hf_ext.engine.engine import Engine


class Parts:
    """`parts.of(id_)` for the tokens of one vocabulary."""

    def __init__(self, engine: Engine) -> None:
        self._vocabulary, self._spelling, self._added = engine.vocabulary, engine.spelling, engine.added
        self._merges = np.frombuffer(engine.vocabulary.merge_ids, np.uint32).reshape(-1, 3).tolist()
        self._ranks = {(left, right): rank for rank, (left, right, _) in enumerate(self._merges)}
        self._known: dict[int, tuple[int, ...]] = {}

    def of(self, id_: int) -> tuple[int, ...]:
        if id_ not in self._known:
            token, kind = self._vocabulary.tokens.get(id_), self._vocabulary.kind
            if token is None or kind == "WordLevel" or self._spelling.is_fallback(token):
                self._known[id_] = ()
            elif kind == "BPE":
                self._known[id_] = self._last_merge(token)
            else:
                self._known[id_] = () if token in self._added else self._characters(token)
        return self._known[id_]

    def bottom_up(self, id_: int, held: Container[int]) -> Iterator[int]:
        """The token and its dependencies that `held` lacks, those first. The caller adds each to `held`."""
        waiting = [id_]
        while waiting:
            if lacking := [part for part in self.of(waiting[-1]) if part not in held]:
                waiting += lacking
            elif (ready := waiting.pop()) not in held:
                yield ready

    def _characters(self, token: str) -> tuple[int, ...]:
        """Both the word-initial and the `##` form of each, so that no word of them becomes unknown."""
        bare, ids = self._spelling.bare(token), self._vocabulary.ids
        forms = (mark + char for char in bare for mark in {"", self._spelling.prefix})
        return tuple(sorted({ids[form] for form in forms if form in ids})) if len(bare) > 1 else ()

    def _last_merge(self, token: str) -> tuple[int, ...]:
        """A file may list several merges for one token, and only one of them ever makes it.

        No merge crosses a token's boundaries in a tokenized text, so it forms there as it does alone.
        """
        prefix, suffix = self._spelling.prefix, self._spelling.suffix
        symbols = [prefix + char for char in self._spelling.bare(token)] or [token]
        symbols[0] = symbols[0] if token.startswith(prefix) else symbols[0].removeprefix(prefix)
        symbols[-1] += suffix if token.endswith(suffix) else ""
        ids = [self._vocabulary.ids.get(symbol, -1) for symbol in symbols]
        steps = list(twin.merge_steps(ids, self._ranks, self._join))
        if not steps or len(steps) < len(ids) - 1:  # the merges never build this token
            return ()
        last_rank, _ = steps[-1]
        return tuple(self._merges[last_rank][:2])

    def _join(self, left: int, right: int) -> int:
        return self._merges[self._ranks[left, right]][2]
