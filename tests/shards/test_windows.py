import json
import pickle
import shutil
from itertools import chain
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader
from transformers import AutoConfig, AutoModelForCausalLM, DataCollatorWithPadding, default_data_collator

import hf_ext
from hf_ext import ShardDataset
from hf_ext.engine.options import EncodeOptions
from hf_ext.shards.chats import EncodedChat
from hf_ext.shards.encoding import DocumentEncoder
from hf_ext.shards.writing import write_shards
from tests.tiny_model import save_tiny_model

RELEASED = Path(__file__).parents[1] / "compatibility" / "saved" / "0.1.0"
TOKENIZER = hf_ext.CharTokenizer()
TEXTS = ["abc", "", "de", "fghijklmn", "o", "pqrs"]


def shards(folder, documents=TEXTS, shard_tokens=4):
    encoder = DocumentEncoder(TOKENIZER._engine, EncodeOptions(add_special_tokens=False))
    write_shards(encoder, documents, folder, shard_tokens)
    return folder


def spelled(ids):
    return "".join("_" if id_ == -100 else TOKENIZER.decode([id_]) for id_ in ids.tolist())


@pytest.mark.parametrize("shard_tokens", [1, 4, 100])
def test_item_k_is_the_kth_window_whatever_the_shards(tmp_path, shard_tokens):
    windows = ShardDataset(shards(tmp_path, shard_tokens=shard_tokens), 6)
    assert [spelled(item["input_ids"]) for item in windows] == ["abcdef", "ghijkl", "mnopqr"]
    assert len(windows) == 3
    assert windows[-1].keys() == {"input_ids", "labels"}
    assert spelled(windows[np.int64(-1)]["labels"]) == "mnopqr"
    assert windows[0]["input_ids"].dtype == windows[0]["labels"].dtype == torch.int64


@pytest.mark.parametrize("shard_tokens", [1, 4, 100])
def test_positions_start_again_and_labels_do_not_cross_documents(tmp_path, shard_tokens):
    windows = ShardDataset(shards(tmp_path, shard_tokens=shard_tokens), 6, separate_documents=True)
    positions = [item["position_ids"].tolist() for item in windows]
    assert positions == [[0, 1, 2, 0, 1, 0], [0, 1, 2, 3, 4, 5], [0, 1, 0, 0, 1, 2]]
    assert [spelled(item["labels"]) for item in windows] == ["_bc_e_", "_hijkl", "_n__qr"]


@pytest.mark.parametrize("shard_tokens", [1, 100])
def test_a_chat_is_learned_by_its_mask_and_a_text_whole(tmp_path, shard_tokens):
    chat = EncodedChat(TOKENIZER.encode("qqaa", add_special_tokens=False), [0, 0, 1, 1])
    windows = ShardDataset(shards(tmp_path, ["xyz", chat, "w", chat], shard_tokens), 6)
    assert [spelled(item["labels"]) for item in windows] == ["xyz__a", "aw__aa"]


def test_it_reads_the_shards_of_the_first_release():
    ids = list(chain(*(row for _, row in json.loads((RELEASED / "shards.expected.json").read_bytes()))))
    assert (
        torch.cat([item["input_ids"] for item in ShardDataset(RELEASED / "shards", 50)]).tolist() == ids[:150]
    )


def test_a_loader_shuffles_it_and_a_pickle_holds_no_ids(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    windows = ShardDataset(shards(Path("shards"), ["abcdefg" * 10_000], 100), 7000)
    monkeypatch.chdir("shards")
    expected = [item["input_ids"].tolist() for item in windows]
    pickled = pickle.dumps(windows)
    assert len(pickled) < 2000
    batches = list(DataLoader(pickle.loads(pickled), batch_size=5, shuffle=True))
    assert sorted(torch.cat([batch["input_ids"] for batch in batches]).tolist()) == sorted(expected)


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="it counts open files through /proc")
def test_many_shards_are_not_all_kept_open(tmp_path):
    before = len(list(Path("/proc/self/fd").iterdir()))
    windows = ShardDataset(shards(tmp_path, ["ab"] * 100, 1), 50)
    assert [spelled(item["input_ids"]) for item in windows] == ["ab" * 25] * 4
    assert len(list(Path("/proc/self/fd").iterdir())) < before + 100


def cut(path):
    path.write_bytes(path.read_bytes()[:-3])


