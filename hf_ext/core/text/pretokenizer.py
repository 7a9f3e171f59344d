"""The C core's stages before merging: added tokens, NFC and the split into words."""

from collections.abc import Mapping, Sequence
from typing import Any

from hf_ext.core import _core
from hf_ext.core.base.packed import pack, uint32s
from hf_ext.core.text.patterns import Pattern
from hf_ext.core.text.unicode import class_table, nfc_facts

# Fastest first.
INSTRUCTION_SETS = (*_core.instruction_sets(), "scalar")
# In the order of the bits in core/added.h.
ADDED_TOKEN_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")


class Pretokenizer:
    """`Pretokenizer(Pattern.GPT2).split("it's 42")`. Added tokens are as in tokenizer.json."""

    def __init__(
        self,
        pattern: Pattern,
        *,
        nfc: bool = False,
        added_tokens: Sequence[Mapping[str, Any]] = (),
        instructions: str = INSTRUCTION_SETS[0],
    ) -> None:
        contents = pack([token["content"].encode() for token in added_tokens])
        ids_and_flags = uint32s(value for token in added_tokens for value in (token["id"], _flags(token)))
        facts = nfc_facts() if nfc else b""
        self.core = _core.new_pretokenizer(
            class_table(), pattern, instructions, facts, contents, ids_and_flags
        )

    def split(self, text: str) -> list[str]:
        """The words and added tokens of a text, after normalization."""
        return _core.split(self.core, text)


def _flags(token: Mapping[str, Any]) -> int:
    return sum(token[flag] << bit for bit, flag in enumerate(ADDED_TOKEN_FLAGS))
