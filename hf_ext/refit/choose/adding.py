"""Decides which merges may be learned, so that English, and any text to keep, is cut as before."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from transformers import PreTrainedTokenizerBase

_ENGLISH_CHARACTERS = re.compile("[\x00-\x7f‘’“”–—…]+")
_SAMPLED_CHUNKS = 500
# Most languages capitalize about one word in eight. German, with its nouns, capitalizes one in three.
_MANY_CAPITALS = 0.25


def merge_guard(
    tokenizer: PreTrainedTokenizerBase, chunks: Sequence[str], keep: Iterable[str]
) -> Callable[[bytes, bytes], bool]:
    """A test of whether two tokens, given as bytes, may be merged when learning from `chunks`.

    A new token changes a text only if the text has two old tokens side by side that merge, so refusing the
    pairs in `keep` is enough to leave it alone.
    """
    pairs = {pair for text in keep for pair in pairwise(tokenizer.tokenize(text))}
    kept = {tuple(map(tokenizer._engine.spelling.text_bytes, pair)) for pair in pairs}
    is_own = _own_words("".join(chunks[:: len(chunks) // _SAMPLED_CHUNKS + 1]))

    def allow(left: bytes, right: bytes) -> bool:
        if (left, right) in kept:
            return False
        text = (left + right).decode(errors="replace")
        return not _ENGLISH_CHARACTERS.fullmatch(text) or is_own(text)

    return allow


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
