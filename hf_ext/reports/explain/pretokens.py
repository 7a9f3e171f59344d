"""The pre-tokenizer's output: its words, with the offsets in the text of each of their characters."""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from tokenizers import Tokenizer

from hf_ext.adapters.tokenizers import build
from hf_ext.engine.engine import Engine
from hf_ext.spec.spelling import SPACE_MARK
from hf_ext.spec.stages import WORD_END, Spec, steps, with_steps

# A Unigram model that knows nothing answers each word with one token that holds the word itself.
_ECHO = {"type": "Unigram", "unk_id": 0, "vocab": [["\U0010ffff unknown", 0.0]]}
_EACH_CHARACTER = {"type": "Split", "pattern": {"Regex": r"[\s\S]"}, "behavior": "Isolated", "invert": False}


@dataclass(frozen=True)
class Cut:
    """One word, or one added token."""

    text: str  # after the normalizer and the pre-tokenizer, so in the Ġ form for a byte-level model
    added: bool
    origins: list[tuple[int, int]]  # for each character, or once for an added token: a span of the text
    held: list[bytes]  # for each character: what it stands for, which is nothing if a stage inserted it
    cut_by: str | None  # the step of the pre-tokenizer that parted it from the word before


def cut_words(engine: Engine, text: str) -> list[Cut]:
    """The `tokenizers` library pre-tokenizes, so word i here has word id i in its encoding."""
    if engine not in _CUTTERS:
        _CUTTERS[engine] = _Cutter(engine)
    return _CUTTERS[engine].cut(text)


class _Cutter:
    def __init__(self, engine: Engine) -> None:
        self._spelling = engine.spelling
        self._steps = stages = steps(engine.spec, "pre_tokenizer")
        self._echoes = [_echo(engine.spec, stages[:count]) for count in range(len(stages) + 1)]
        self._characters = _echo(engine.spec, [*stages, _EACH_CHARACTER])
        marks = {step["replacement"] for step in stages if "replacement" in step}
        self._space_marks = {"Ġ"} if engine.spelling.byte_level else {" ", SPACE_MARK, WORD_END, *marks}

    def cut(self, text: str) -> list[Cut]:
        echoes = [echo.encode(text) for echo in self._echoes]
        starts = [{start for start, _ in echo.offsets} for echo in echoes[1:]]
        characters = iter(self._characters.encode(text).offsets)
        cuts: list[Cut] = []
        for id_, word in zip(echoes[-1].ids, echoes[-1].tokens, strict=True):
            added = id_ != 0
            origins = [next(characters) for _ in range(1 if added else len(word))]
            cutters = (s["type"] for s, cut in zip(self._steps, starts, strict=True) if origins[0][0] in cut)
            cut_by = next(cutters, None)
            held: list[bytes] = []
            if not added:
                origins, held = self._traced(word, origins, text, cuts[-1].origins[-1][1] if cuts else 0)
            cuts.append(Cut(word, added, origins, held, cut_by))
        return cuts

    def _traced(
        self, word: str, origins: list[tuple[int, int]], text: str, taken: int
    ) -> tuple[list[tuple[int, int]], list[bytes]]:
        """The library gives an inserted `▁` the offsets of the letter beside it. Here it has none."""
        traced, held = [], []
        for at, (char, (start, end)) in enumerate(zip(word, origins, strict=True)):
            data, source = self._spelling.written_bytes(char), text[start:end]
            if char in self._space_marks:
                shared = origins[at + 1 : at + 2] == [(start, end)]
                if source.isspace() and not shared:
                    data = b" "
                elif char == WORD_END:
                    data, start = b"", end
                elif source.encode() != data or shared:
                    # T5 cuts the spaces out, and then puts a mark where each one was.
                    data = b" " if start > taken and text[start - 1] == " " else b""
                    start, end = start - len(data), start
            traced.append((start, end))
            held.append(data)
            taken = end
        return traced, held


_CUTTERS: WeakKeyDictionary[Engine, _Cutter] = WeakKeyDictionary()


def _echo(spec: Spec, stages: list[dict[str, Any]]) -> Tokenizer:
    bare = spec | {"model": _ECHO, "post_processor": None, "decoder": None}
    return build(with_steps(bare, "pre_tokenizer", stages))
