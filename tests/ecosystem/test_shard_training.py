"""`Trainer` and `DataLoader` over shards."""

import pytest
import torch
from torch.utils.data import DataLoader, DistributedSampler
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, Trainer, TrainingArguments

import hf_ext
from hf_ext.cli import main

TEXTS = ["one", "two two", "three and three", "four", "five, five"]


@pytest.fixture
def windows(tmp_path):
    """One window of all the texts."""
    hf_ext.CharTokenizer().save_pretrained(tmp_path / "tokenizer", portable=True)
    (tmp_path / "a.txt").write_text("\n\n".join(TEXTS))
    with pytest.raises(SystemExit, match="0"):
        main(["encode", str(tmp_path / "tokenizer"), str(tmp_path / "a.txt"), "-o", str(tmp_path / "shards")])
    return hf_ext.ShardDataset(
        tmp_path / "shards", sum(len(text) + 2 for text in TEXTS), separate_documents=True
    )


def tiny(kind):
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes |= {"num_key_value_heads": 2, "head_dim": 16, "vocab_size": 128, "sliding_window": 6}
    config = AutoConfig.for_model(kind, initializer_range=0.1, pad_token_id=0, **sizes)
    return AutoModelForCausalLM.from_config(config).eval()


def documents_of(windows):
    return windows[0]["input_ids"][None].split([len(text) + 2 for text in TEXTS], dim=1)


@pytest.mark.parametrize("kind", ["qwen3", "mistral", "gemma3_text", "gpt_neox", "phi3", "olmo2"])
def test_each_family_keeps_packed_documents_apart(windows, kind):
    model = tiny(kind)
    (batch,) = DataLoader(windows, collate_fn=hf_ext.PackingCollator(model))
    alone = torch.cat([model(ids).logits for ids in documents_of(windows)], dim=1)
    torch.testing.assert_close(model(**batch).logits, alone, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("load", [lambda _: None, hf_ext.load_tokenizer, AutoTokenizer.from_pretrained])
def test_the_loss_of_trainer_is_that_of_the_documents_alone(windows, tmp_path, load):
    model = tiny("llama")
    losses = [(model(ids, labels=ids).loss.item(), ids.shape[1] - 1) for ids in documents_of(windows)]
    options = TrainingArguments(tmp_path / "run", max_steps=1, save_strategy="no", use_cpu=True)
    trainer = Trainer(
        model,
        options,
        train_dataset=windows,
        data_collator=hf_ext.PackingCollator(model),
        processing_class=load(tmp_path / "tokenizer"),
    )
    expected = sum(loss * count for loss, count in losses) / sum(count for _, count in losses)
    assert trainer.train().training_loss == pytest.approx(expected, rel=1e-5)


def test_samplers_and_spawned_workers_give_each_window_once(windows, tmp_path):
    windows = hf_ext.ShardDataset(tmp_path / "shards", 4)
    seen = []
    for rank, options in enumerate([{}, {"num_workers": 1, "multiprocessing_context": "spawn"}]):
        loader = DataLoader(windows, 2, sampler=DistributedSampler(windows, 2, rank), **options)
        seen += [row for batch in loader for row in batch["input_ids"].tolist()]
    in_order = [window["input_ids"].tolist() for window in windows]
    assert seen != in_order and sorted(seen) == sorted(in_order)
