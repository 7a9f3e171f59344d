"""A file's model as one of the core's."""

from math import isfinite
from typing import Any

import numpy as np

from hf_ext.core.base.packed import Packed, pack_texts
from hf_ext.core.encode.encoder import Encoder
from hf_ext.core.models import kinds
from hf_ext.core.models.bpe.alphabet import ALPHABET, from_printable, pack_tokens
from hf_ext.engine.native import Unsupported
from hf_ext.engine.native.text import Alphabet
from hf_ext.forks import lazy
from hf_ext.spec.spelling import BYTE_TOKENS, SPACE_MARK
from hf_ext.spec.vocabulary import Vocabulary

_EVERY_BYTE = bytes(range(256))
_NEVER_IN_UTF8 = {0xC0, 0xC1, *range(0xF5, 0x100)}


class Model:
    """Checks on being made, and builds its tables on first use."""

    def __init__(self, vocabulary: Vocabulary, alphabet: Alphabet) -> None:
        self._ids, self._settings, self._alphabet = vocabulary.ids, vocabulary.model, alphabet
        if vocabulary.has_gaps:
            raise Unsupported("its ids have gaps")
        if len(vocabulary.tokens) > kinds.MOST_TOKENS or len(vocabulary.merge_ids) > 12 * kinds.MOST_MERGES:
            raise Unsupported(f"it has over {kinds.MOST_TOKENS:,} tokens or {kinds.MOST_MERGES:,} merges")
        if alphabet == "marked characters" and SPACE_MARK not in self._ids:
            raise Unsupported(f"its model has no token for {SPACE_MARK}")
        self._in_order, self._merge_ids = vocabulary.in_order, vocabulary.merge_ids
        self._exact_scores = vocabulary.exact_scores
        self._check()

    @lazy
    def tokens(self) -> Packed:
        """By id, the bytes that each token matches in the core's words."""
        if self._alphabet == "bytes":
            return pack_tokens(self._in_order)
        tokens = self._in_order
        if self._alphabet == "characters":
            return pack_texts(tokens)
        # A token with a real space never matches. It gets the mark instead, which the core's words lack.
        if " " in "".join(tokens):
            return pack_texts([token.translate({32: SPACE_MARK, ord(SPACE_MARK): " "}) for token in tokens])
        return pack_texts(tokens, [(SPACE_MARK, " ")])

    @lazy
    def encoder(self) -> Encoder:
        return Encoder(self._build(), len(self._in_order))

    @lazy
    def glue(self) -> bytes:
        """Without a pre-tokenizer: the bytes after which splitting at a space could change the ids."""
        return _EVERY_BYTE

    def _check(self) -> None:
        raise NotImplementedError

    def _build(self) -> Any:
        raise NotImplementedError

    def _byte_ids(self) -> list[int | None]:
        return [
            self._ids.get(token) if self._settings.get("byte_fallback") else None for token in BYTE_TOKENS
        ]


class _Bpe(Model):
    def _check(self) -> None:
        for setting in ("dropout", "continuing_subword_prefix", "end_of_word_suffix"):
            if self._settings.get(setting):
                raise Unsupported(f"its model sets {setting}")


class _ByteBpe(_Bpe):
    def _check(self) -> None:
        super()._check()
        has_fallback = self._settings.get("unk_token") is not None or self._settings.get("byte_fallback")
        if has_fallback and not all(char in self._ids for char in ALPHABET):
            raise Unsupported("its model has an unknown token in place of some bytes")

    def _build(self) -> Any:
        whole_words = []
        if self._settings.get("ignore_merges"):
            whole_words = [id_ for token, id_ in self._ids.items() if from_printable(token)]
        return kinds.bpe(self.tokens, map(self._ids.get, ALPHABET), self._merge_ids, whole_words)


