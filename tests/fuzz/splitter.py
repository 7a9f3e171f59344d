"""Every splitter of the core, with and without NFC, against the library's regex engine."""

from functools import cache

from tokenizers import Regex, normalizers, pre_tokenizers

from hf_ext.core.text.patterns import REGEXES, Pattern
from hf_ext.core.text.pretokenizer import INSTRUCTION_SETS, Pretokenizer
from tests.awkward import wild_text


@cache
def library_split(pattern):
    digits = [pre_tokenizers.Digits(True)] if pattern is Pattern.GPT2_DIGITS else []
    regex = Regex(REGEXES[Pattern.GPT2 if digits else pattern])
    steps = pre_tokenizers.Sequence([*digits, pre_tokenizers.Split(regex, "isolated")])
    return lambda text: [word for word, _ in steps.pre_tokenize_str(text)]


@cache
def ours(pattern, nfc):
    return [Pretokenizer(pattern, nfc=nfc, instructions=name) for name in INSTRUCTION_SETS]


def check(rng):
    pattern, nfc, text = rng.choice(list(Pattern)), rng.random() < 0.3, wild_text(rng)
    expected = library_split(pattern)(normalizers.NFC().normalize_str(text) if nfc else text)
    for pretokenizer in ours(pattern, nfc):
        assert pretokenizer.split(text) == expected, (pattern, nfc, text)
