"""The words that a tokenizer's model is given, and where in the text each of their characters came from."""

from dataclasses import dataclass

from tokenizers import Encoding

from hf_ext.adapters.tokenizers import build
from hf_ext.spec.stages import Spec, steps, with_steps

# A Unigram model that knows nothing answers each word with one token that holds the word itself.
_ECHO = {"type": "Unigram", "unk_id": 0, "vocab": [["\U0010ffff unknown", 0.0]]}
_EACH_CHARACTER = {"type": "Split", "pattern": {"Regex": r"[\s\S]"}, "behavior": "Isolated", "invert": False}


@dataclass(frozen=True)
class Cut:
    """One word, or one added token."""

    text: str  # after the normalizer and the pre-tokenizer, so in the Ġ form for a byte-level model
    added: bool
    origins: list[tuple[int, int]]  # for each character, or once for an added token: a span of the text
    cut_by: str | None  # the step of the pre-tokenizer that parted it from the word before


def cut_words(spec: Spec, text: str) -> list[Cut]:
    """The library does the cutting, so word i here is word i of its encoding."""
    stages = steps(spec, "pre_tokenizer")
    echoes = [_echo(spec, stages[:count], text) for count in range(len(stages) + 1)]
    starts = [{start for start, _ in echo.offsets} for echo in echoes[1:]]
    characters = iter(_echo(spec, [*stages, _EACH_CHARACTER], text).offsets)
    cuts = []
    for id_, word in zip(echoes[-1].ids, echoes[-1].tokens, strict=True):
        added = id_ != 0
        origins = [next(characters) for _ in range(1 if added else len(word))]
        cutters = (step["type"] for step, cut in zip(stages, starts, strict=True) if origins[0][0] in cut)
        cuts.append(Cut(word, added, origins, next(cutters, None)))
    return cuts


def _echo(spec: Spec, stages: list[dict[str, object]], text: str) -> Encoding:
    bare = spec | {"model": _ECHO, "post_processor": None, "decoder": None}
    return build(with_steps(bare, "pre_tokenizer", stages)).encode(text)
