"""Every splitter of the core, with and without NFC, against the library's pre-tokenizers."""

from functools import cache

from tokenizers import Regex, normalizers, pre_tokenizers

from hf_ext.core.text.patterns import REGEXES, SEQUENCES, Pattern
from hf_ext.core.text.pretokenizer import INSTRUCTION_SETS, Pretokenizer
from hf_ext.core.text.steps import kinds
from tests.awkward import wild_text


def isolating(regex):
    return pre_tokenizers.Split(Regex(regex), "isolated")


@cache
def library_split(pattern):
    steps = {
        Pattern.GPT2_DIGITS: [pre_tokenizers.Digits(True), isolating(REGEXES[Pattern.GPT2])],
        Pattern.BEFORE_SPACES: [pre_tokenizers.Split(" ", "merged_with_next")],
        Pattern.WHITESPACE: [pre_tokenizers.WhitespaceSplit()],
        Pattern.BERT_WORDS: [pre_tokenizers.BertPreTokenizer()],
        Pattern.WORD_RUNS: [pre_tokenizers.Whitespace()],
    }.get(pattern) or list(map(isolating, SEQUENCES.get(pattern) or [REGEXES[pattern]]))
    sequence = pre_tokenizers.Sequence(steps)
    return lambda text: [word for word, _ in sequence.pre_tokenize_str(text)]


@cache
def ours(pattern, nfc):
    return [
        Pretokenizer(pattern, normalizer=[kinds.normal_form("NFC")] * nfc, instructions=name)
        for name in INSTRUCTION_SETS
    ]


def check(rng):
    pattern, nfc, text = rng.choice(list(Pattern)), rng.random() < 0.3, wild_text(rng)
    expected = library_split(pattern)(normalizers.NFC().normalize_str(text) if nfc else text)
    for pretokenizer in ours(pattern, nfc):
        assert pretokenizer.split(text) == expected, (pattern, nfc, text)
