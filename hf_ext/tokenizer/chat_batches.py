"""Rendered chats as a BatchEncoding, with their assistant masks."""

from collections.abc import Callable, Mapping
from typing import Any

from transformers.tokenization_utils_base import BatchEncoding

from hf_ext.chat.applying import Rendered
from hf_ext.chat.masks.replies import token_mask
from hf_ext.engine.engine import Engine
from hf_ext.engine.renaming import renamed
from hf_ext.tokenizer.batches import LazyEncodings, RespelledEncoding, to_batch


def encode_rendered(
    encode: Callable[..., BatchEncoding], engine: Engine, texts: Any, names: Mapping[str, str], **options: Any
) -> BatchEncoding:
    """`encode` is the tokenizer. In the texts, its control tokens have the `names`, if there are any."""
    if not names:
        return encode(texts, add_special_tokens=False, **options)
    batch = encode(texts, add_special_tokens=False, _engine=renamed(engine, names), **options)
    encodings = LazyEncodings(len(batch.encodings), _with_real_names, batch.encodings, names)
    return BatchEncoding(batch.data, encodings, n_sequences=1)


def with_masks(
    batch: BatchEncoding,
    engine: Engine,
    chats: list[Rendered],
    batched: bool,
    offsets: bool,
    tensor_type: Any,
) -> BatchEncoding:
    """From a batch of lists that has offsets. They stay in it only if `offsets` is set."""
    columns = batch.data
    places = columns["offset_mapping"] if offsets else columns.pop("offset_mapping")
    sources = columns.get("overflow_to_sample_mapping", range(len(chats)))
    added_ids = {token["id"] for token in engine.added.values()}
    columns["assistant_masks"] = [
        token_mask(chats[source].spans, ids, row_places, added_ids)
        for source, ids, row_places in zip(sources, columns["input_ids"], places, strict=True)
    ]
    if not batched and tensor_type is None and "overflow_to_sample_mapping" not in columns:
        columns = {name: rows if name == "length" else rows[0] for name, rows in columns.items()}
    return to_batch(columns, batch.encodings, False, tensor_type)


def _with_real_names(encodings: Any, names: Mapping[str, str]) -> list[RespelledEncoding]:
    real = {name: token for token, name in names.items()}
    return [RespelledEncoding(row, [real.get(token, token) for token in row.tokens]) for row in encodings]
