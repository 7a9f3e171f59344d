"""The "model" of a tokenizer.json, checked: its tokens, their ids, and its merges."""

from itertools import count
from operator import add, eq
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hf_ext.forks import lazy
from hf_ext.spec.limits import LARGEST_ID, check_token_count, check_token_length

_KINDS = ("BPE", "WordPiece", "WordLevel", "Unigram")


class Vocabulary:
    """Added tokens are not part of it, so engines that differ only in those share one.

    With `exact_scores`, a Unigram model's scores are those of a live tokenizer, and not digits from a file,
    which the library rounds in a way of its own.
    """

    def __init__(self, model: object, exact_scores: bool = False) -> None:
        if not isinstance(model, dict) or "vocab" not in model:
            raise ValueError('there is no "model" with a "vocab"')
        self.kind: str = model["type"] if "type" in model else _guess_kind(model)
        if self.kind not in _KINDS:
            raise ValueError(f"model.type is {self.kind!r}, not one of {', '.join(_KINDS)}")
        self.model: dict[str, Any] = {"type": self.kind} | model
        self.exact_scores = exact_scores and self.kind == "Unigram"
        vocab = model["vocab"]
        check_token_count(len(vocab) if isinstance(vocab, dict | list) else 0, "model.vocab")
        self.tokens: dict[int, str] = (
            _scored_tokens(vocab) if self.kind == "Unigram" else _tokens_by_id(vocab)
        )
        self.ids: dict[str, int] = (
            {token: id_ for id_, token in self.tokens.items()} if self.kind == "Unigram" else vocab
        )
        check_token_length(max(self.ids, key=len, default=""), "model.vocab")
        self.has_gaps = max(self.tokens, default=-1) >= len(self.tokens)
        self.merge_ids = self._number_merges() if self.kind == "BPE" else b""
        self.derived: dict[object, Any] = {}  # what engines make of it, and share

    @property
    def unknown_id(self) -> int | None:
        """The id that the model gives to what it cannot spell."""
        return self.model.get("unk_id", self.ids.get(self.model.get("unk_token", "")))

    def merges(self) -> list[tuple[str, str]]:
        """By rank, whichever way the file writes them."""
        ids = memoryview(self.merge_ids).cast("I")
        return [
            (self.tokens[left], self.tokens[right]) for left, right in zip(ids[::3], ids[1::3], strict=True)
        ]

    @lazy
    def in_order(self) -> list[str]:
        """The tokens by id, for a vocabulary without gaps."""
        return list(map(self.tokens.__getitem__, range(len(self.tokens))))

    def _number_merges(self) -> bytes:
        """The left, right and merged id of each merge."""
        merges = self.model.get("merges")
        if not isinstance(merges, list):
            raise ValueError('model.merges must be a list of pairs, or of "left right" strings')
        prefix = len(str(self.model.get("continuing_subword_prefix") or ""))
        try:
            lefts, rights = _sides(merges)
            merged = list(map(add, lefts, [right[prefix:] for right in rights] if prefix else rights))
            return np.stack([self._ids_of(side) for side in (lefts, rights, merged)], axis=1).tobytes()
        except (KeyError, TypeError, ValueError):
            raise ValueError(_merge_fault(merges, self.ids, prefix)) from None

    def _ids_of(self, tokens: list[str]) -> NDArray[np.uint32]:
        """Merges mostly make the tokens in order of id, which is quicker to confirm than to look up."""
        first = self.ids[tokens[0]] if tokens else 0
        if all(map(eq, tokens, map(self.tokens.get, count(first)))):
            return np.arange(first, first + len(tokens), dtype=np.uint32)
        return np.fromiter(map(self.ids.__getitem__, tokens), np.uint32, len(tokens))


def _guess_kind(model: dict[str, Any]) -> str:
    """Files from before 2021 have no "type"."""
    if "merges" in model:
        return "BPE"
    if isinstance(model["vocab"], list):
        return "Unigram"
    return "WordPiece" if "max_input_chars_per_word" in model else "WordLevel"


def _scored_tokens(vocab: object) -> dict[int, str]:
    if not isinstance(vocab, list):
        raise ValueError("model.vocab of a Unigram model must be a list of [token, score]")
    for id_, entry in enumerate(vocab):
        if not (isinstance(entry, list) and len(entry) == 2 and isinstance(entry[0], str)):
            raise ValueError(f"model.vocab entry {id_} is {entry!r}, not [token, score]")
    return {id_: entry[0] for id_, entry in enumerate(vocab)}


def _tokens_by_id(vocab: object) -> dict[int, str]:
    if not isinstance(vocab, dict):
        raise ValueError(f"model.vocab must map tokens to ids, but is a {type(vocab).__name__}")
    if set(map(type, vocab.values())) == {int} and all(map(eq, vocab.values(), count())):
        return dict(enumerate(vocab))
    tokens: dict[int, str] = {}
    for token, id_ in vocab.items():
        if type(id_) is not int or not 0 <= id_ <= LARGEST_ID:
            raise ValueError(f"model.vocab gives {token!r} the id {id_!r}; ids run from 0 to {LARGEST_ID:,}")
        if id_ in tokens:
            raise ValueError(f"model.vocab gives the id {id_} to both {tokens[id_]!r} and {token!r}")
        tokens[id_] = token
    return tokens


def _sides(merges: list[Any]) -> tuple[list[str], list[str]]:
    if merges and isinstance(merges[0], str):
        # One split of the whole text makes no list for each merge, which the collector would visit.
        parts = " \0 ".join(merges).split(" ")
        if len(parts) != 3 * len(merges) - 1 or parts[2::3].count("\0") != len(merges) - 1:
            raise ValueError
        return parts[::3], parts[1::3]
    if set(map(type, merges)) - {list}:
        raise TypeError
    return [left for left, _ in merges], [right for _, right in merges]


def _merge_fault(merges: list[Any], ids: dict[str, int], prefix: int) -> str:
    for rank, merge in enumerate(merges):
        pair = merge.split(" ") if isinstance(merge, str) else merge
        if not (isinstance(pair, list) and len(pair) == 2 and all(isinstance(side, str) for side in pair)):
            return f"merge {rank} is {merge!r}, not two tokens"
        left, right = pair
        for token in (left, right, left + right[prefix:]):
            if token not in ids:
                return f"merge {rank} joins {left!r} and {right!r}, but {token!r} is not in the vocabulary"
    return "model.merges mixes pairs with strings"
