"""LoRA, the lists to copy, and the replay data."""

import math
from functools import partial

import pytest
import torch

import hf_ext
from hf_ext.refit.recipe.lora import adaptable_layers, lora
from hf_ext.refit.recipe.replay import Replay
from hf_ext.refit.recipe.windows import Windows
from hf_ext.refit.train.body import final_states
from hf_ext.refit.train.device import quickest_precision
from hf_ext.refit.train.loop import Budget
from hf_ext.refit.train.original import Original
from tests.chats import user
from tests.tiny_model import invented_text, save_tiny_model

USES = torch.bincount(torch.tensor([1, 2]), minlength=400)
IDS = torch.tensor([[0, 5, 300, 7]])


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_lora_starts_as_no_change_and_merges_into_the_same_logits(tmp_path, kind):
    model = hf_ext.load(save_tiny_model(tmp_path, kind))[0]
    original = model(IDS).logits
    with lora(adaptable_layers(model), lambda: None) as factors:
        teacher = Original(factors.values())
        assert torch.equal(model(IDS).logits, original)
        for factor in factors.values():
            torch.nn.init.normal_(factor.requires_grad_(), std=0.1)
        with teacher.in_place():
            assert torch.equal(model(IDS).logits, original)
        adapted = model(IDS).logits

    assert not torch.allclose(adapted, original, atol=0.01)
    torch.testing.assert_close(model(IDS).logits, adapted)


def test_lora_learns_nothing_in_the_main_direction_of_the_replay_data():
    layer, main = torch.nn.Linear(16, 8), torch.nn.functional.normalize(torch.randn(16), dim=0)
    replayed = 100 * torch.randn(64, 1) * main + 0.01 * torch.randn(64, 16)
    probes = torch.stack([main, torch.randn(16)])
    before = layer(probes)
    with lora({"layer": layer}, lambda: layer(replayed)) as factors:
        optimizer = torch.optim.SGD([factor.requires_grad_() for factor in factors.values()], 0.01)
        for _ in range(5):
            optimizer.zero_grad()
            layer(probes).sum().backward()
            optimizer.step()
    spared, learned = (layer(probes) - before).abs().amax(1)
    assert spared < learned / 100


def test_a_layer_that_the_caller_froze_takes_no_lora(tmp_path):
    model = hf_ext.load(save_tiny_model(tmp_path))[0]
    model.model.layers[0].requires_grad_(False)
    assert {name.split(".")[0] for name in adaptable_layers(model)} == {"1"}


def test_the_original_answers_as_before_while_the_whole_body_learns(tmp_path):
    model = hf_ext.load(save_tiny_model(tmp_path))[0]
    before, teacher = model(IDS).logits, Original(model.model.layers.parameters())
    model.model.layers[0].mlp.up_proj.weight.data *= 2
    learned = model(IDS).logits
    with teacher.in_place():
        assert torch.equal(model(IDS).logits, before)
    assert torch.equal(model(IDS).logits, learned) and not torch.equal(learned, before)


def test_the_replay_data_holds_what_is_to_be_kept_and_drifts_when_the_body_moves_or_new_tokens_come(tmp_path):
    model, tokenizer = hf_ext.load(save_tiny_model(tmp_path))
    kept = ["Der Bote kam.", {"messages": [user("Wer kam?"), {"role": "assistant", "content": "Der Bote."}]}]
    held = Replay(model, tokenizer, USES, kept, chats=True, rounds=1)
    texts = tokenizer.batch_decode(held.windows)

    for start in ("<|endoftext|>Der Bote kam.\n", "Wer kam?<|endoftext|>Der Bote.<|endoftext|>"):
        assert any(text.startswith(start) for text in texts)
    assert len(texts) == 2 + 16 + 32

    def drift(new_logit=-1e4):
        return held.drift(
            4, partial(final_states, model), lambda states: torch.full((len(states), 1), new_logit)
        ).item()

    assert drift() == pytest.approx(0, abs=1e-6)
    # A new token that is 100 nats up takes that, less the log of the old tokens' odds: about 400.
    assert drift(100.0) == pytest.approx(100 - math.log(400), abs=0.3)
    model.model.layers[0].mlp.up_proj.weight.data *= 2
    assert drift() > 1e-3


@pytest.mark.parametrize(("offset", "dtype"), [(0, torch.bfloat16), (100, torch.float32)])
def test_a_body_that_bfloat16_upsets_trains_in_float32(tmp_path, monkeypatch, offset, dtype):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    model = hf_ext.load(save_tiny_model(tmp_path, "phi"))[0]
    model.model.layers[0].mlp.fc2.bias.data += offset  # a layer norm takes it off again, if it has the digits
    with quickest_precision(model, torch.arange(100)[None])():
        assert model(IDS).logits.dtype == dtype


def test_a_long_run_rehearses_on_more_text(tmp_path):
    model, tokenizer = hf_ext.load(save_tiny_model(tmp_path))
    budgets = [Budget(10, None), Budget(10, 300), Budget(60, None), Budget(10, 1200)]
    assert [budget.rounds(on_cpu=True) for budget in budgets] == [1, 1, 4, 4]
    assert budgets[0].rounds(on_cpu=False) == 4
    held = Replay(model, tokenizer, USES, [], chats=False, rounds=4)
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


@pytest.mark.parametrize("context", [9, 33, 2048])
def test_lists_hold_every_token_and_mask_only_what_was_said_before(context):
    torch.manual_seed(0)
    lists, mask = Windows(torch.arange(100, 1900), 0, context, torch.arange(1900, 2100)).lists()
    assert lists.shape[1] <= context
    assert set(lists[:, 1:][mask].tolist()) >= set(range(1900, 2100))
    for row, at in mask.nonzero().tolist():
        assert (lists[row, :at].unfold(0, 2, 1) == lists[row, at : at + 2]).all(1).any()


def test_an_old_token_that_the_corpus_hardly_uses_gets_its_head_row_back(tmp_path):
    model, tokenizer = hf_ext.load(save_tiny_model(tmp_path))
    before, text = model.lm_head.weight.detach().clone(), invented_text()
    hf_ext.extend(model, tokenizer, [text], 50, steps=8, show_progress=False)

    moved = (model.lm_head.weight[: len(before)] - before).norm(dim=1)
    uses = torch.bincount(torch.tensor(tokenizer.encode(text)))[: len(before)]
    assert moved[tokenizer.encode("QXZ{}")].max() < 1e-4
    assert moved[uses.argmax()] > 1e-2
