"""The ways of cutting text into words that the C core knows, and the regex that defines each."""

from enum import IntEnum


class Pattern(IntEnum):
    """In the order of words/split.h."""

    GPT2 = 0  # also GPT-NeoX and RoBERTa
    GPT2_DIGITS = 1  # SmolLM2: every digit is cut off first
    QWEN = 2
    LLAMA3 = 3  # also OLMo 2
    GPT_OSS = 4
    DEEPSEEK = 5  # V3: numbers are cut off first, and then Chinese and Japanese
    LETTER_RUNS = 6  # what BPE with byte fallback learns its merges in
    BEFORE_SPACES = 7  # Metaspace
    WHITESPACE = 8  # WhitespaceSplit
    BERT_WORDS = 9  # BertPreTokenizer
    WORD_RUNS = 10  # Whitespace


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
    Pattern.LETTER_RUNS: rf" ?[\p{{L}}\p{{M}}]+|\p{{N}}| ?[^\s\p{{L}}\p{{M}}\p{{N}}]+|{_SPACES}",
    Pattern.BEFORE_SPACES: r" [^ ]*|[^ ]+",
    Pattern.WHITESPACE: r"\S+",
    Pattern.BERT_WORDS: r"\p{punctuation}|[^\s\p{punctuation}]+",
    Pattern.WORD_RUNS: r"\p{word}+|[^\s\p{word}]+",
}
# These cut in turn, and also keep what they do not match.
SEQUENCES = {
    Pattern.GPT2_DIGITS: (r"\p{digit}", REGEXES[Pattern.GPT2]),
    Pattern.DEEPSEEK: (
        r"\p{N}{1,3}",
        "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
        r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+"""
        "|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\r\n]*|\\s*[\r\n]+|" + _SPACES,
    ),
}
# The classes that a pattern sets apart, as the C core's table has one bit for them.
APART = {Pattern.DEEPSEEK: "P S", Pattern.BERT_WORDS: "punctuation", Pattern.WHITESPACE: ""}
