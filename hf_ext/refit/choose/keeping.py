"""Chooses the tokens that stay.

All tokens are put in one order, each after its parts, and a size takes that many from the front.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from itertools import chain, zip_longest

import numpy as np
from numpy.typing import NDArray

from hf_ext.engine.engine import Engine
from hf_ext.forks import lazy
from hf_ext.refit.choose.likelihood import commonest_characters, likeliest_first
from hf_ext.refit.choose.parts import Parts
from hf_ext.refit.choose.scripts import Writing
from hf_ext.refit.choose.usage import Usage

_ROOM_FOR_CHARACTERS = 0.125  # of the places that the corpus leaves free


class Chooser:
    """For one vocabulary, the ids that must stay in it, and the scripts that it is to serve."""

    def __init__(self, engine: Engine, required: Collection[int], writing: Writing) -> None:
        self._engine, self._parts = engine, Parts(engine)
        self.texts = {
            id_: engine.spelling.text_bytes(token)
            for id_, token in engine.vocabulary.tokens.items()
            if token not in engine.added
        }
        self._in_scripts = {id_ for id_, text in self.texts.items() if writing.is_in_scripts(text)}
        self._wanted = {id_ for id_ in self._in_scripts if not writing.has_foreign_letters(self.texts[id_])}
        self._required = [id_ for id_ in sorted(required) if engine.id_to_token(id_) is not None]
        self._required += _unknown_score_holder(engine)

    def needed(self, usage: Usage) -> int:
        """The smallest size at which every document is tokenized as before."""
        return len(self._for_cuts(usage.in_documents))

    def least(self, usage: Usage) -> int:
        """The smallest size at which no more of the corpus becomes unknown."""
        return min(self.needed(usage), len(self._with_parts([*self._required, *self._alphabet(usage)])))

    def choose(self, usage: Usage, size: int | None) -> list[int]:
        """Old ids, in their old order. Without a size, all that the scripts and the corpus can use."""
        order = self._for_cuts(usage.in_documents)
        if size is not None and len(order) > size:
            first = [*self._required, *self._alphabet(usage)]
            return sorted(list(self._with_parts([*first, *self._by_use(usage.in_documents)]))[:size])
        ascii_ = (id_ for id_, text in self.texts.items() if len(text) == 1 and text.isascii())
        rest = [*self._wanted, *self._characters]
        if size is not None:
            ranked = likeliest_first(self._engine, self.texts, usage.in_documents)
            rest = sorted(ranked, key=lambda id_: (id_ not in self._in_scripts, id_ not in self._wanted))
            rest = self._spare_characters(order, size) + rest
        later = chain(self._alphabet(usage), self._by_use(usage.in_lines), ascii_, rest)
        return sorted(list(self._with_parts(later, order, size))[:size])

    def _for_cuts(self, uses: NDArray[np.int64]) -> dict[int, None]:
        ids = [*self._required, *np.flatnonzero(uses).tolist()]
        return self._with_parts(ids) if self._engine.vocabulary.kind == "BPE" else dict.fromkeys(ids)

    def _with_parts(
        self, ids: Iterable[int], first: Iterable[int] = (), enough: int | None = None
    ) -> dict[int, None]:
        order = dict.fromkeys(first)
        for id_ in ids:
            if enough is not None and len(order) >= enough:
                break
            for part in self._parts.bottom_up(id_, order):
                order[part] = None
        return order

    def _alphabet(self, usage: Usage) -> list[int]:
        """The smallest pieces of the tokens in use. Where bytes can spell any text, none is needed."""
        if self._engine.spelling.byte_tokens or self._engine.vocabulary.kind == "WordLevel":
            return []
        used = self._with_parts(np.flatnonzero(usage.in_documents).tolist())
        return [id_ for id_ in used if not self._parts.of(id_)]

    @lazy
    def _characters(self) -> list[int]:
        """A rare word is only split, but a character without a token is lost, unless bytes can spell it."""
        return [] if self._engine.spelling.byte_tokens else commonest_characters(self._engine, self.texts)

    def _spare_characters(self, held: Collection[int], size: int) -> list[int]:
        """Such as ü and μ, which the corpus may lack: in turns from its own scripts, and from the others."""
        unused = [id_ for id_ in self._characters if id_ not in held]
        own, others = ([id_ for id_ in unused if (id_ in self._wanted) == side] for side in (True, False))
        ids = [id_ for pair in zip_longest(own, others) for id_ in pair if id_ is not None]
        return ids[: int((size - len(held)) * _ROOM_FOR_CHARACTERS)]

    def _by_use(self, uses: NDArray[np.int64]) -> list[int]:
        """Most used first. A part counts as used wherever a token that is built from it is."""
        order = self._with_parts(np.flatnonzero(uses).tolist())
        total = uses.tolist()
        for id_ in reversed(order):
            for part in self._parts.of(id_):
                total[part] += total[id_]
        return sorted(order, key=lambda id_: (-total[id_], id_))


def _unknown_score_holder(engine: Engine) -> list[int]:
    """Unigram scores an unknown character by the lowest score there is.

    That can decide a cut only if some character is part of a token without being one.
    """
    vocabulary = engine.vocabulary
    if vocabulary.kind != "Unigram":
        return []
    characters = set("".join(token for token in vocabulary.ids if token not in engine.added))
    if engine.spelling.byte_fallback or characters <= vocabulary.ids.keys():
        return []
    return [min(vocabulary.tokens, key=lambda id_: vocabulary.model["vocab"][id_][1])]
