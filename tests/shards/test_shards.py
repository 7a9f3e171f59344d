from itertools import pairwise

import numpy as np
import pytest

from hf_ext.engine.options import EncodeOptions
from hf_ext.shards import writing
from hf_ext.shards.encoding import DocumentEncoder
from tests.awkward import awkward_texts

OPTIONS = EncodeOptions(missing_bytes="ignore")


@pytest.mark.parametrize(
    ("name", "dtype", "end_id"), [("gpt2", "uint16", 50256), ("xlm-roberta", "uint32", None)]
)
def test_shards_hold_every_document_in_order(pair_of, tmp_path, monkeypatch, name, dtype, end_id):
    monkeypatch.setattr(writing, "_BATCH_CHARACTERS", 3000)
    ours, reference = pair_of(name)
    texts = awkward_texts(9, 400)
    manifest = writing.write_shards(DocumentEncoder(ours._engine, OPTIONS, end_id), texts, tmp_path, 2000)

    rows = []
    for shard in manifest["shards"]:
        ids, bounds = (np.load(tmp_path / shard[kind], mmap_mode="r") for kind in ("ids", "bounds"))
        assert ids.dtype == dtype and bounds[-2] < 2000
        rows += [ids[start:end].tolist() for start, end in pairwise(bounds)]
    assert rows == [encoding.ids + ([end_id] if end_id else []) for encoding in reference.encode_batch(texts)]
    assert len(manifest["shards"]) > 3
    assert (manifest["documents"], manifest["tokens"]) == (400, sum(map(len, rows)))


def test_a_failure_leaves_no_shard_behind(pair_of, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_BATCH_CHARACTERS", 10)
    with pytest.raises(ValueError, match="surrogate"):
        writing.write_shards(
            DocumentEncoder(pair_of("gpt2")[0]._engine, OPTIONS), ["some words"] * 9 + ["\ud800"], tmp_path, 2
        )
    assert not list(tmp_path.iterdir())
