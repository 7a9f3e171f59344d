"""Training each kind of tokenizer from scratch."""

import json
import re
import string
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any

from tokenizers import trainers

from hf_ext.adapters.tokenizers import as_value_error, build
from hf_ext.core.text.patterns import Pattern
from hf_ext.engine.engine import Engine
from hf_ext.spec import recipes
from hf_ext.spec.added import added_token
from hf_ext.spec.limits import LARGEST_ID
from hf_ext.spec.spelling import BYTE_TOKENS, SPACE_MARK
from hf_ext.spec.stages import Spec
from hf_ext.spec.wrapping import with_wrapping
from hf_ext.training import merging
from hf_ext.training.merging import Corpus

PATTERNS = {
    "gpt2": Pattern.GPT2,
    "smollm2": Pattern.GPT2_DIGITS,
    "qwen": Pattern.QWEN,
    "llama3": Pattern.LLAMA3,
    "gpt-oss": Pattern.GPT_OSS,
}
UNK = "<unk>"


@dataclass(frozen=True)
class Request:
    """What the kinds have in common."""

    vocab_size: int | None = None
    pad_token: str = "<pad>"
    bos_token: str = "<bos>"
    eos_token: str = "<eos>"
    unk_token: str | None = None
    extra_tokens: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()  # reserved like the others, but kept by `skip_special_tokens`
    on_token: Callable[[int, int], None] | None = None
    min_frequency: int | None = None  # None for the kind's own default

    def __post_init__(self) -> None:
        size = self.vocab_size
        if size is not None and (not isinstance(size, int) or not 0 < size <= LARGEST_ID):
            raise ValueError(f"vocab_size must be a whole number from 1 to {LARGEST_ID:,}, not {size!r}")
        if self.min_frequency is not None:
            merging.check_min_frequency(self.min_frequency)
        for token in self.special:
            if not isinstance(token, str) or len(token) < 2:
                raise ValueError(f"a special token is a str of two characters or more, not {token!r}")

    @property
    def special(self) -> list[str]:
        """In the order of their ids."""
        unknown = [] if self.unk_token is None else [self.unk_token]
        return list(
            dict.fromkeys(
                [self.pad_token, self.bos_token, self.eos_token, *unknown, *self.extra_tokens, *self.tags]
            )
        )

    @property
    def least_pair_count(self) -> int:
        return self.min_frequency or merging.MIN_FREQUENCY

    def size(self) -> int:
        if self.vocab_size is None:
            raise ValueError("this kind of tokenizer needs a vocab_size")
        return self.vocab_size

    def check_room(self, alphabet: int) -> None:
        if self.vocab_size is not None and self.vocab_size < len(self.special) + alphabet:
            raise ValueError(
                f"vocab_size is {self.vocab_size}, but the alphabet ({alphabet}) and the special tokens "
                f"({len(self.special)}) alone need {len(self.special) + alphabet}"
            )


def printable_characters(request: Request) -> Engine:
    return _characters(string.printable, request)


def train_characters(corpus: Corpus, request: Request) -> Engine:
    """With an unknown token, a small `vocab_size` keeps the commonest characters."""
    counts: Counter[str] = Counter()
    for text in _texts(corpus, request):
        counts.update(text)
    request.check_room(len(counts) if request.unk_token is None else 1)
    room = None if request.vocab_size is None else request.vocab_size - len(request.special)
    commonest = sorted(counts, key=lambda char: (-counts[char], char))[:room]
    return _filled(_characters(sorted(commonest), request), request)


def train_words(corpus: Corpus, request: Request, ngram: int | None = None) -> Engine:
    if ngram is not None and (not isinstance(ngram, int) or ngram < 1):
        raise ValueError(f"ngram is a number of characters, 1 or more, not {ngram!r}")
    request.check_room(1)
    recipe = recipes.words({}, request.unk_token or UNK, ngram)
    size = request.vocab_size or LARGEST_ID
    return _train_in_library(
        recipe,
        trainers.WordLevelTrainer,
        corpus,
        request,
        vocab_size=size,
        min_frequency=request.min_frequency or 1,
    )


