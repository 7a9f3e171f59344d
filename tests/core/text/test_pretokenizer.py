import pytest
from tokenizers import normalizers

from hf_ext.core.text import twin
from hf_ext.core.text.patterns import Pattern
from hf_ext.core.text.pretokenizer import INSTRUCTION_SETS, Pretokenizer
from hf_ext.core.text.steps import kinds
from tests.awkward import awkward_texts
from tests.fuzz.splitter import library_split
from tools.unicode_classes import CHARACTERS

TEXTS = awkward_texts(seed=1, count=4000)


@pytest.mark.parametrize("pattern", Pattern, ids=lambda pattern: pattern.name)
def test_the_twin_and_the_scalar_core_split_as_the_regex_does(pattern):
    reference, scalar = library_split(pattern), Pretokenizer(pattern, instructions="scalar")
    for text in TEXTS:
        assert scalar.split(text) == twin.split(text, pattern) == reference(text)


@pytest.mark.parametrize("pattern", Pattern, ids=lambda pattern: pattern.name)
@pytest.mark.parametrize("instructions", INSTRUCTION_SETS[:-1])
def test_vector_instructions_split_as_the_scalar_core_does(pattern, instructions):
    vector = Pretokenizer(pattern, instructions=instructions)
    scalar = Pretokenizer(pattern, instructions="scalar")
    every_byte = [f"a{chr(code)}1{chr(code)} {chr(code)}" for code in range(256)]
    at_every_position = ["x" * shift + text for text in TEXTS[:300] for shift in range(56, 66)]
    for text in TEXTS + every_byte + at_every_position:
        assert vector.split(text) == scalar.split(text)


@pytest.mark.parametrize("form", ["'{}e", "'{}l", "'r{}x", "'l{}x"])
def test_contractions_ignore_case_as_the_regex_does(form):
    cased = [char for char in CHARACTERS if char.lower() != char.upper()]
    text = "\n".join(map(form.format, cased))
    assert Pretokenizer(Pattern.LLAMA3).split(text) == library_split(Pattern.LLAMA3)(text)


def test_nfc_equals_the_librarys_on_every_character_and_on_mixed_marks():
    ours = Pretokenizer(Pattern.BEFORE_SPACES, normalizer=[kinds.normal_form("NFC")])
    in_use = CHARACTERS[:0x30000]
    everything = "".join(in_use)
    among_marks = "".join(f"a\u0345{char}\u0334\u0301" for char in in_use)
    many_marks = "e" + "\u0301\u0323\u0334" * 50_000
    for text in (everything, normalizers.NFD().normalize_str(everything), among_marks, many_marks, *TEXTS):
        same = "".join(ours.split(text)) == normalizers.NFC().normalize_str(text)
        assert same, text[:100]
