"""Writes a static model in a form that both model2vec and sentence-transformers load."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file

from hf_ext.core.pool.pooling import Table
from hf_ext.embedding.static_folder import (
    MODEL2VEC,
    SETTINGS_FILE,
    WEIGHTS_FILE,
    Pooling,
)
from hf_ext.storage.files import MODEL_CONFIG_FILE, TOKENIZER_FILE
from hf_ext.storage.origin import MODULES_FILE
from hf_ext.tokenizer.base import Tokenizer
from hf_ext.tokenizer.engines import engine_of

_MODULES = (
    {"idx": 0, "name": "0", "path": ".", "type": "sentence_transformers.models.StaticEmbedding"},
    {"idx": 1, "name": "1", "path": "1_Normalize", "type": "sentence_transformers.models.Normalize"},
)


def write_static(folder: Path, table: Table, tokenizer: Tokenizer, pooling: Pooling) -> None:
    """Straight into `folder`, which should be a stage."""
    engine = engine_of(tokenizer)
    if engine.id_limit != len(engine):
        raise ValueError("the tokenizer's ids have gaps, and model2vec needs one row for each token")
    save_file(_tensors(table, len(engine)), folder / WEIGHTS_FILE)
    tokenizer.save_pretrained(folder, portable=True)
    # sentence-transformers takes the limit from tokenizer.json, and model2vec from config.json.
    limit, side = pooling.max_length, pooling.truncation_side.title()
    truncation = {"direction": side, "max_length": limit, "strategy": "LongestFirst", "stride": 0}
    stages = {"truncation": None if limit is None else truncation, "padding": None}
    (folder / TOKENIZER_FILE).write_bytes(json.dumps(engine.spec | stages, ensure_ascii=False).encode())
    config = {"model_type": MODEL2VEC, "architectures": ["StaticModel"], "hidden_dim": table.rows.shape[1]}
    _write_json(folder / MODEL_CONFIG_FILE, config | _fields(pooling, "normalize", "max_length", "rules"))
    _write_json(folder / MODULES_FILE, _MODULES if pooling.normalize else _MODULES[:1])
    settings = _fields(pooling, "prompts", "default_prompt_name", "truncate_dim")
    _write_json(folder / SETTINGS_FILE, settings | {"similarity_fn_name": "cosine"})


def _tensors(table: Table, tokens: int) -> dict[str, Any]:
    """Without the spare rows that no token owns, which model2vec refuses."""
    rows, mapping, weights = table[:3]
    # sentence-transformers cannot average int8, and sums float16 coarsely. Weights make it use float32.
    if weights is None and rows.dtype != np.float32:
        weights = np.ones(tokens, np.float32)
    by_id = {"embeddings": rows} if mapping is None else {"mapping": mapping}
    by_id |= {} if weights is None else {"weights": weights}
    tensors = {"embeddings": rows} | {name: array[:tokens] for name, array in by_id.items()}
    return {name: np.ascontiguousarray(array) for name, array in tensors.items()}


def _fields(pooling: Pooling, *names: str) -> dict[str, Any]:
    return {name: getattr(pooling, name) for name in names}


def _write_json(path: Path, value: object) -> None:
    path.write_bytes(json.dumps(value, indent=2).encode() + b"\n")
