"""Trainer, TRL, PEFT, torch.compile and accelerate, on a model that has our table and tokenizer."""

import socket

import datasets
import peft
import pytest
import torch
import trl
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    DataCollatorForLanguageModeling,
    Trainer,
    TrainingArguments,
)

import hf_ext
from hf_ext.refit.texts import english
from tests.tiny_model import save_tiny_model

QUICK = {"max_steps": 4, "learning_rate": 0.01, "use_cpu": True, "report_to": [], "disable_tqdm": True}
CHAT = [
    {"role": "user", "content": "Who rose?"},
    {"role": "assistant", "content": "The river."},
    {"role": "user", "content": "When?"},
    {"role": "assistant", "content": "In spring 🦒"},
]


@pytest.fixture
def folder(tmp_path):
    save_tiny_model(tmp_path / "model")
    hf_ext.load_tokenizer(tmp_path / "model", pad_token="<|endoftext|>").save_pretrained(tmp_path / "model")
    return tmp_path / "model"


def train(model, tokenizer, output):
    rows = [tokenizer(text, truncation=True, max_length=48 + 2 * at) for at, text in enumerate(english())]
    trainer = Trainer(
        model,
        TrainingArguments(output, **QUICK),
        DataCollatorForLanguageModeling(tokenizer, mlm=False),
        rows,
        processing_class=tokenizer,
    )
    return trainer.train().training_loss


def test_trainer_learns_what_it_learns_with_stock_and_saves_both(folder, tmp_path):
    hf_ext.load_tokenizer(folder).save_pretrained(tmp_path / "portable", portable=True)
    stock = AutoModelForCausalLM.from_pretrained(folder)
    model, tokenizer = hf_ext.load(folder)
    before = model.get_input_embeddings().weight.clone()
    loss = train(model, tokenizer, tmp_path / "ours")

    assert loss == pytest.approx(train(stock, AutoTokenizer.from_pretrained(tmp_path / "portable"), tmp_path))
    saved, saved_tokenizer = hf_ext.load(tmp_path / "ours" / "checkpoint-4")
    assert saved_tokenizer.get_vocab() == tokenizer.get_vocab()
    assert not torch.equal(saved.get_input_embeddings().weight, before)
    torch.testing.assert_close(saved.state_dict(), stock.state_dict())


@pytest.mark.parametrize("template", ["chatml", "SmolLM2's own"])
def test_sft_trainer_learns_only_the_replies_and_their_stop_tokens(template, folder, smollm2, tmp_path):
    model, tokenizer = hf_ext.load(folder)
    if template == "chatml":
        hf_ext.set_chat_template(tokenizer, template, model)
    else:
        tokenizer = smollm2
        model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    trainer = trl.SFTTrainer(
        model,
        trl.SFTConfig(tmp_path / "sft", assistant_only_loss=True, bf16=False, **QUICK),
        train_dataset=datasets.Dataset.from_dict({"messages": [CHAT] * 4}),
        processing_class=tokenizer,
    )
    batch = next(iter(trainer.get_train_dataloader()))
    # TRL swaps in its own form of SmolLM2's template, which also marks the line break after a turn.
    learned = tokenizer.decode(batch["labels"][0]).replace("<|im_end|>\n", "<|im_end|>")
    assert learned == "The river.<|im_end|>In spring 🦒<|im_end|>"
    before = model(input_ids=batch["input_ids"], labels=batch["labels"]).loss
    trainer.train()
    assert model(input_ids=batch["input_ids"], labels=batch["labels"]).loss < before


@pytest.mark.parametrize(
    "options",
    [
        {"target_modules": ["q_proj", "v_proj"]},
        {"target_modules": ["q_proj", "embed_tokens"]},
        {"target_modules": ["q_proj"], "modules_to_save": ["embed_tokens"]},
        {"target_modules": ["q_proj"], "trainable_token_indices": [300, 301]},
    ],
    ids=["attention", "table", "whole table", "some rows"],
)
def test_a_lora_adapter_trained_on_our_model_loads_on_the_stock_one(options, folder, tmp_path):
    model, tokenizer = hf_ext.load(folder)
    batch = tokenizer(english()[0][:100], return_tensors="pt")
    before = model(**batch).logits
    adapted = peft.get_peft_model(model, peft.LoraConfig(task_type="CAUSAL_LM", **options))
    train(adapted, tokenizer, tmp_path / "lora")

    after = adapted.eval()(**batch).logits
    stock = peft.PeftModel.from_pretrained(
        AutoModelForCausalLM.from_pretrained(folder), tmp_path / "lora" / "checkpoint-4"
    )
    assert not torch.allclose(after, before, atol=1e-3)
    torch.testing.assert_close(stock(**batch).logits, after)
    assert isinstance(adapted.merge_and_unload().get_input_embeddings(), hf_ext.TokenEmbedding)


def test_torch_compile_takes_an_attached_model_as_one_graph(folder):
    model, tokenizer = hf_ext.load(folder)
    batch = tokenizer(english()[0][:100], return_tensors="pt")
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(compiled(**batch).logits, model(**batch).logits)


def test_torch_compile_trains_new_rows(folder):
    def gradients(compiling):
        model, _ = hf_ext.load(folder)
        ids = torch.arange(380, 400)[None]
        with hf_ext.train_new_rows(model, 390):
            run = torch.compile(model, backend="aot_eager", fullgraph=True) if compiling else model
            run(ids, labels=ids).loss.backward()
            return [weight.grad.clone() for weight in model.parameters() if weight.requires_grad]

    compiled = gradients(True)
    assert compiled[0].abs().sum() > 0
    torch.testing.assert_close(compiled, gradients(False))


def test_two_processes_train_new_rows_as_one_does(folder, python):
    script = """
        import json, torch, hf_ext
        from accelerate import Accelerator
        from accelerate.utils import gather_object

        accelerator = Accelerator(cpu=True)
        texts = ["the river rose in the spring that year", "there is nothing there to see at that hour"]

        def moved_rows(prepare, texts):
            model, tokenizer = hf_ext.load("model")
            before = model.get_input_embeddings().weight.clone()
            ids = tokenizer(texts, truncation=True, max_length=10, return_tensors="pt").input_ids
            with hf_ext.train_new_rows(model, 260):
                rows = [weight for weight in model.parameters() if weight.requires_grad]
                prepared, optimizer = prepare(model, torch.optim.SGD(rows, lr=0.1))
                for _ in range(3):
                    optimizer.zero_grad()
                    prepared(ids, labels=ids).loss.backward()
                    optimizer.step()
            return model.get_input_embeddings().weight - before

        shared = moved_rows(accelerator.prepare, [texts[accelerator.process_index]])
        alone = moved_rows(lambda *both: both, texts)
        figures = [moves.abs().max().item() for moves in (shared[:260], shared[260:], shared - alone)]
        accelerator.print(json.dumps(gather_object([figures])))
        accelerator.end_training()
    """
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    processes = python(
        script,
        [*launcher, "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"],
        GLOO_SOCKET_IFNAME=socket.if_indextoname(1),
    )
    assert len(processes) == 2
    for old_rows, new_rows, difference in processes:
        assert old_rows == 0
        assert difference < 1e-5 < 1e-2 < new_rows
