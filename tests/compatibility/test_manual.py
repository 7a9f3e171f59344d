"""Programs written from the manual of 0.2.0, with the names and arguments that it shows."""

import json

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import hf_ext
from hf_ext.cli import main
from tests.tiny_model import invented_text, save_tiny_model

TEXTS = ["The ferry leaves the north pier at seven.", "The last ferry comes back at eleven."] * 20
CHAT = [{"role": "user", "content": "When?"}, {"role": "assistant", "content": "At seven."}]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(*words):
    with pytest.raises(SystemExit) as ended:
        main(list(map(str, words)))
    assert ended.value.code == 0


def test_training_a_tokenizer_and_making_shards(tmp_path):
    (tmp_path / "corpus.txt").write_text("\n\n".join(TEXTS))
    command("train", "corpus.txt", "--kind", "byte-bpe", "--vocab-size", 280, "-o", "mine", "--portable")
    command("encode", "mine", "corpus.txt", "-o", "shards", "--append-eos", "--split-special-tokens")
    tokenizer = hf_ext.ByteBPETokenizer.train(["corpus.txt"], vocab_size=280)
    window = hf_ext.ShardDataset("shards", length=32)[0]

    assert tokenizer.merges == hf_ext.load_tokenizer("mine").merges
    assert tokenizer.decode(window["input_ids"]).startswith(f"<bos>{TEXTS[0]}<eos>")
    assert (
        AutoTokenizer.from_pretrained("mine").encode(TEXTS[0]) == tokenizer.encode_flat(TEXTS[:1])[0].tolist()
    )
    assert len(tokenizer.train_more(["o barco, o barco, o barco"], new_tokens=4)) == 284


def test_chats_with_masks_a_collator_and_a_stream():
    tokenizer = hf_ext.ByteBPETokenizer.train(TEXTS, vocab_size=280)
    hf_ext.set_chat_template(tokenizer, "chatml", system="Be brief.")
    batch = tokenizer.apply_chat_template(
        CHAT, return_assistant_tokens_mask=True, sanitize_control_tokens=True
    )
    labels = hf_ext.ChatCollator(tokenizer, max_length=512)([{"messages": CHAT}])["labels"]
    decoder = tokenizer.stream_decoder()

    assert tokenizer.decode(labels[0]) == "At seven.<|im_end|>"
    assert sum(batch["assistant_masks"]) == (labels != -100).sum()
    assert "".join(map(decoder.step, batch["input_ids"])) + decoder.flush() == tokenizer.decode(
        batch["input_ids"]
    )


def test_growing_a_table_and_training_its_new_rows(tmp_path):
    model, tokenizer = hf_ext.load(save_tiny_model(tmp_path / "model"), device_map="cpu")
    first_new_id = len(tokenizer)
    tokenizer.add_tokens(["<|tool|>"])
    hf_ext.grow_embeddings(model, tokenizer, first_new_id)
    with hf_ext.train_new_rows(model, first_new_id):
        assert sum(value.numel() for value in model.parameters() if value.requires_grad) == 32
    (reply,) = hf_ext.generate(model, tokenizer, [CHAT[:1]], max_new_tokens=4, seed=0)
    assert "".join(hf_ext.stream(model, tokenizer, CHAT[:1], max_new_tokens=4, seed=0)) == reply.text


def test_extending_and_trimming(tmp_path):
    model, tokenizer = hf_ext.load(save_tiny_model(tmp_path / "model"))
    extended = hf_ext.extend(model, tokenizer, [invented_text()], new_tokens=20, minutes=0, output="he")
    trimmed = hf_ext.trim(model, tokenizer, TEXTS, vocab_size=300, output="small")
    ids = torch.tensor([tokenizer.encode(TEXTS[0])])

    assert extended.after.corpus.tokens_per_byte < extended.before.corpus.tokens_per_byte
    assert json.loads(json.dumps(extended.to_dict()))["notes"] == extended.notes and not extended.interrupted
    assert (trimmed.before.tokens, trimmed.after.tokens, len(trimmed.id_map)) == (420, 300, 300)
    torch.testing.assert_close(AutoModelForCausalLM.from_pretrained("small")(ids).logits, model(ids).logits)


def test_inspecting(tmp_path):
    folder = str(save_tiny_model(tmp_path / "model"))
    assert "tide" in json.dumps(hf_ext.explain(folder, "the tide").to_dict())
    assert "<html" in hf_ext.stats([folder], {"ferries": TEXTS}).to_html()
