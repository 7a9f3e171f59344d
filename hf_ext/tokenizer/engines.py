"""The engine behind a tokenizer, for the layers above this package."""

from typing import TypeVar

from hf_ext.engine.engine import Engine
from hf_ext.tokenizer.base import Tokenizer

Kind = TypeVar("Kind", bound=Tokenizer)


def engine_of(tokenizer: object) -> Engine:
    """What runs it now. Any other kind of tokenizer is refused."""
    if not isinstance(tokenizer, Tokenizer):
        raise TypeError(
            "expected a tokenizer from hf_ext.load_tokenizer or hf_ext.from_stock, "
            f"not {type(tokenizer).__name__}"
        )
    return tokenizer._engine


def with_engine(tokenizer: Kind, engine: Engine) -> Kind:
    """A copy with the same settings, which runs another engine."""
    return tokenizer._with_engine(engine)


def take_vocabulary(tokenizer: Tokenizer, source: Tokenizer) -> None:
    """Change a tokenizer in place, so that it gives the ids of `source`."""
    tokenizer._engine, tokenizer.model_vocab_size = source._engine, source.model_vocab_size
