"""LoRA, the teacher, the repeats, and the text that holds a model to what it could do."""

import math

import pytest
import torch
from hf_ext.refit.recipe.low_rank_steps import LowRankSteps
from hf_ext.refit.recipe.mentions import Mentions, with_rivals
from hf_ext.refit.recipe.teacher import Teacher

import hf_ext
from hf_ext.refit.recipe import head_fit, learner, low_rank_steps, rehearsal, windows
from hf_ext.refit.recipe.head import OutputRows
from hf_ext.refit.recipe.lora import Factors, adaptable_layers, low_rank, switched_off, to_train
from hf_ext.refit.recipe.trigrams import Trigrams
from hf_ext.refit.train.loop import Budget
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


def test_the_rehearsal_holds_what_is_to_be_kept_and_drifts_when_the_body_moves_or_new_tokens_come(tmp_path):
    model, tokenizer = hf_ext.load(save_tiny_model(tmp_path))
    kept = ["Der Bote kam.", {"messages": [user("Wer kam?"), {"role": "assistant", "content": "Der Bote."}]}]
    held = rehearsal.Rehearsal(model, tokenizer, 400, torch.tensor([1, 2]), kept, chats=True)
    texts = tokenizer.batch_decode(held.windows)

    for start in ("<|endoftext|>Der Bote kam.\n", "Wer kam?<|endoftext|>Der Bote.<|endoftext|>"):
        assert any(text.startswith(start) for text in texts)
    assert len(texts) == 2 + 16 + 32
    held.bears_rounding = False

    def drift(new_logit=-1e4):
        return held.drift(4, lambda states: torch.full((len(states), 1), new_logit)).item()

    assert drift() == pytest.approx(0, abs=1e-6)
    # A new token that is 100 nats up takes that, less the log of the old tokens' odds: about 400.
    assert drift(100.0) == pytest.approx(100 - math.log(400), abs=0.3)
    model.model.layers[0].mlp.up_proj.weight.data *= 2
    assert drift() > 1e-3


def read_by(layer, *scales):
    return lambda: layer(torch.randn(8, 64, 4) * torch.tensor(scales))


def test_a_lora_step_moves_a_layer_mostly_where_the_old_language_is_not():
    torch.manual_seed(0)
    layer, down, up = torch.nn.Linear(4, 4), torch.zeros(4, 4), torch.eye(4)
    optimizer = LowRankSteps({"down": down, "up": up})
    optimizer.whiten({layer: Factors(down, up)}, read_by(layer, 1, 1, 1, 1), read_by(layer, 1, 0, 0, 0))
    optimizer.param_groups[0]["lr"], down.grad = 1, torch.eye(4)
    optimizer.step()

    shared, *own = down.diagonal()
    assert max(own) < 2 * shared < 0
    assert torch.equal(up, torch.eye(4))


def test_a_wide_input_is_whitened_in_blocks(monkeypatch):
    monkeypatch.setattr(low_rank_steps, "_WIDEST_BLOCK", 3)
    layer, down, up = torch.nn.Linear(4, 4), torch.ones(4, 2), torch.zeros(2, 4)
    optimizer = LowRankSteps({"down": down, "up": up})
    optimizer.whiten({layer: Factors(down, up)}, read_by(layer, 1, 1, 1, 1), read_by(layer, 0, 0, 1, 1))

    assert [block.shape for block in optimizer.whitenings[down]] == [(2, 2), (2, 2)]
    assert down[:2].min() > 3 * down[2:].max() > 0


def test_a_layer_that_an_unfinished_run_had_adapted_goes_on_learning(tmp_path):
    model = hf_ext.load(save_tiny_model(tmp_path))[0]
    attention = model.model.layers[0].self_attn.q_proj
    with low_rank(adaptable_layers(model)) as factors:
        assert attention not in to_train(model, factors)
        factors["low_rank.0.self_attn.q_proj.up"][0, 0] = 1
        assert attention in to_train(model, factors)


@pytest.mark.parametrize("informed", [0, 1])
def test_the_teacher_learns_which_expert_to_trust(informed):
    torch.manual_seed(0)
    teacher = Teacher(Trigrams(torch.randint(20, (50_000,)), 21))
    for _ in range(60):
        truth, noise = 2 * torch.randn(2, 256, 21)
        columns = torch.nn.functional.pad(truth.softmax(1).multinomial(1).view(4, 64), (1, 0))
        targets = teacher.targets([noise, truth] if informed else [truth, noise], columns, torch.ones(4, 64))

    assert teacher.powers[[informed, 1 - informed]].tolist() == pytest.approx([1, 0], abs=0.1)
    assert (targets - truth.softmax(1)).abs().sum(1).mean() < 0.25


