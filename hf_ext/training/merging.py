"""More merges for a BPE tokenizer. Training from scratch is the case where there were none before."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import accumulate, islice
from typing import TypeAlias

import numpy as np

from hf_ext.core.base.packed import uint32s, uint64s
from hf_ext.core.models.bpe.alphabet import ALPHABET, to_printable, token_bytes
from hf_ext.core.text.patterns import Pattern
from hf_ext.core.text.pretokenizer import Pretokenizer
from hf_ext.core.train.counting import WordCounts, count_words
from hf_ext.core.train.trainer import Merge, learn_merges
from hf_ext.engine import lost_text
from hf_ext.engine.engine import Engine
from hf_ext.engine.plan import Unsupported, check_model
from hf_ext.spec.stages import WORD_END

# Documents, or how often each word occurs.
Corpus: TypeAlias = Iterable[str] | Mapping[str, int]
Allow: TypeAlias = Callable[[bytes, bytes], bool]

# Ties break as if the mark were written out. No UTF-8 text holds the last byte, so none spells the mark.
_WORD_END_SPELLING = b"</w>\xff"


class ByteLevel:
    """Symbols are bytes."""

    def __init__(self, engine: Engine, corpus: Corpus) -> None:
        try:
            check_model(engine.vocabulary)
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

    def merges(self, engine: Engine, allow: Allow | None) -> Iterator[tuple[str, str]]:
        learned = learn_merges(engine.vocabulary.token_bytes, *self._cut(engine), self._counts.counts, allow)
        return ((to_printable(left), to_printable(right)) for left, right, _ in learned)

    def _cut(self, engine: Engine) -> tuple[bytes, bytes]:
        """The ids of all words under the merges so far, and the bounds between words."""
        words = self._counts.words
        if engine.vocabulary.merge_ids:
            return engine.vocabulary.encoder.merge_words(words)
        ids = np.array([engine.vocabulary.ids[char] for char in ALPHABET], np.uint32)
        return ids[np.frombuffer(words.data, np.uint8)].tobytes(), words.bounds


class EndOfWord:
    """Symbols are characters and </w>."""

    def __init__(self, engine: Engine, corpus: Corpus) -> None:
        splitter = Pretokenizer(Pattern.WHITESPACE, added_tokens=list(engine.added.values()))
        pieces: Iterable[tuple[str, int]]
        if isinstance(corpus, Mapping):
            pieces = ((piece, count) for text, count in corpus.items() for piece in splitter.split(text))
        else:
            pieces = (
                (word.decode(), count) for word, count in count_words(corpus, splitter).as_dict().items()
            )
        self._counts: Counter[str] = Counter()
        for piece, count in pieces:
            if WORD_END in piece:
                lost_text.warn_of_word_end_mark()
            for word in piece.split(WORD_END):
                # Python counts U+001C to U+001F as whitespace, and the file's regex does not.
                if word and word not in engine.added and (not word.isspace() or "\x1c" <= word[0] <= "\x1f"):
                    self._counts[word + WORD_END] += count
        self.is_empty = not self._counts
        self.alphabet = "".join(sorted(set("".join(self._counts)) - {WORD_END})) + WORD_END

    def merges(self, engine: Engine, allow: Allow | None) -> Iterator[tuple[str, str]]:
        def allowed(left: bytes, right: bytes) -> bool:
            """A token that ends in the text </w> would be shown just like one that ends a word."""
            return not (left + right).endswith(b"</w>") and (allow is None or allow(left, right))

        tokens = engine.vocabulary.tokens
        spellings = [
            tokens[i].encode().replace(WORD_END.encode(), _WORD_END_SPELLING) for i in range(len(tokens))
        ]
        learned = learn_merges(spellings, *self._cut(engine), uint64s(self._counts.values()), allowed)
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


def _as_tokens(merge: Merge) -> tuple[str, str]:
    left, right = (side.replace(_WORD_END_SPELLING, WORD_END.encode()).decode() for side in merge[:2])
    return left, right


def count_corpus(engine: Engine, corpus: Corpus) -> ByteLevel | EndOfWord:
    """The words of the corpus, as the engine cuts them."""
    if engine.vocabulary.kind != "BPE":
        raise ValueError(f"only BPE can learn more merges, and this tokenizer is {engine.vocabulary.kind}")
    if not engine.spelling.byte_level and not engine.spelling.marks_word_ends:
        raise ValueError("more merges can be learned only for byte-level BPE, or BPE with </w> as a symbol")
    words = ByteLevel(engine, corpus) if engine.spelling.byte_level else EndOfWord(engine, corpus)
    if words.is_empty:
        raise ValueError("the corpus is empty")
    return words


def missing_symbols(engine: Engine, words: ByteLevel | EndOfWord) -> list[str]:
    return [symbol for symbol in words.alphabet if engine.token_to_id(symbol) is None]


def add_merges(
    engine: Engine,
    words: ByteLevel | EndOfWord,
    new_tokens: int,
    allow: Allow | None = None,
    on_token: Callable[[int, int], None] | None = None,
) -> Engine:
    """Up to `new_tokens` more tokens: first the symbols that the vocabulary lacks, then merges."""
    symbols = missing_symbols(engine, words)[:new_tokens]
    engine = _grown(engine, symbols, [])
    merges: list[tuple[str, str]] = []
    if new_tokens > len(symbols):
        for merge in islice(words.merges(engine, allow), new_tokens - len(symbols)):
            merges.append(merge)
            if on_token and len(merges) % 64 == 0:
                on_token(len(symbols) + len(merges), new_tokens)
    return _grown(engine, [left + right for left, right in merges], merges)


def _grown(engine: Engine, tokens: list[str], merges: list[tuple[str, str]]) -> Engine:
    """Added tokens move into the vocabulary. Outside it, the library would renumber them."""
    vocab = engine.vocabulary.ids | {content: token["id"] for content, token in engine.added.items()}
    if len(vocab) == len(engine.vocabulary.ids) and not tokens:
        return engine
    vocab |= {token: id_ for id_, token in enumerate(tokens, len(vocab))}
    all_merges = [list(pair) for pair in engine.vocabulary.merges() + merges]
    return Engine(engine.spec | {"model": engine.spec["model"] | {"vocab": vocab, "merges": all_merges}})