def edit(**changes):
    return lambda path: path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("shards.json", Path.unlink, "it has no shards.json"),
        ("shards.json", cut, "not a manifest"),
        ("shards.json", edit(version=2), "upgrade hf-ext"),
        ("shards.json", edit(shards=[]), "counts 19 tokens, and lists 0"),
        ("shards.json", edit(shards=[{"tokens": 19}]), "malformed"),
        ("00002.ids.npy", Path.unlink, "00002.ids.npy is missing"),
        ("00002.ids.npy", cut, "00002.ids.npy is cut short"),
        ("00002.bounds.npy", lambda path: path.write_bytes(b""), "00002.bounds.npy is cut short"),
        ("00001.ids.npy", lambda path: np.save(path, [1, 2]), "holds 2 values"),
        ("00001.bounds.npy", lambda path: np.save(path, [0, 2]), "does not belong"),
        (".", shutil.rmtree, "no such folder"),
    ],
)
def test_a_folder_that_is_not_whole_is_refused(tmp_path, name, damage, message):
    damage(shards(tmp_path / "shards") / name)
    with pytest.raises((FileNotFoundError, ValueError), match=message):
        ShardDataset(tmp_path / "shards", 2)


@pytest.mark.parametrize(("length", "message"), [(0, "at least 1"), (2.0, "whole"), (20, "19 tokens do not")])
def test_a_length_that_gives_no_window_is_refused(tmp_path, length, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ShardDataset(shards(tmp_path), length)


@pytest.fixture(
    scope="module", params=[("llama", "sdpa"), ("llama", "eager"), ("gpt2", "sdpa")], ids="-".join
)
def model(request, tmp_path_factory):
    kind, attention = request.param
    folder = save_tiny_model(tmp_path_factory.mktemp("model"), kind)
    return AutoModelForCausalLM.from_pretrained(folder, attn_implementation=attention).requires_grad_(False)


def test_a_packed_document_has_the_logits_of_the_document_alone(model, tmp_path):
    windows = ShardDataset(shards(tmp_path), 9, separate_documents=True)
    (batch,) = DataLoader(windows, batch_size=2, collate_fn=hf_ext.PackingCollator(model))
    pieces = batch["input_ids"].flatten().split([3, 2, 4, 5, 1, 3])
    alone = torch.cat([model(piece[None]).logits[0] for piece in pieces])
    torch.testing.assert_close(model(**batch).logits.flatten(0, 1), alone)
    assert not torch.allclose(model(batch["input_ids"]).logits.flatten(0, 1), alone, atol=1e-3)
    del batch["labels"]  # GPT-2's loss logs a line, which breaks the graph
    compiled = torch.compile(model, fullgraph=True, backend="eager")
    torch.testing.assert_close(compiled(**batch).logits.flatten(0, 1), alone)


@pytest.mark.parametrize("collator", [None, default_data_collator, DataCollatorWithPadding(TOKENIZER)])
def test_any_other_collator_is_refused(tmp_path, collator):
    windows = ShardDataset(shards(tmp_path), 9, separate_documents=True)
    with pytest.raises(ValueError) as caught:
        list(DataLoader(windows, batch_size=1, collate_fn=collator))
    assert "PackingCollator" in f"{caught.value} {caught.value.__cause__}"


def test_other_calls_and_the_model_are_as_before(model, tmp_path):
    ids = torch.arange(3, 9)[None]
    call = {"attention_mask": torch.ones_like(ids), "position_ids": torch.tensor([[0, 1, 2, 0, 1, 2]])}
    before = model(ids, **call).logits
    ShardDataset(shards(tmp_path), 9, separate_documents=True)
    hf_ext.PackingCollator(model.train())
    assert all(module.training for module in model.modules())
    assert torch.equal(model.eval()(ids, **call).logits, before)


@pytest.mark.parametrize("kind", ["bloom", "mpt", "mamba", "qwen3_5_text"])
def test_a_model_that_cannot_keep_documents_apart_is_refused(kind):
    sizes = {"vocab_size": 128, "hidden_size": 32, "num_hidden_layers": 4, "num_attention_heads": 4}
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, intermediate_size=32, **sizes))
    with pytest.raises(ValueError, match="separate_documents=False"):
        hf_ext.PackingCollator(model)


def test_attention_that_reads_positions_only_in_one_row_gets_one_row(model, tmp_path):
    class LikeFlash(torch.nn.Module):
        get_input_embeddings = model.get_input_embeddings

        def forward(self, input_ids, **call):
            mask = torch.ones_like(input_ids) if len(input_ids) > 1 else None
            return model(input_ids, attention_mask=mask, **call)

    windows = ShardDataset(shards(tmp_path), 9, separate_documents=True)
    assert hf_ext.PackingCollator(LikeFlash())(list(windows))["input_ids"].shape == (1, 18)
