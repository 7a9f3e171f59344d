"""Small calls, where Python takes as long as the core: one prompt, or a few texts to padded tensors."""

from collections.abc import Callable
from contextlib import suppress
from itertools import repeat
from typing import Any

from hf_ext.engine.engine import Engine
from hf_ext.engine.options import EncodeOptions
from hf_ext.tokenizer.batches import BatchEncoding, CoreEncodings, to_batch

# It returns None for a call that needs the general path. The engine keeps it, so it must not keep the engine.
Shortcut = Callable[[Engine, Any], BatchEncoding | None]


def shortcut(
    engine: Engine, options: EncodeOptions, tensor_type: Any, longest: float, bos: str | None
) -> Shortcut:
    """A row of over `longest` tokens, or a text that starts with `bos`, is left to the general path."""
    encode: Any = None
    if options.matrices or tensor_type is None:
        with suppress(ValueError):  # the general path raises it, once it knows whether the rows are pairs
            encode = (plan := engine.plan(options)) and plan.short_encoder()
    new = object.__new__

    def one_text(engine: Engine, text: Any) -> BatchEncoding | None:
        columns = encode(text)
        if not columns or len(columns["input_ids"]) > longest or (bos and text.startswith(bos)):
            return None
        batch, encodings = new(BatchEncoding), new(CoreEncodings)  # each call saved is 5% of the time
        encodings._count, encodings._arguments = 1, (engine, (text,), options)
        batch.data, batch._encodings, batch._n_sequences = columns, encodings, 1
        return batch

    def few_texts(engine: Engine, texts: Any) -> BatchEncoding | None:
        if type(texts) is not list or not (columns := encode(rows := tuple(texts))):
            return None
        if columns["input_ids"].shape[1] > longest or (bos and any(map(str.startswith, rows, repeat(bos)))):
            return None
        return to_batch(columns, CoreEncodings(len(rows), engine, rows, options), False, tensor_type)

    if not encode:
        return lambda engine, text: None
    return few_texts if options.matrices else one_text
