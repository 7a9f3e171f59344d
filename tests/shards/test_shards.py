from itertools import pairwise

import numpy as np
import pytest

from hf_ext.engine import shards
from hf_ext.engine.options import EncodeOptions
from tests.awkward import awkward_texts

OPTIONS = EncodeOptions(missing_bytes="ignore")


@pytest.mark.parametrize(
    ("name", "dtype", "end_id"), [("gpt2", "uint16", 50256), ("xlm-roberta", "uint32", None)]
)
def test_shards_hold_every_document_in_order(pair_of, tmp_path, monkeypatch, name, dtype, end_id):
    monkeypatch.setattr(shards, "_BATCH_CHARACTERS", 3000)
    ours, reference = pair_of(name)
    texts = awkward_texts(9, 400)
    manifest = shards.write_shards(ours._engine, texts, tmp_path, OPTIONS, 2000, end_id)

    rows = []
    for shard in manifest["shards"]:
        ids, bounds = (np.load(tmp_path / shard[kind], mmap_mode="r") for kind in ("ids", "bounds"))
        assert ids.dtype == dtype and bounds[-2] < 2000
        rows += [ids[start:end].tolist() for start, end in pairwise(bounds)]
    assert rows == [encoding.ids + ([end_id] if end_id else []) for encoding in reference.encode_batch(texts)]
    assert len(manifest["shards"]) > 3
    assert (manifest["documents"], manifest["tokens"]) == (400, sum(map(len, rows)))


def test_a_failure_leaves_no_shard_behind(pair_of, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "_BATCH_CHARACTERS", 10)
    with pytest.raises(ValueError, match="surrogate"):
        shards.write_shards(pair_of("gpt2")[0]._engine, ["some words"] * 9 + ["\ud800"], tmp_path, OPTIONS, 2)
    assert not list(tmp_path.iterdir())
