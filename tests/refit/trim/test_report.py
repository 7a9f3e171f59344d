"""The report's figures, against those of the trimmed model itself."""

import copy
import json
import math

import pytest
import torch

import hf_ext
from hf_ext.refit.choose.usage import count_usage
from hf_ext.tokenizer import engine_of
from tests.families import lines_in, our_tokenizer, outputs, tiny

CORPUS = [*lines_in("Hebrew", 40), *lines_in("Latin", 40)]


def trim(model, tokenizer, corpus=CORPUS, size=None):
    return hf_ext.trim(model, tokenizer, iter(corpus), size, show_progress=False)


def trial(family, size):
    """The report's trial, its lines, the original pair, and a pair that was trimmed without those lines."""
    old = tiny(family, initializer_range=0.5)
    new, aside = copy.deepcopy(old), list(count_usage(engine_of(old[1]), CORPUS).aside)
    trim(*new, [line for line in CORPUS if line not in aside], size)
    return trim(*copy.deepcopy(old), size=size).set_aside, aside, old, new


def test_an_encoder_s_figures_are_those_of_a_model_trimmed_without_the_lines():
    found, lines, old, new = trial("BertModel", 150)
    vectors = [
        torch.stack([outputs(model, tokenizer.encode(line)).mean(0) for line in lines])
        for model, tokenizer in (old, new)
    ]
    cosines = torch.cosine_similarity(*vectors)

    assert found.lines == len(lines) == 8
    assert (
        found.cut_as_before == sum(old[1].tokenize(line) == new[1].tokenize(line) for line in lines) / 8 < 1
    )
    assert found.mean_cosine == pytest.approx(cosines.mean().item(), abs=1e-5)
    assert found.lowest_cosine == pytest.approx(cosines.min().item(), abs=1e-5)
    assert found.after.bits_per_byte is None


def test_a_causal_model_s_figures_are_those_of_a_model_trimmed_without_the_lines():
    found, lines, old, new = trial("PhiForCausalLM", 500)
    size = len("".join(lines).encode())
    for costs, (model, tokenizer) in ((found.before, old), (found.after, new)):
        rows = [torch.tensor([[0, *tokenizer.encode(line, add_special_tokens=False)]]) for line in lines]
        nats = sum(model(row, labels=row).loss.item() * (row.numel() - 1) for row in rows)
        assert costs.bits_per_byte == pytest.approx(nats / math.log(2) / size, rel=1e-5)
        assert costs.tokens_per_byte == sum(row.numel() - 1 for row in rows) / size
    assert found.mean_cosine is None


def test_repeating_the_corpus_does_not_flatter_the_figures():
    once, thrice = (trim(None, our_tokenizer("Unigram"), CORPUS * times, 150) for times in (1, 3))
    assert once.set_aside == thrice.set_aside


def test_lines_are_set_aside_from_all_over_a_long_corpus_in_bounded_memory():
    lines = (f"{number} {'x' * (2000 if number % 100 == 0 else 20)}" for number in range(15_000))
    aside = count_usage(engine_of(hf_ext.CharTokenizer()), lines).aside
    assert len(aside) == 500
    assert max(map(len, aside)) <= 1000
    assert {int(line.split()[0]) // 1500 for line in aside} == set(range(10))


@pytest.mark.parametrize(
    ("kind", "turns_into", "kept"),
    [("WordPiece", "##", 38), ("byte fallback", "<0xD0>", 0), ("byte-level", "<D0>", 0)],
)
def test_it_says_what_text_of_a_dropped_script_turns_into(kind, turns_into, kept):
    report = trim(None, our_tokenizer(kind))
    (script,) = report.dropped_scripts
    assert (script.name, script.tokens_kept) == ("Cyrillic", kept)
    assert turns_into in "".join(script.becomes)
    assert f"{script.example} → " in str(report)
    assert json.loads(json.dumps(report.to_dict()))["dropped_scripts"][0]["becomes"] == script.becomes


def test_it_warns_of_a_rare_script_a_large_loss_and_a_corpus_too_small_to_measure():
    def notes(model, tokenizer, corpus, size=None):
        return " ".join(trim(model, tokenizer, corpus, size).notes)

    assert notes(*tiny("BertModel"), CORPUS) == ""
    assert "pass --script Cyrillic" in notes(None, our_tokenizer("Unigram"), [*CORPUS, "д"])
    assert "fares clearly worse" in notes(*tiny("LlamaForCausalLM"), CORPUS, 270)
    assert "no loss was measured" in notes(None, our_tokenizer("Unigram"), CORPUS[:3])
