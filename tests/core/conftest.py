import pytest

from hf_ext.core.models.bpe.alphabet import ALPHABET
from hf_ext.core.text.patterns import Pattern
from hf_ext.engine.engine import Engine
from hf_ext.spec import recipes
from hf_ext.spec.added import added_token
from hf_ext.training import merging
from tests.awkward import awkward_texts


@pytest.fixture(scope="session")
def spec():
    """A tokenizer that uses every part of the core."""
    plain = Engine(recipes.byte_bpe(Pattern.QWEN, recipes.number(ALPHABET), []))
    trained = merging.add_merges(plain, merging.count_corpus(plain, awkward_texts(0, 300)), 300)
    spec = trained.with_tokens([added_token("<s>", special=True), added_token("the")]).spec
    return spec | {"normalizer": {"type": "NFC"}, "model": spec["model"] | {"ignore_merges": True}}
