"""The C core's stages before the model: added tokens, rewriting steps and the split into words."""

from collections.abc import Mapping, Sequence
from typing import Any

from hf_ext.core import _core
from hf_ext.core.base.packed import pack, uint32s
from hf_ext.core.text.patterns import APART, Pattern
from hf_ext.core.text.steps.kinds import Step
from hf_ext.core.text.unicode import class_table

# Fastest first.
INSTRUCTION_SETS = (*_core.instruction_sets(), "scalar")
# In the order of the bits in added.h.
ADDED_TOKEN_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")


class Pretokenizer:
    """`Pretokenizer(Pattern.GPT2).split("it's 42")`.

    Added tokens are as in tokenizer.json, each with the content that it has to match. They are sought
    before and after the `normalizer`; the `marking` of spaces comes last. Under `Pattern.BEFORE_SPACES`,
    a space that follows a byte of `glue` starts no word.
    """

    def __init__(
        self,
        pattern: Pattern,
        *,
        normalizer: Sequence[Step] = (),
        marking: Sequence[Step] = (),
        glue: bytes = b"",
        added_tokens: Sequence[Mapping[str, Any]] = (),
        instructions: str = INSTRUCTION_SETS[0],
    ) -> None:
        self.core = _core.new_pretokenizer(
            (*normalizer, *marking),
            len(normalizer),
            pattern,
            class_table(APART.get(pattern, "digit")),
            bytes(byte in glue for byte in range(256)),
            instructions,
            pack([token["content"].encode() for token in added_tokens]),
            uint32s(value for token in added_tokens for value in (token["id"], _flags(token))),
        )

    def split(self, text: str) -> list[str] | None:
        """The words and added tokens of a text, after normalization. None if only the library can tell."""
        return _core.split(self.core, text)


def _flags(token: Mapping[str, Any]) -> int:
    return sum(token[flag] << bit for bit, flag in enumerate(ADDED_TOKEN_FLAGS))
