"""Copies of a tokenizer in other processes, and the fingerprints that caches are keyed by."""

import copy
import pickle
from functools import partial

import datasets
import pytest
from datasets.fingerprint import Hasher
from torch.utils.data import DataLoader
from transformers import DataCollatorWithPadding

from hf_ext.refit.texts import english
from hf_ext.tokenizer.kinds import KINDS
from tests.ecosystem.kinds import TEXTS, trained


def use(tokenizer):
    tokenizer(TEXTS, padding=True, truncation=True, max_length=8, return_offsets_mapping=True).word_ids(0)
    tokenizer(TEXTS[0] * tokenizer.model_max_length)
    tokenizer.apply_chat_template([{"role": "user", "content": "Hi"}])
    tokenizer.decode(DataCollatorWithPadding(tokenizer)([tokenizer(text) for text in TEXTS])["input_ids"])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda original: pickle.loads(pickle.dumps(original))])
def test_a_copy_is_equal_and_separate(kind, duplicate):
    tokenizer = trained(kind)
    other = duplicate(tokenizer)
    assert (type(other), other(TEXTS)) == (type(tokenizer), tokenizer(TEXTS))
    other.add_special_tokens({"mask_token": "<only-there>"})
    assert (len(other) - len(tokenizer), tokenizer.mask_token) == (1, None)


@pytest.mark.parametrize("kind", KINDS)
def test_use_changes_neither_pickle_nor_fingerprint(kind):
    tokenizer = trained(kind)
    tokenizer.model_max_length = 32
    before = pickle.dumps(tokenizer), Hasher.hash(tokenizer)
    use(tokenizer)
    assert (pickle.dumps(tokenizer), Hasher.hash(tokenizer)) == before
    tokenizer.add_tokens(["another"])
    assert Hasher.hash(tokenizer) != before[1]


def test_datasets_map_hits_its_cache_in_a_second_run(python, tmp_path):
    trained("byte-bpe").save_pretrained(tmp_path / "tokenizer")
    datasets.Dataset.from_dict({"text": list(english())}).save_to_disk(tmp_path / "dataset")
    script = """
        import json, datasets, hf_ext

        def encode(rows, tokenizer):
            print(file=open("calls", "a"), flush=True)
            return tokenizer(rows["text"], truncation=True, max_length=16)

        options = {"fn_kwargs": {"tokenizer": hf_ext.load_tokenizer("tokenizer")}}
        mapped = datasets.load_from_disk("dataset").map(encode, batched=True, num_proc=2, **options)
        print(json.dumps([list(mapped["input_ids"]), len(open("calls").read())]))
    """
    expected = trained("byte-bpe")(list(english()), truncation=True, max_length=16).input_ids
    assert [python(script, PYTHONHASHSEED=seed) for seed in "12"] == [[expected, 2]] * 2


@pytest.mark.parametrize(("kind", "start"), [("byte-bpe", "fork"), ("bpe", "fork"), ("byte-bpe", "spawn")])
def test_dataloader_workers(kind, start):
    texts, encode = list(english()), partial(trained(kind), padding=True, return_tensors="pt")
    expected = [encode(texts[at : at + 2]) for at in range(0, len(texts), 2)]
    batches = list(
        DataLoader(texts, 2, collate_fn=encode, num_workers=2, multiprocessing_context=start, timeout=200)
    )
    assert [batch.input_ids.tolist() for batch in batches] == [batch.input_ids.tolist() for batch in expected]
    assert batches[-1].tokens(0) == expected[-1].tokens(0)
