"""LoRA, the repeats, and the text that holds a model to what it could do."""

import pytest
import torch

import hf_ext
from hf_ext.extending.recipe import learner, rehearsal, windows
from hf_ext.extending.recipe.low_rank import adaptable_layers, low_rank, switched_off
from hf_ext.extending.recipe.mentions import Mentions
from hf_ext.extending.recipe.output_rows import OutputRows
from hf_ext.extending.training import Budget
from tests.chats import user
from tests.tiny_model import invented_text, save_tiny_model

IDS = torch.tensor([[0, 5, 300, 7]])


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_lora_starts_as_no_change_and_merges_into_the_same_logits(tmp_path, kind):
    model = hf_ext.load(save_tiny_model(tmp_path, kind))[0]
    original = model(IDS).logits
    with low_rank(adaptable_layers(model)) as factors:
        assert torch.equal(model(IDS).logits, original)
        for factor in factors.values():
            torch.nn.init.normal_(factor.requires_grad_(), std=0.1)
        with switched_off(factors.values()):
            assert torch.equal(model(IDS).logits, original)
        adapted = model(IDS).logits

    assert not torch.allclose(adapted, original, atol=0.01)
    torch.testing.assert_close(model(IDS).logits, adapted)


def test_a_layer_that_the_caller_froze_takes_no_lora(tmp_path):
    model = hf_ext.load(save_tiny_model(tmp_path))[0]
    model.model.layers[0].requires_grad_(False)
    assert {name.split(".")[0] for name in adaptable_layers(model)} == {"1"}


def test_only_tokens_that_go_on_from_a_repeat_count_as_copied():
    torch.manual_seed(0)
    plain = windows.Windows(torch.arange(1, 6401), 0, 2048).take(100, 64)
    repeated, copied = windows.with_repeats(plain)

    assert 10 < copied.any(1).sum() < 90
    for before, row, marks in zip(plain.tolist(), repeated.tolist(), copied.tolist(), strict=True):
        assert marks == [row[at - 1] in row[: at - 1] for at in range(1, len(row))]
        assert row[:41] == before[:41] and (any(marks) or row == before)


def test_the_rehearsal_holds_what_is_to_be_kept_and_drifts_only_when_the_body_moves(tmp_path):
    model, tokenizer = hf_ext.load(save_tiny_model(tmp_path))
    kept = ["Der Bote kam.", {"messages": [user("Wer kam?"), {"role": "assistant", "content": "Der Bote."}]}]
    held = rehearsal.Rehearsal(model, tokenizer, 400, torch.tensor([1, 2]), kept, chats=True)
    texts = tokenizer.batch_decode(held.windows)

    for start in ("<|endoftext|>Der Bote kam.\n", "Wer kam?<|endoftext|>Der Bote.<|endoftext|>"):
        assert any(text.startswith(start) for text in texts)
    assert len(texts) == 2 + 16 + 32
    assert held.drift(4).item() == pytest.approx(0, abs=1e-6)
    model.model.layers[0].mlp.up_proj.weight.data *= 2
    assert held.drift(4).item() > 1e-3


@pytest.mark.parametrize("train_body", [False, True])
def test_layers_never_learn_from_guesses_that_they_made_themselves(tmp_path, monkeypatch, train_body):
    """On SmolLM2, 50 such steps left Chinese 13% worse than steps with few guesses."""
    monkeypatch.setattr(learner, "_STEPS_BEFORE_LOW_RANK", 3)
    model, tokenizer = hf_ext.load(save_tiny_model(tmp_path))
    real, steps = learner.OutputRows.loss, []

    def noted(outputs, states, windows, copied, guessing):
        steps.append(guessing)
        return real(outputs, states, windows, copied, guessing)

    monkeypatch.setattr(learner.OutputRows, "loss", noted)
    hf_ext.extend(
        model, tokenizer, [invented_text()], 50, steps=8, train_body=train_body, show_progress=False
    )
    assert [bool(guessing) for guessing in steps] == [not train_body] * 3 + [False] * 2


def test_a_long_run_rehearses_on_more_text(tmp_path):
    model, tokenizer = hf_ext.load(save_tiny_model(tmp_path))
    budgets = [Budget(10, None), Budget(10, 300), Budget(60, None), Budget(10, 1200)]
    assert [budget.is_long(on_cpu=True) for budget in budgets] == [False, False, True, True]
    assert budgets[0].is_long(on_cpu=False)
    held = rehearsal.Rehearsal(model, tokenizer, 400, torch.tensor([1, 2]), [], chats=False, long_run=True)
    assert len(held.windows.unique(dim=0)) == 4 * 32


def test_text_to_keep_is_predicted_more_as_before(tmp_path, monkeypatch):
    monkeypatch.setattr(learner, "_STEPS_BEFORE_LOW_RANK", 0)
    source, kept = save_tiny_model(tmp_path), ["0123456789 " * 11] * 200
    model, tokenizer = hf_ext.load(source)
    ids = torch.tensor([[0, *tokenizer.encode(kept[0])]])
    before = model(ids).logits.log_softmax(2)

    def moved(**options):
        model, tokenizer = hf_ext.load(source)
        hf_ext.extend(model, tokenizer, [invented_text()], 50, steps=40, show_progress=False, **options)
        model.lm_head = hf_ext.load(source)[0].lm_head
        return (before.exp() * (before - model(ids).logits.log_softmax(2))).sum().item()

    assert moved(keep=kept) < 0.9 * moved()


def test_a_mention_is_foretold_only_by_the_same_phrase_earlier_and_holds_a_new_token():
    torch.manual_seed(0)
    stream, backgrounds = torch.arange(100, 2000), torch.zeros(3, 128, dtype=torch.long)
    windows, foretold = Mentions(stream, 1900, backgrounds).take(2)

    assert not backgrounds.any()
    assert foretold.sum(1).tolist() == [30, 30]
    for window, marks in zip(windows, foretold, strict=True):
        for first in marks.nonzero()[::3, 0].tolist():
            phrase = window[first : first + 4]
            assert (window[:first].unfold(0, 4, 1) == phrase).all(1).any()
            assert phrase[1:].max() >= 1900


@pytest.mark.parametrize("length", [8, 32, 128])
def test_the_drill_s_windows_foretell_every_token_even_one_that_the_corpus_lacks(length):
    torch.manual_seed(0)
    tokens = torch.arange(1900, 2100)
    mentions = Mentions(torch.arange(100, 2000), 1900, torch.zeros(3, length, dtype=torch.long))
    windows, foretold = mentions.all_of(tokens)

    assert torch.bincount(windows[:, 1:][foretold])[tokens].min() >= 2
    for row, at in foretold.nonzero().tolist():
        assert (windows[row, :at].unfold(0, 2, 1) == windows[row, at : at + 2]).all(1).any()


def test_following_its_input_row_makes_no_token_likelier_everywhere():
    torch.manual_seed(0)
    states = torch.randn(256, 16) + 200 * torch.eye(16)[3]  # as GPT-2's, far out in one direction
    pieces, stream = torch.randint(30, (10, 2)).tolist(), torch.randint(40, (500,))
    outputs = OutputRows(torch.nn.Linear(16, 40), pieces, 30, stream, states, lambda logits: logits, False)
    change, before = torch.randn(10, 16), outputs.rows.clone()
    outputs.choose_input_share(change, states)
    outputs.follow_inputs(change)
    moved = states @ (outputs.rows - before)[outputs.old_count :].T
    assert moved.mean(0).abs().max() < 0.01
    assert moved.std(0).min() > 0.3
