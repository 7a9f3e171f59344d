"""The PreTrainedTokenizer subclasses, one for each kind of tokenizer."""

from hf_ext.tokenizer.base import Tokenizer
from hf_ext.tokenizer.kinds import (
    ByteBPETokenizer,
    CharBPETokenizer,
    CharTokenizer,
    UnigramTokenizer,
    WordPieceTokenizer,
    WordTokenizer,
    load_tokenizer,
)

__all__ = [
    "ByteBPETokenizer",
    "CharBPETokenizer",
    "CharTokenizer",
    "Tokenizer",
    "UnigramTokenizer",
    "WordPieceTokenizer",
    "WordTokenizer",
    "load_tokenizer",
]
