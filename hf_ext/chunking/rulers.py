"""From whatever a caller gives as a tokenizer to the functions that measure a text with it."""

import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import tokenizers
from transformers.tokenization_utils_base import PreTrainedTokenizerBase

from hf_ext.chunking.limits import place_of, sentence_settings
from hf_ext.core.chunk.cutter import Ruler
from hf_ext.engine.options import EncodeOptions
from hf_ext.spec.stages import steps
from hf_ext.storage.downloading import Place, find
from hf_ext.tokenizer import Tokenizer, engine_of
from hf_ext.tokenizer.backend import state_of
from hf_ext.tokenizer.engines import with_engine
from hf_ext.tokenizer.kinds import load_pipeline
from hf_ext.tokenizer.methods.counting import meter_of
from hf_ext.tokenizer.stock import from_stock

_TAKEN_OVER: WeakKeyDictionary[Any, tuple[Any, Any]] = WeakKeyDictionary()


def as_tokenizer(given: Any) -> Any:
    """One of transformers' classes, or of ours. Of a SentenceTransformer, its tokenizer."""
    if isinstance(given, Place):
        return _load(given)
    if isinstance(given, str | os.PathLike):
        path = Path(given)
        files = sorted(filter(Path.is_file, path.iterdir() if path.is_dir() else [path]))
        return _load_once(
            os.fspath(given), tuple((file.resolve(), file.stat().st_mtime_ns) for file in files)
        )
    tokenizer = given if isinstance(given, PreTrainedTokenizerBase) else getattr(given, "tokenizer", given)
    if not isinstance(tokenizer, PreTrainedTokenizerBase):
        hint = "; wrap it in PreTrainedTokenizerFast" if isinstance(tokenizer, tokenizers.Tokenizer) else ""
        raise TypeError(
            "expected a tokenizer of hf-ext or of transformers, or a model's name or folder; "
            f"got {type(tokenizer).__name__}{hint}"
        )
    return tokenizer


def ruler_of(tokenizer: Any) -> Ruler:
    ours = tokenizer if isinstance(tokenizer, Tokenizer) else _taken_over(tokenizer)
    if ours is None:
        return _stock_ruler(tokenizer)
    engine = engine_of(ours)
    # A chunk keeps a character that has no token; only the model's input loses it.
    plain = EncodeOptions((), False, tokenizer.split_special_tokens, missing_bytes="ignore")
    placed = plain._replace(columns=("offset_mapping",))
    return Ruler(
        lambda text: len(engine.encode_flat((text,), plain).ids),
        lambda text: (start for start, _ in engine.encode((text,), placed)[0]["offset_mapping"][0]),
        meter_of(engine, tokenizer.split_special_tokens),
    )


@lru_cache(4)
def _load_once(name: str, file_times: tuple[Any, ...]) -> Tokenizer:
    return _load(find(name))


def _load(place: Place) -> Tokenizer:
    """As the model's own library would: sentence-transformers may lowercase a text first."""
    tokenizer = load_pipeline(place)
    if not sentence_settings(place_of(tokenizer)).get("do_lower_case"):
        return tokenizer
    engine = engine_of(tokenizer)
    lowering = {"type": "Sequence", "normalizers": [{"type": "Lowercase"}, *steps(engine.spec, "normalizer")]}
    return with_engine(tokenizer, engine.with_stages(engine.spec | {"normalizer": lowering}))


def _taken_over(stock: Any) -> Tokenizer | None:
    """Kept until the stock tokenizer changes, since taking one over costs more than chunking a book."""
    if not isinstance(backend := getattr(stock, "backend_tokenizer", None), tokenizers.Tokenizer):
        return None
    with suppress(ValueError):  # it has logic of its own
        state = state_of(backend)
        if _TAKEN_OVER.get(stock, (None,))[0] != state:
            _TAKEN_OVER[stock] = state, None
            _TAKEN_OVER[stock] = state, from_stock(stock)
        ours: Tokenizer | None = _TAKEN_OVER[stock][1]
        return ours
    return None


def _stock_ruler(stock: Any) -> Ruler:
    def count_tokens(text: str) -> int:
        return len(stock(text, add_special_tokens=False, verbose=False)["input_ids"])

    def token_starts(text: str) -> list[int]:
        if not stock.is_fast:  # it gives no offsets, and these are only an estimate
            count = count_tokens(text)
            return [index * len(text) // count for index in range(count)]
        encoded = stock(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        return [start for start, _ in encoded["offset_mapping"]]

    return Ruler(count_tokens, token_starts)
