from base64 import b64encode

import pytest

from hf_ext.core.models.bpe.alphabet import ALPHABET
from hf_ext.core.text.patterns import Pattern
from hf_ext.engine.engine import Engine
from hf_ext.spec import recipes
from hf_ext.spec.added import added_token
from hf_ext.spec.spelling import BYTE_TOKENS
from hf_ext.spec.stages import with_steps
from hf_ext.training import merging
from tests.awkward import awkward_texts
from tools.charsmap import charsmap

PIECES = ["<unk>", "▁", *"abcdefghijklmnopqrstuvwxyz=,é", "or", "▁w", "=="]


def trained(recipe):
    plain = Engine(recipe)
    return merging.add_merges(plain, merging.count_corpus(plain, awkward_texts(0, 300)), 300).spec


def byte_bpe():
    spec = trained(recipes.byte_bpe(Pattern.QWEN, recipes.number(ALPHABET), []))
    return spec | {"normalizer": {"type": "NFKC"}, "model": spec["model"] | {"ignore_merges": True}}


def fallback_bpe():
    spec = trained(recipes.fallback_bpe(recipes.number([*BYTE_TOKENS, *PIECES]), []))
    return with_steps(spec, "normalizer", [{"type": "Prepend", "prepend": "▁"}, spec["normalizer"]])


def wordpiece():
    spec = recipes.wordpiece("<unk>")
    parts = dict.fromkeys(("clean_text", "handle_chinese_chars", "strip_accents", "lowercase"), True)
    vocab = recipes.number([*PIECES, *(f"##{piece}" for piece in PIECES)])
    return spec | {
        "normalizer": {"type": "BertNormalizer"} | parts,
        "model": spec["model"] | {"vocab": vocab},
    }


def unigram():
    spec = recipes.unigram()
    table = b64encode(charsmap({"e\u0301".encode(): "é", b"\n": " ", "™".encode(): "tm"})).decode()
    splits = [{"type": "WhitespaceSplit"}, spec["pre_tokenizer"] | {"prepend_scheme": "always"}]
    return with_steps(spec, "pre_tokenizer", splits) | {
        "normalizer": {"type": "Precompiled", "precompiled_charsmap": table},
        "model": spec["model"] | {"vocab": [[piece, -1.0] for piece in PIECES]},
    }


@pytest.fixture(scope="session", params=[byte_bpe, fallback_bpe, wordpiece, unigram])
def spec(request):
    """Between them, these tokenizers use every part of the core."""
    engine = Engine(request.param()).with_tokens([added_token("<s>", special=True), added_token("the")])
    assert engine.native
    return engine.spec
