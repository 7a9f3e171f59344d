"""More tokens for WordPiece and Unigram, by merging the commonest pairs of pieces inside words.

WordPiece takes the longest match, so a word that was one token stays one. A new Unigram piece scores a hair
above its old cut, so it replaces exactly that cut, and nothing else changes.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate, islice
from typing import Any

from tokenizers import models

from hf_ext.core.base.packed import uint32s, uint64s
from hf_ext.core.train.trainer import learn_merges
from hf_ext.engine.engine import Engine
from hf_ext.spec.spelling import SPACE_MARK
from hf_ext.training.merging import Allow, Corpus

_BONUS = 1e-8  # for each token that a piece saves; far below the rounding of published scores
_UNKNOWN_PENALTY = 10.0  # the library scores an unknown character this far below the lowest score


def add_pieces(engine: Engine, corpus: Corpus, new_tokens: int, allow: Allow | None, least: int) -> Engine:
    """Up to `new_tokens` more: first the characters that were unknown, then merged pieces."""
    words: Counter[str] = Counter()
    for text, count in corpus.items() if isinstance(corpus, Mapping) else ((text, 1) for text in corpus):
        for span in engine.words(text):
            for word in re.findall(f"{SPACE_MARK}?[^{SPACE_MARK}]+", span):
                words[word] += count
    if not words:
        raise ValueError("the corpus is empty")
    characters = list(islice(_unknown_characters(engine, words, allow, least), new_tokens))
    engine = _grown(engine, characters)
    return _grown(engine, list(islice(_merged(engine, words, allow, least), new_tokens - len(characters))))


def cutter(model: Mapping[str, Any], first_new_id: int) -> Callable[[str], list[int]]:
    """Cuts a token into the pieces below `first_new_id`. `model` is that of a tokenizer.json."""
    if model["type"] == "Unigram":
        scored = [(token, score) for token, score in model["vocab"][:first_new_id]]
        unigram = models.Unigram(scored, model.get("unk_id") or 0, bool(model.get("byte_fallback")))
        return lambda token: [piece.id for piece in unigram.tokenize(token)]
    prefix, unknown = model["continuing_subword_prefix"], model["unk_token"]
    old = {token: id_ for token, id_ in model["vocab"].items() if id_ < first_new_id}
    inner = {token: id_ for token, id_ in old.items() if token.startswith(prefix)}
    inner |= {token.removeprefix(prefix): id_ for token, id_ in inner.items() if token != prefix}
    opening, continuing = (
        models.WordPiece(vocab | {unknown: old[unknown]}, unk_token=unknown, continuing_subword_prefix=prefix)
        for vocab in (old, inner)
    )
    return lambda token: [
        piece.id
        for piece in (continuing if token.startswith(prefix) else opening).tokenize(
            token.removeprefix(prefix)
        )
    ]


def _unknown_characters(
    engine: Engine, words: Counter[str], allow: Allow | None, least: int
) -> Iterator[str]:
    model, prefix, counts = engine.backend.model, engine.spelling.prefix, Counter[str]()
    for word, count in words.items():
        if any(piece.id == engine.vocabulary.unknown_id for piece in model.tokenize(word)):
            for at, char in enumerate(word):
                counts[prefix * bool(at) + char] += count
    for token, count in counts.most_common():
        if (
            count >= least
            and engine.token_to_id(token) is None
            and (not allow or allow(b"", token[-1].encode()))
        ):
            yield token


def _merged(engine: Engine, words: Counter[str], allow: Allow | None, least: int) -> Iterator[str]:
    """The trainer sees a token that opens a word with a space before it, in both kinds."""
    prefix, unknown = engine.spelling.prefix, engine.vocabulary.unknown_id
    spellings = []
    for id_ in range(engine.id_limit):
        token = engine.id_to_token(id_) or ""
        opens = engine.vocabulary.kind == "WordPiece" and not token.startswith(prefix)
        spellings.append((" " * opens + token.removeprefix(prefix).replace(SPACE_MARK, " ")).encode())

    def allowed(left: bytes, right: bytes) -> bool:
        """Numbers stay as they were. So do byte tokens, which all hold a digit."""
        has_digit = any(map(str.isdigit, (left + right).decode()))
        return not has_digit and (allow is None or allow(left, right))

    cuts = ([piece.id for piece in engine.backend.model.tokenize(word)] for word in words)
    rows = [[] if unknown in cut else cut for cut in cuts]
    symbols, bounds = (
        uint32s(id_ for row in rows for id_ in row),
        uint64s(accumulate(map(len, rows), initial=0)),
    )
    for left, right, _ in learn_merges(spellings, symbols, bounds, uint64s(words.values()), allowed, least):
        text = (left + right).decode()
        if engine.vocabulary.kind == "Unigram":
            yield text.replace(" ", SPACE_MARK)
        else:
            yield text[1:] if text.startswith(" ") else prefix + text


def _grown(engine: Engine, tokens: list[str]) -> Engine:
    """Added tokens move into the vocabulary. Outside it, the library would renumber them."""
    if not tokens:
        return engine
    model, added = engine.vocabulary.model, sorted(engine.added.values(), key=lambda token: token["id"])
    outside = {
        token["content"]: token["id"] for token in added if token["content"] not in engine.vocabulary.ids
    }
    if engine.vocabulary.kind == "WordPiece":
        vocab = model["vocab"] | outside | {token: id_ for id_, token in enumerate(tokens, engine.id_limit)}
        return Engine(engine.spec | {"model": model | {"vocab": vocab}})
    scores, cut = [score for _, score in model["vocab"]], cutter(model, len(model["vocab"]))
    scores[model.get("unk_id") or 0] = min(scores) - _UNKNOWN_PENALTY

    def score(token: str) -> float:
        return sum(scores[id_] + _BONUS for id_ in cut(token)) - _BONUS

    # An added token scores below its pieces, so that its text stays text where special tokens are split.
    entries = [[token, score(token) - 1] for token in outside] + [[token, score(token)] for token in tokens]
    spec = engine.spec | {"model": model | {"vocab": model["vocab"] + entries}}
    return Engine(spec, exact_scores=engine.vocabulary.exact_scores)