class _FallbackBpe(_Bpe):
    def _check(self) -> None:
        super()._check()
        if self._settings.get("ignore_merges"):
            raise Unsupported("its model is BPE over characters, and sets ignore_merges")
        spelled = {byte for byte, id_ in enumerate(self._byte_ids()) if id_ is not None}
        spelled |= {byte for byte in range(0x80) if chr(byte) in self._ids}
        if len(spelled | _NEVER_IN_UTF8 | ({32} if self._alphabet == "marked characters" else set())) < 256:
            raise Unsupported("its model is BPE over characters, with no fallback for some bytes")
        if np.isin(
            np.frombuffer(self._merge_ids, np.uint32), [i for i in self._byte_ids() if i is not None]
        ).any():
            raise Unsupported("its model merges the tokens of single bytes")

    def _build(self) -> Any:
        return kinds.bpe(self.tokens, self._byte_ids(), self._merge_ids, over_characters=True)

    @lazy
    def glue(self) -> bytes:
        data, bounds = np.frombuffer(self.tokens.data, np.uint8), np.frombuffer(self.tokens.bounds, np.int64)
        lefts, rights, _ = np.frombuffer(self._merge_ids, np.uint32).reshape(-1, 3).T
        joins_a_space = data.take(bounds[rights], mode="clip") == ord(" ")
        return bytes(set(data[bounds[lefts[joins_a_space] + 1] - 1].tolist()))


class _WordPiece(Model):
    def _check(self) -> None:
        match self._settings:
            case {
                "unk_token": str(unknown),
                "continuing_subword_prefix": str(prefix),
                "max_input_chars_per_word": most,
            }:
                is_plain = prefix.isascii() and prefix.isprintable() and " " not in prefix
                if unknown in self._ids and is_plain and type(most) is int and 0 <= most < 2**31:
                    return
        raise Unsupported("its model has no unknown token, or unusual settings")

    def _build(self) -> Any:
        prefix, most = self._settings["continuing_subword_prefix"], self._settings["max_input_chars_per_word"]
        return kinds.wordpiece(self.tokens, prefix, self._ids[self._settings["unk_token"]], most)


class _Unigram(Model):
    def _check(self) -> None:
        unknown, scores = self._settings.get("unk_id"), [score for _, score in self._settings["vocab"]]
        if type(unknown) is not int or not 0 <= unknown < len(scores):
            raise Unsupported("its model has no unknown token")
        if self._alphabet == "marked characters" and {" ", SPACE_MARK} & set(self._in_order[unknown]):
            raise Unsupported("its model's unknown token holds a space")
        if type(self._settings.get("byte_fallback", False)) is not bool or set(map(type, scores)) - {
            int,
            float,
        }:
            raise Unsupported("its model has unusual settings")
        if not (max(map(abs, scores)) < 1e15 and isfinite(sum(scores))):
            raise Unsupported("its model has scores of an unusual size")

    def _build(self) -> Any:
        scores = [
            score if self._exact_scores else _as_library_reads(score) for _, score in self._settings["vocab"]
        ]
        return kinds.unigram(self.tokens, scores, self._settings["unk_id"], self._byte_ids())


def _as_library_reads(score: float) -> float:
    """Its JSON reader rounds a number's digits first, and then divides. That last bit can decide a tie."""
    digits, _, exponent = repr(score).partition("e")
    whole, _, fraction = digits.partition(".")
    value, places = float(whole + fraction), len(fraction) - int(exponent or 0)
    return value / float(10**places) if places <= 308 else value / 1e308 / float(10 ** (places - 308))


def model_of(vocabulary: Vocabulary, alphabet: Alphabet) -> Model:
    """One for all the engines of a vocabulary, so that adding a token keeps the tables and caches."""
    if alphabet not in vocabulary.derived:
        over_characters: dict[str, type[Model]] = {
            "BPE": _FallbackBpe,
            "WordPiece": _WordPiece,
            "Unigram": _Unigram,
        }
        kind = ({"BPE": _ByteBpe} if alphabet == "bytes" else over_characters).get(vocabulary.kind)
        if kind is None:
            raise Unsupported(f"its model is {vocabulary.kind} over {alphabet}")
        vocabulary.derived.setdefault(alphabet, kind(vocabulary, alphabet))
    return vocabulary.derived[alphabet]
