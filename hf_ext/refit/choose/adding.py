"""Chooses the tokens to add, so that English, and any text to keep, is tokenized as before."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from itertools import pairwise

from hf_ext.refit.texts import encode
from hf_ext.tokenizer import Tokenizer, engine_of
from hf_ext.tokenizer.kinds import SubwordTokenizer
from hf_ext.training.merging import MIN_FREQUENCY, Allow

# ASCII, and the signs and spaces of Latin-1 and of General Punctuation, of which some are just opening bytes.
_ENGLISH = re.compile(rb"([\x00-\x7f]|\xc2[\x80-\xbf]|\xc3[\x97\xb7]|\xe2[\x80\x81]([\x80-\xbf]|\Z))+")
_RELEASED_ENGLISH = re.compile(rb"([\x00-\x7f]|\xe2\x80[\x93\x94\x98\x99\x9c\x9d\xa6])+")
_SAMPLED_CHUNKS = 500
# Most languages capitalize about one word in eight. German, with its nouns, capitalizes one in three.
_MANY_CAPITALS = 0.25


def with_new_tokens(
    tokenizer: SubwordTokenizer, chunks: Sequence[str], count: int, keep: Iterable[str], resuming: bool
) -> Iterator[SubwordTokenizer]:
    """The extended tokenizer. When `resuming`, also the one that 0.1.0 and 0.2.0 would have chosen."""
    changes_kept = _test_of_kept(tokenizer, keep)
    for english, least in ((_ENGLISH, MIN_FREQUENCY), (_RELEASED_ENGLISH, 1)):
        allow = merge_guard(chunks, changes_kept, english)
        with suppress(ValueError) if resuming else nullcontext():
            yield tokenizer.train_more(iter(chunks), count, allow=allow, min_frequency=least)


def merge_guard(
    chunks: Sequence[str], changes_kept: Allow | None = None, english: re.Pattern[bytes] = _ENGLISH
) -> Allow:
    """A test of whether two tokens, given as bytes, may be merged when learning from `chunks`."""
    is_own = _own_words("".join(chunks[:: len(chunks) // _SAMPLED_CHUNKS + 1]))

    def allow(left: bytes, right: bytes) -> bool:
        if changes_kept and changes_kept(left, right):
            return False
        return not english.fullmatch(left + right) or is_own((left + right).decode(errors="replace"))

    return allow


def _test_of_kept(tokenizer: Tokenizer, keep: Iterable[str]) -> Allow:
    """A BPE merge changes a text only where its two tokens meet. Other kinds match a token anywhere."""
    engine = engine_of(tokenizer)
    if engine.vocabulary.kind != "BPE":
        words = (
            " ".join(["", *{word.lstrip("▁") for text in keep for word in engine.words(text)}])
            .replace("▁", " ")
            .encode()
        )
        return lambda left, right: left + right in words
    pairs = {pair for text in keep for pair in pairwise(encode(tokenizer, [text])[0])}
    spelled = {
        tuple(engine.spelling.text_bytes(engine.id_to_token(id_) or "") for id_ in pair) for pair in pairs
    }
    return lambda left, right: (left, right) in spelled


def _own_words(text: str) -> Callable[[str], bool]:
    """Which plain ASCII tokens this language needs: none in another script, else parts of its own words.

    Names, numbers and punctuation are left out, because English has the same ones. The old vocabulary already
    holds English words whole, so tokens for another language's words seldom meet them.
    """
    words = Counter(re.findall(r"[^\W\d_]+", text))
    letters = "".join(words.elements())
    if 2 * len(letters.encode("ascii", errors="ignore")) <= len(letters):
        return lambda _: False
    if sum(count for word, count in words.items() if word[0].isupper()) > _MANY_CAPITALS * words.total():
        return lambda token: bool(re.fullmatch(" ?[A-Za-z][a-z]+", token))
    # A name mostly has a capital inside a sentence. Paths and addresses hold it in lower case too.
    capitalized = Counter(word.lower() for word in re.findall(r"(?<=[a-z,] )[A-Z]\w+", text))
    names = {word for word, count in capitalized.items() if count > words[word] > 0}
    return lambda token: bool(re.fullmatch(" ?[a-z]+", token)) and token.lstrip() not in names
