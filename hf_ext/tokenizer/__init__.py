"""The PreTrainedTokenizer subclasses, one for each kind of tokenizer."""

import sys

from hf_ext.chat import collator
from hf_ext.tokenizer.base import Tokenizer
from hf_ext.tokenizer.engines import engine_of
from hf_ext.tokenizer.kinds import (
    ByteBPETokenizer,
    ByteFallbackBPETokenizer,
    CharBPETokenizer,
    CharTokenizer,
    UnigramTokenizer,
    WordPieceTokenizer,
    WordTokenizer,
    load_tokenizer,
)

# Pickles of version 1 name this module.
sys.modules[f"{__name__}.collator"] = collator

__all__ = [
    "ByteBPETokenizer",
    "ByteFallbackBPETokenizer",
    "CharBPETokenizer",
    "CharTokenizer",
    "Tokenizer",
    "UnigramTokenizer",
    "WordPieceTokenizer",
    "WordTokenizer",
    "engine_of",
    "load_tokenizer",
]