@pytest.mark.parametrize(("offset", "dtype"), [(0, torch.bfloat16), (100, torch.float32)])
def test_a_body_that_bfloat16_upsets_trains_in_float32(tmp_path, monkeypatch, offset, dtype):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    model, tokenizer = hf_ext.load(save_tiny_model(tmp_path, "phi"))
    model.model.layers[0].mlp.fc2.bias.data += offset  # a layer norm takes it off again, if it has the digits
    held = rehearsal.Rehearsal(model, tokenizer, 400, torch.tensor([1, 2]), [], chats=False)
    with held.precision():
        assert model(IDS).logits.dtype == dtype


def test_a_long_run_rehearses_on_more_text(tmp_path):
    model, tokenizer = hf_ext.load(save_tiny_model(tmp_path))
    budgets = [Budget(10, None), Budget(10, 300), Budget(60, None), Budget(10, 1200)]
    assert [budget.is_long(on_cpu=True) for budget in budgets] == [False, False, True, True]
    assert budgets[0].is_long(on_cpu=False)
    held = rehearsal.Rehearsal(model, tokenizer, 400, torch.tensor([1, 2]), [], chats=False, long_run=True)
    assert len(held.windows.unique(dim=0)) == 4 * 32


def test_text_to_keep_is_predicted_more_as_before(tmp_path):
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
    windows, foretold = Mentions(stream, torch.arange(1900, 2000), backgrounds).take(2)

    assert not backgrounds.any()
    assert foretold.sum(1).tolist() == [30, 30]
    for window, marks in zip(windows, foretold, strict=True):
        for first in marks.nonzero()[::3, 0].tolist():
            phrase = window[first : first + 4]
            assert (window[:first].unfold(0, 4, 1) == phrase).all(1).any()
            assert phrase[1:].max() >= 1900


@pytest.mark.parametrize("length", [8, 32, 128])
def test_the_last_fit_s_windows_foretell_every_token_even_one_that_the_corpus_lacks(length):
    torch.manual_seed(0)
    new, stream = torch.arange(1900, 2100), torch.cat([torch.arange(100, 2000), torch.arange(500, 700)])
    mentions = Mentions(stream, with_rivals(new, stream), torch.zeros(3, length, dtype=torch.long))
    windows, foretold = mentions.take_all()

    counts = torch.bincount(windows[:, 1:][foretold])
    assert counts[new].min() >= 2
    assert counts[500:700].min() >= 1 and not counts[710:1890].any()
    for row, at in foretold.nonzero().tolist():
        assert (windows[row, :at].unfold(0, 2, 1) == windows[row, at : at + 2]).all(1).any()


def test_following_its_input_row_makes_no_token_likelier_everywhere():
    torch.manual_seed(0)
    states = torch.randn(256, 16) + 200 * torch.eye(16)[3]  # as GPT-2's, far out in one direction
    pieces, stream = torch.randint(30, (10, 2)).tolist(), torch.randint(40, (500,))
    outputs = OutputRows(torch.nn.Linear(16, 40), pieces, 30, stream, states, lambda logits: logits, False)
    change, before = torch.randn(10, 16), outputs.rows.clone()
    outputs.start_following(change, states)
    moved = states @ (outputs.rows - before)[outputs.old_count :].T
    assert moved.mean(0).abs().max() < 0.01
    assert moved.std(0).min() > 0.3


def test_the_teacher_s_share_fades_in_a_long_run(tmp_path, monkeypatch):
    real, shares = OutputRows.loss, []

    def noted(outputs, states, windows, copied, softness):
        shares.append(softness)
        return real(outputs, states, windows, copied, softness)

    monkeypatch.setattr(learner, "_TAUGHT_STEPS", 1)
    monkeypatch.setattr(learner, "_FADING_STEPS", 2)
    monkeypatch.setattr(OutputRows, "loss", noted)
    hf_ext.extend(
        *hf_ext.load(save_tiny_model(tmp_path)), [invented_text()], 50, steps=8, show_progress=False
    )
    assert shares == [0.8, 0.8, 0.4, 0, 0]


def test_an_old_token_that_the_corpus_hardly_uses_gets_its_head_row_back(tmp_path, monkeypatch):
    monkeypatch.setattr(head_fit, "_OPENING_MOVED", 1)
    model, tokenizer = hf_ext.load(save_tiny_model(tmp_path))
    before, text = model.lm_head.weight.detach().clone(), invented_text()
    hf_ext.extend(model, tokenizer, [text], 50, steps=8, show_progress=False)

    moved = (model.lm_head.weight[: len(before)] - before).norm(dim=1)
    uses = torch.bincount(torch.tensor(tokenizer.encode(text)))[: len(before)]
    assert moved[tokenizer.encode("QXZ{}")].max() < 1e-4
    assert moved[uses.argmax()] > 1e-2
