"""A small BPE, trained on a pasted text, and that tokenizer as it was after each merge."""

import warnings
from dataclasses import dataclass, replace
from functools import lru_cache

from hf_ext.corpus.documents import check_text
from hf_ext.engine.engine import Engine
from hf_ext.reports.explain.legend import notation_in
from hf_ext.reports.explain.reasons import Teller
from hf_ext.reports.explain.result import Explanation
from hf_ext.reports.explain.text import explain_text
from hf_ext.reports.subject import Subject, open_subject, plain_ids

NAME = "your own byte-level BPE"
ALPHABETS = ("characters", "bytes")
LONGEST_TEXT = 100_000  # characters
MOST_MERGES = 500
_DRAWN = 1000  # characters
_RESERVED = 8  # at least as many as the special tokens and </w>


@dataclass(frozen=True)
class Step:
    merges: list[tuple[str, str, str]]  # so far: the two halves and the token that they make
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


@lru_cache(4)
def trained(text: str, alphabet: str = "bytes") -> Subject:
    from hf_ext.tokenizer.kinds import ByteBPETokenizer, CharBPETokenizer

    if not check_text(text, "the text").strip():
        raise ValueError("there is no text to train on; paste one under Train a BPE")
    if len(text) > LONGEST_TEXT:
        raise ValueError(
            f"the text has {len(text):,} characters, and the limit here is {LONGEST_TEXT:,}; "
            "for a whole corpus, use hf-ext train"
        )
    kind, symbols = (ByteBPETokenizer, 256) if alphabet == "bytes" else (CharBPETokenizer, len(set(text)))
    with warnings.catch_warnings(action="ignore"):  # a short text has fewer merges, as the slider shows
        tokenizer = kind.train([text], _RESERVED + symbols + MOST_MERGES, chat_template="chatml")
    return replace(open_subject(tokenizer), name=NAME)


def merge_count(text: str, alphabet: str) -> int:
    return min(len(trained(text, alphabet).engine.vocabulary.merges()), MOST_MERGES)


def after(text: str, alphabet: str, count: int) -> Step:
    """BPE only ever appends, so the first merges are all that an earlier tokenizer had."""
    full = trained(text, alphabet).engine
    merges = full.vocabulary.merges()[:count]
    engine = Engine(full.spec | {"model": full.vocabulary.model | {"merges": list(map(list, merges))}})
    ids = plain_ids(engine, text)
    newest = engine.token_to_id("".join(merges[-1])) if merges else None
    label = Teller(engine).label
    return Step(
        merges=[(label(left), label(right), label(left + right)) for left, right in merges],
        newest=newest,
        uses=0 if newest is None else ids.count(newest),
        tokens=len(ids),
        bytes=len(text.encode()),
        drawn=explain_text(NAME, engine, text[:_DRAWN], add_special_tokens=False, why=False),
        is_cut=len(text) > _DRAWN,
    )