def train_char_bpe(corpus: Corpus, request: Request) -> Engine:
    return _train_bpe(
        recipes.char_bpe(recipes.number(request.special), request.unk_token or UNK), corpus, request
    )


def train_byte_bpe(corpus: Corpus, request: Request, pattern: str = "gpt2") -> Engine:
    if pattern not in PATTERNS:
        raise ValueError(f"pattern is {pattern!r}, not one of {', '.join(PATTERNS)}")
    request.check_room(256)
    return _train_bpe(
        recipes.byte_bpe(PATTERNS[pattern], recipes.number(request.special), []), corpus, request
    )


def train_fallback_bpe(corpus: Corpus, request: Request) -> Engine:
    alphabet = [*BYTE_TOKENS, SPACE_MARK]
    request.check_room(len(alphabet))
    return _train_bpe(
        recipes.fallback_bpe(recipes.number([*request.special, *alphabet]), []), corpus, request
    )


def train_wordpiece(corpus: Corpus, request: Request) -> Engine:
    recipe = recipes.wordpiece(request.unk_token or UNK)
    return _train_in_library(
        recipe,
        trainers.WordPieceTrainer,
        corpus,
        request,
        vocab_size=request.size(),
        min_frequency=request.least_pair_count,
    )


def train_unigram(corpus: Corpus, request: Request) -> Engine:
    options = {"vocab_size": request.size(), "unk_token": request.unk_token}
    return _train_in_library(recipes.unigram(), trainers.UnigramTrainer, corpus, request, **options)


def _characters(alphabet: Iterable[str], request: Request) -> Engine:
    """The unknown token comes last, so that asking for it moves no character."""
    first = [token for token in request.special if token != request.unk_token]
    vocab = recipes.number([*first, *alphabet, *request.special])
    return _with_special_tokens(recipes.characters(vocab, request.unk_token or UNK), request)


def _train_bpe(recipe: Spec, corpus: Corpus, request: Request) -> Engine:
    size = request.size()
    engine = _with_special_tokens(recipe, request)
    words = merging.count_corpus(engine, corpus)
    request.check_room(len(merging.missing_symbols(engine, words)))
    room = size - len(engine)
    engine = merging.add_merges(engine, words, room, None, request.on_token, request.least_pair_count)
    return _filled(engine, request)


def _train_in_library(recipe: Spec, trainer: Any, corpus: Corpus, request: Request, **options: Any) -> Engine:
    tokenizer = build(recipe)
    texts = _texts(corpus, request)
    with as_value_error(f"cannot train a vocabulary of {options['vocab_size']} tokens: "):
        tokenizer.train_from_iterator(
            texts, trainer(special_tokens=request.special, show_progress=False, **options)
        )
    engine = _with_special_tokens(recipe | {"model": json.loads(tokenizer.to_str())["model"]}, request)
    if len(engine) == len(request.special):
        raise ValueError("the corpus is empty")
    # These trainers keep the whole alphabet, even past the size asked for.
    request.check_room(len(engine) - len(request.special))
    return _filled(engine, request)


def _texts(corpus: Corpus, request: Request) -> Iterator[str]:
    """The corpus with the special tokens cut out."""
    if isinstance(corpus, Mapping):
        corpus = chain.from_iterable(repeat(word, count) for word, count in corpus.items())
    special = re.compile("|".join(map(re.escape, sorted(request.special, key=len, reverse=True))))
    texts = (text for document in corpus for text in special.split(document) if text)
    first = next(texts, None)
    if first is None:
        raise ValueError("the corpus is empty")
    return chain([first], texts)


def _with_special_tokens(recipe: Spec, request: Request) -> Engine:
    engine = Engine(recipe).with_tokens(
        [added_token(t, special=t not in request.tags) for t in request.special], refuse_clashes=False
    )
    first, last = ((token, engine.added[token]["id"]) for token in (request.bos_token, request.eos_token))
    return engine.with_stages(with_wrapping(engine.spec, first, last))


def _filled(engine: Engine, request: Request) -> Engine:
    if request.vocab_size is not None and len(engine) < request.vocab_size:
        warnings.warn(
            f"the corpus fills only {len(engine):,} of the {request.vocab_size:,} tokens asked for; "
            "a larger vocabulary needs more text",
            stacklevel=2,
        )
    return engine
