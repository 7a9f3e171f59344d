"""The Train tab: a small BPE trained on a pasted text, stopped after any number of merges."""

import warnings
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from hf_ext.corpus.documents import check_text
from hf_ext.reports.explain.legend import notation_in
from hf_ext.reports.explain.reasons import Teller
from hf_ext.reports.explain.result import Explanation
from hf_ext.reports.explain.text import explain_text
from hf_ext.reports.subject import Subject, open_subject, plain_ids

NAME = "your own BPE"
ALPHABETS = ("bytes", "characters")
LONGEST_TEXT = 100_000  # characters
MOST_MERGES = 500
_DRAWN = 1000  # characters
_RESERVED = 8  # at least as many as the special tokens and </w>


class Lesson(NamedTuple):
    """The controls of the Train tab. In every tab, `NAME` is the tokenizer that they describe."""

    text: str
    alphabet: str = ALPHABETS[0]
    merges: int | None = MOST_MERGES  # None while the slider's number box is empty


@dataclass(frozen=True)
class Step:
    merges: list[tuple[str, str, str]]  # so far: the two halves and the token that they make
    is_last: bool  # no further merge is on offer
    newest: int | None  # the id of the last of those tokens
    uses: int  # of that token in the whole text
    tokens: int
    bytes: int
    drawn: Explanation  # of the start of the text
    is_cut: bool

    @property
    def notation(self) -> dict[str, str]:
        in_bytes = self.drawn.kind == "byte-bpe" and not self.drawn.text.isascii()
        return notation_in(self.drawn.tokens, in_bytes)


@lru_cache(8)
def _trained(text: str, alphabet: str, vocab_size: int) -> Subject:
    from hf_ext.tokenizer.kinds import ByteBPETokenizer, CharBPETokenizer

    kind = ByteBPETokenizer if alphabet == "bytes" else CharBPETokenizer
    with warnings.catch_warnings(action="ignore"):  # a short text has fewer merges, as the slider shows
        tokenizer = kind.train([text], vocab_size, chat_template="chatml", min_frequency=1)
    return replace(open_subject(tokenizer), name=NAME)


def _fully_trained(text: str, alphabet: str) -> Subject:
    if not check_text(text, "the text").strip():
        raise ValueError("there is no text to train on; paste one under Train a BPE")
    if len(text) > LONGEST_TEXT:
        raise ValueError(
            f"the text has {len(text):,} characters, and the limit here is {LONGEST_TEXT:,}; "
            "for a whole corpus, use hf-ext train"
        )
    symbols = 256 if alphabet == "bytes" else len(set(text))
    return _trained(text, alphabet, _RESERVED + symbols + MOST_MERGES)


def merge_count(text: str, alphabet: str) -> int:
    return min(len(_fully_trained(text, alphabet).engine.vocabulary.merges()), MOST_MERGES)


def trained(lesson: Lesson) -> Subject:
    """Each merge adds one token, so a vocabulary that is smaller by n stops training n merges earlier."""
    text, alphabet, merges = lesson
    full = _fully_trained(text, alphabet).engine
    kept = min(max(int(merges or 0), 0), merge_count(text, alphabet))
    return _trained(text, alphabet, len(full) - len(full.vocabulary.merges()) + kept)


def step_of(lesson: Lesson) -> Step:
    engine, text = trained(lesson).engine, lesson.text
    merges = engine.vocabulary.merges()
    ids = plain_ids(engine, text)
    newest = engine.token_to_id("".join(merges[-1])) if merges else None
    label = Teller(engine).label
    return Step(
        merges=[(label(left), label(right), label(left + right)) for left, right in merges],
        is_last=len(merges) == merge_count(text, lesson.alphabet),
        newest=newest,
        uses=0 if newest is None else ids.count(newest),
        tokens=len(ids),
        bytes=len(text.encode()),
        drawn=explain_text(NAME, engine, text[:_DRAWN], add_special_tokens=False, why=False),
        is_cut=len(text) > _DRAWN,
    )
