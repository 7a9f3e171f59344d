"""More merges for a BPE tokenizer. Training from scratch is the case where there were none before."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import accumulate, islice, pairwise
from typing import TypeAlias

import numpy as np

from hf_ext.core.base.packed import uint32s, uint64s
from hf_ext.core.models.bpe.alphabet import ALPHABET, to_printable, token_bytes
from hf_ext.core.text.patterns import Pattern
from hf_ext.core.text.pretokenizer import Pretokenizer
from hf_ext.core.train.counting import WordCounts, count_words
from hf_ext.core.train.trainer import Merge, learn_merges
from hf_ext.engine.engine import Engine
from hf_ext.engine.native import Unsupported
from hf_ext.engine.native.models import model_of
from hf_ext.spec.spelling import SPACE_MARK
from hf_ext.spec.stages import WORD_END

# Documents, or how often each word occurs.
Corpus: TypeAlias = Iterable[str] | Mapping[str, int]
Allow: TypeAlias = Callable[[bytes, bytes], bool]
OnToken: TypeAlias = Callable[[int, int], None]  # gets the tokens learned so far, and their total
# What a new token is made of: the two sides of a merge, or one character.
Addition: TypeAlias = tuple[str, ...]

# A pair that occurs once teaches nothing, and merging such pairs puts a corpus's secrets into the vocabulary.
MIN_FREQUENCY = 2
# Ties break as if the mark were written out. No UTF-8 text holds the last byte, so none spells the mark.
_WORD_END_SPELLING = b"</w>\xff"


class ByteLevel:
    """Symbols are bytes."""

    def __init__(self, engine: Engine, corpus: Corpus) -> None:
        try:
            model_of(engine.vocabulary, "bytes")
        except Unsupported as reason:
            raise ValueError(f"cannot learn more merges for this tokenizer: {reason}") from None
        if isinstance(corpus, Mapping):
            self._counts = WordCounts.of({word.encode(): count for word, count in corpus.items() if word})
        elif splitter := engine.byte_level_splitter:
            self._counts = count_words(corpus, splitter)
        else:
            self._counts = WordCounts.of(
                Counter(token_bytes(w) for text in corpus for w in engine.words(text))
            )
        self.is_empty = not self._counts.counts
        self.alphabet = ALPHABET

    def additions(self, engine: Engine, allow: Allow | None, least: int) -> Iterator[Addition]:
        spellings = model_of(engine.vocabulary, "bytes").tokens.unpack()
        learned = learn_merges(spellings, *self._cut(engine), self._counts.counts, allow, least)
        return ((to_printable(left), to_printable(right)) for left, right, _ in learned)

    def _cut(self, engine: Engine) -> tuple[bytes, bytes]:
        """The ids of all words under the merges so far, and the bounds between words."""
        words = self._counts.words
        if engine.vocabulary.merge_ids:
            return model_of(engine.vocabulary, "bytes").encoder.encode_words(words)
        ids = np.array([engine.vocabulary.ids[char] for char in ALPHABET], np.uint32)
        return ids[np.frombuffer(words.data, np.uint8)].tobytes(), words.bounds


class EndOfWord:
    """Symbols are characters and </w>."""

    def __init__(self, engine: Engine, corpus: Corpus) -> None:
        splitter = Pretokenizer(Pattern.WHITESPACE, added_tokens=list(engine.added.values()))
        pieces: Iterable[tuple[str, int]]
        if isinstance(corpus, Mapping):
            pieces = (
                (piece, count) for text, count in corpus.items() for piece in splitter.split(text) or ()
            )
        else:
            pieces = (
                (word.decode(), count) for word, count in count_words(corpus, splitter).as_dict().items()
            )
        self._counts: Counter[str] = Counter()
        for piece, count in pieces:
            for word in piece.split(WORD_END):
                if word and word not in engine.added:
                    self._counts[word + WORD_END] += count
        self.is_empty = not self._counts
        self.alphabet = "".join(sorted(set("".join(self._counts)) - {WORD_END})) + WORD_END

    def additions(self, engine: Engine, allow: Allow | None, least: int) -> Iterator[Addition]:
        def allowed(left: bytes, right: bytes) -> bool:
            """A token that ends in the text </w> would be shown just like one that ends a word."""
            return not (left + right).endswith(b"</w>") and (allow is None or allow(left, right))

        tokens = engine.vocabulary.tokens
        spellings = [
            tokens[i].encode().replace(WORD_END.encode(), _WORD_END_SPELLING) for i in range(len(tokens))
        ]
        learned = learn_merges(spellings, *self._cut(engine), uint64s(self._counts.values()), allowed, least)
        return map(_as_tokens, learned)

    def _cut(self, engine: Engine) -> tuple[bytes, bytes]:
        """The ids of all words under the merges so far, and the bounds between words."""
        if engine.vocabulary.merge_ids:
            rows = [[token.id for token in engine.backend.model.tokenize(word)] for word in self._counts]
            return uint32s(id_ for row in rows for id_ in row), uint64s(accumulate(map(len, rows), initial=0))
        ids = np.zeros(0x110000, np.uint32)
        ids[[ord(char) for char in self.alphabet]] = [engine.vocabulary.ids[char] for char in self.alphabet]
        codes = np.frombuffer("".join(self._counts).encode("utf-32-le"), np.uint32)
        return ids[codes].tobytes(), uint64s(accumulate(map(len, self._counts), initial=0))


class ByteFallback:
    """Symbols are characters. One that has no token competes with the merges, by the tokens that it saves.

    The file cuts no words, so pairs are counted inside runs of letters, of signs and of spaces. That keeps
    digits single and `word,` two tokens, as in SentencePiece's vocabularies.
    """

    alphabet = ""

    def __init__(self, engine: Engine, corpus: Corpus) -> None:
        if (
            not engine.native
            or engine.native.text.alphabet != "marked characters"
            or engine.native.text.may_refuse
        ):
            reason = "its normalizer or its marking of spaces is unusual" if engine.native else engine.reason
            raise ValueError(f"cannot learn more merges for this tokenizer: {reason}")
        splitter = engine.native.cutting_by(Pattern.LETTER_RUNS)
        if isinstance(corpus, Mapping):
            counts: Counter[bytes] = Counter()
            for text, count in corpus.items():
                for word in set(words := splitter.split(text) or []) - engine.added.keys():
                    counts[word.encode()] += count * words.count(word)
            self._counts = WordCounts.of(counts)
        else:
            self._counts = count_words(corpus, splitter)
        self.is_empty = not self._counts.counts

    def additions(self, engine: Engine, allow: Allow | None, least: int) -> Iterator[Addition]:
        characters = [
            (saving, (char,))
            for saving, char in self._missing_characters(engine)
            if allow is None or all(allow(bytes([a]), bytes([b])) for a, b in pairwise(char.encode()))
        ]
        model = model_of(
            _grown(engine, [addition for _, addition in characters]).vocabulary, "marked characters"
        )
        byte_tokens = {token.encode() for token in engine.spelling.byte_tokens}

        def allowed(left: bytes, right: bytes) -> bool:
            return (
                left not in byte_tokens and right not in byte_tokens and (allow is None or allow(left, right))
            )

        cut = model.encoder.encode_words(self._counts.words)
        merges = (
            (-count, tuple(side.decode().replace(" ", SPACE_MARK) for side in (left, right)))
            for left, right, count in learn_merges(
                model.tokens.unpack(), *cut, self._counts.counts, allowed, least
            )
        )
        # A character saves at least as much as any merge that holds it, so it comes before them all.
        return (addition for _, addition in heapq.merge(characters, merges, key=lambda item: item[0]))

    def _missing_characters(self, engine: Engine) -> list[tuple[int, str]]:
        """Each with the tokens that it saves, negated, and the best first."""
        data, bounds = (
            np.frombuffer(part, kind)
            for part, kind in zip(self._counts.words, (np.uint8, np.int64), strict=True)
        )
        counts = np.repeat(np.frombuffer(self._counts.counts, np.uint64), np.diff(bounds))[
            data & 0xC0 != 0x80
        ]
        totals = np.zeros(0x110000, np.uint64)
        np.add.at(totals, np.frombuffer(data.tobytes().decode().encode("utf-32-le"), np.uint32), counts)
        # A trained vocabulary keeps its ASCII as it is: Mistral's <0x0A> serves well for a newline.
        if engine.vocabulary.merge_ids:
            totals[:0x80] = 0
        missing = [
            char
            for char in map(chr, np.flatnonzero(totals))
            if char != " " and engine.token_to_id(char) is None
        ]
        return sorted((-int(totals[ord(char)]) * max(len(char.encode()) - 1, 1), char) for char in missing)


Words: TypeAlias = ByteLevel | EndOfWord | ByteFallback


def _as_tokens(merge: Merge) -> tuple[str, str]:
    left, right = (side.replace(_WORD_END_SPELLING, WORD_END.encode()).decode() for side in merge[:2])
    return left, right


def count_corpus(engine: Engine, corpus: Corpus) -> Words:
    """The words of the corpus, as the engine cuts them."""
    if engine.vocabulary.kind != "BPE":
        raise ValueError(f"only BPE can learn more merges, and this tokenizer is {engine.vocabulary.kind}")
    spelling = engine.spelling
    if not (spelling.byte_level or spelling.marks_word_ends or spelling.byte_fallback):
        raise ValueError(
            "more merges can be learned only for byte-level BPE, byte fallback, or </w> as a symbol"
        )
    kind = ByteLevel if spelling.byte_level else EndOfWord if spelling.marks_word_ends else ByteFallback
    words = kind(engine, corpus)
    if words.is_empty:
        raise ValueError("the corpus is empty")
    return words


def check_min_frequency(value: object) -> None:
    if type(value) is not int or value < 1:
        raise ValueError(f"min_frequency must be a whole number, 1 or more, not {value!r}")


def missing_symbols(engine: Engine, words: Words) -> list[str]:
    return [symbol for symbol in words.alphabet if engine.token_to_id(symbol) is None]


def add_merges(
    engine: Engine,
    words: Words,
    new_tokens: int,
    allow: Allow | None = None,
    on_token: OnToken | None = None,
    min_frequency: int = MIN_FREQUENCY,
) -> Engine:
    """Up to `new_tokens` more tokens: first the symbols that it has to have, then the best others."""
    symbols = missing_symbols(engine, words)[:new_tokens]
    engine = _grown(engine, [(symbol,) for symbol in symbols])
    additions: list[Addition] = []
    if new_tokens > len(symbols):
        for addition in islice(words.additions(engine, allow, min_frequency), new_tokens - len(symbols)):
            additions.append(addition)
            if on_token and len(additions) % 64 == 0:
                on_token(len(symbols) + len(additions), new_tokens)
    return _grown(engine, additions)


def _grown(engine: Engine, additions: list[Addition]) -> Engine:
    """Added tokens move into the vocabulary. Outside it, the library would renumber them."""
    vocab = engine.vocabulary.ids | {content: token["id"] for content, token in engine.added.items()}
    if len(vocab) == len(engine.vocabulary.ids) and not additions:
        return engine
    vocab |= {"".join(parts): id_ for id_, parts in enumerate(additions, len(vocab))}
    merges = [list(parts) for parts in (*engine.vocabulary.merges(), *additions) if len(parts) == 2]
    return Engine(engine.spec | {"model": engine.spec["model"] | {"vocab": vocab, "merges": merges}})
