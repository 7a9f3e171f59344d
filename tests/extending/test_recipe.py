"""LoRA, the repeats, and the text that holds a model to what it could do."""

import pytest
import torch

import hf_ext
from hf_ext.extending.recipe import learner, rehearsal, windows
from hf_ext.extending.recipe.low_rank import adaptable_layers, low_rank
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
