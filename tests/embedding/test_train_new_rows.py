import pytest
import torch
from accelerate import Accelerator
from transformers import AutoModelForCausalLM, Trainer, TrainingArguments

import hf_ext
from tests.tiny_model import placement_options, save_tiny_model

IDS = torch.tensor([[5, 400, 9, 401, 402, 400, 7, 401]])
TABLES = ("model.embed_tokens.weight", "lm_head.weight")


@pytest.fixture(scope="module", params=[True, False], ids=["tied", "untied"])
def folder(request, tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("model"), tied=request.param)


def grown(folder, **options):
    model, tokenizer = hf_ext.load(folder, **options)
    tokenizer.add_tokens(["zupchok", "whale", "novel"])
    hf_ext.grow_embeddings(model, tokenizer, 400)
    return model


def descend(model, accelerator=None):
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01, weight_decay=0.1)
    if accelerator:
        model, optimizer = accelerator.prepare(model, optimizer)
    for _ in range(5):
        loss = model(IDS, labels=IDS).loss
        accelerator.backward(loss) if accelerator else loss.backward()
        optimizer.step()
        optimizer.zero_grad()


@pytest.mark.parametrize("accelerated", [False, True])
def test_only_new_rows_learn_and_they_fold_back(folder, accelerated):
    model, before = grown(folder), grown(folder)
    with hf_ext.train_new_rows(model, 400) as table:
        assert isinstance(table, hf_ext.ExtendedEmbedding)
        torch.testing.assert_close(model(IDS).logits, before(IDS).logits)
        descend(model, Accelerator(cpu=True) if accelerated else None)
        inside = model(IDS).logits

    assert type(model.get_input_embeddings()) is hf_ext.TokenEmbedding
    assert type(model.lm_head) is torch.nn.Linear
    assert (model.lm_head.weight is table.weight) == model.config.tie_word_embeddings
    assert all(value.requires_grad for value in model.parameters())
    torch.testing.assert_close(model(IDS).logits, inside)
    assert model(IDS, labels=IDS).loss < before(IDS, labels=IDS).loss
    for (name, value), old in zip(model.state_dict().items(), before.state_dict().values(), strict=True):
        assert torch.equal(value[:400], old[:400])
        assert torch.equal(value, old) == (name not in TABLES)


def test_train_body_moves_the_layers_but_no_old_row(folder):
    model, before = grown(folder), grown(folder)
    with hf_ext.train_new_rows(model, 400, train_body=True):
        descend(model)
    assert not torch.equal(model.model.norm.weight, before.model.norm.weight)
    assert all(
        torch.equal(model.state_dict()[name][:400], before.state_dict()[name][:400]) for name in TABLES
    )


@pytest.mark.filterwarnings("ignore:Attempting to save a model with offloaded")
@pytest.mark.parametrize("placement", ["layers on disk", "all on disk"])
def test_an_offloaded_model_learns_the_same_rows(tmp_path, folder, placement):
    plain, offloaded = grown(folder), grown(folder, **placement_options(placement, tmp_path / "offload"))
    for model in (plain, offloaded):
        with hf_ext.train_new_rows(model, 400):
            descend(model)
    offloaded.save_pretrained(tmp_path / "saved")

    expected = plain(IDS).logits
    torch.testing.assert_close(offloaded(IDS).logits, expected)
    torch.testing.assert_close(AutoModelForCausalLM.from_pretrained(tmp_path / "saved")(IDS).logits, expected)


def test_a_model_saved_inside_the_block_is_stock_and_current(tmp_path, folder):
    model = grown(folder)
    with hf_ext.train_new_rows(model, 400):
        descend(model)
        model.save_pretrained(tmp_path)
        expected = model(IDS).logits
    stock, loading = AutoModelForCausalLM.from_pretrained(tmp_path, output_loading_info=True)

    assert not any(loading.values())
    torch.testing.assert_close(stock(IDS).logits, expected)


def test_trainer_resumes_to_the_rows_of_an_unbroken_run(tmp_path, folder):
    def run(**options):
        model = grown(folder)
        arguments = TrainingArguments(
            tmp_path, max_steps=4, save_steps=2, learning_rate=0.01, use_cpu=True, disable_tqdm=True
        )
        with hf_ext.train_new_rows(model, 400):
            Trainer(model, arguments, train_dataset=[{"input_ids": IDS[0], "labels": IDS[0]}] * 8).train(
                **options
            )
        return model.state_dict()

    unbroken = run()
    resumed = run(resume_from_checkpoint=str(tmp_path / "checkpoint-2"))
    for name in TABLES:
        assert not torch.equal(unbroken[name], grown(folder).state_dict()[name])
        torch.testing.assert_close(resumed[name], unbroken[name])


def test_a_half_precision_model_learns_in_float32(folder):
    model = grown(folder, dtype=torch.bfloat16)
    with hf_ext.train_new_rows(model, 400) as table:
        descend(model)
        rows = table.new_rows.detach()
    assert rows.dtype == torch.float32
    assert torch.equal(table.weight[400:], rows.bfloat16())


def test_an_error_inside_the_block_keeps_what_was_learned(folder):
    model = grown(folder)
    with pytest.raises(KeyboardInterrupt), hf_ext.train_new_rows(model, 400) as table:
        table.new_rows.data.fill_(1)
        raise KeyboardInterrupt
    assert table.weight[400:].eq(1).all()
    assert not hasattr(table, "new_rows")


def test_misuse_is_refused(folder):
    model = grown(folder)
    with pytest.raises(ValueError, match="grow_embeddings first"), hf_ext.train_new_rows(model, 403):
        pass
    with hf_ext.train_new_rows(model, 400) as table:
        with pytest.raises(ValueError, match="already inside"), hf_ext.train_new_rows(model, 400):
            pass
        with pytest.raises(ValueError, match="cannot grow or shrink inside"):
            hf_ext.grow_embeddings(model, table.tokenizer, 400)
