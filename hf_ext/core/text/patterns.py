"""The ways of cutting text into words that the C core knows, and the regex that defines each."""

from enum import IntEnum


class Pattern(IntEnum):
    """In the order of core/split.h."""

    GPT2 = 0  # also GPT-NeoX and RoBERTa
    GPT2_DIGITS = 1  # SmolLM2: every digit is cut off first
    QWEN = 2
    LLAMA3 = 3  # also OLMo 2
    GPT_OSS = 4
    WHITESPACE = 5


_CONTRACTION = "'s|'t|'re|'ve|'m|'ll|'d"
_PREFIX = r"[^\r\n\p{L}\p{N}]?"
_PUNCTUATION = r" ?[^\s\p{L}\p{N}]+"
_SPACES = r"\s+(?!\S)|\s+"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_WORDS = rf"(?i:{_CONTRACTION})|{_PREFIX}\p{{L}}+"
_CASED_WORDS = (
    rf"{_PREFIX}{_UPPER}*{_LOWER}+(?i:{_CONTRACTION})?|{_PREFIX}{_UPPER}+{_LOWER}*(?i:{_CONTRACTION})?"
)

REGEXES = {
    Pattern.GPT2: rf"{_CONTRACTION}| ?\p{{L}}+| ?\p{{N}}+|{_PUNCTUATION}|{_SPACES}",
    Pattern.QWEN: rf"{_WORDS}|\p{{N}}|{_PUNCTUATION}[\r\n]*|\s*[\r\n]+|{_SPACES}",
    Pattern.LLAMA3: rf"{_WORDS}|\p{{N}}{{1,3}}|{_PUNCTUATION}[\r\n]*|\s*[\r\n]+|{_SPACES}",
    Pattern.GPT_OSS: rf"{_CASED_WORDS}|\p{{N}}{{1,3}}|{_PUNCTUATION}[\r\n/]*|\s*[\r\n]+|{_SPACES}",
    Pattern.WHITESPACE: r"\s+|\S+",
}
