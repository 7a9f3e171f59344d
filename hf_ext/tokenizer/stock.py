"""Taking over a tokenizer of one of transformers' own classes."""

import copy
from typing import Any

from transformers.tokenization_utils_base import PreTrainedTokenizerBase

from hf_ext.adapters.transformers import restore_roles, roles_of
from hf_ext.storage.converting import engine_of, settings_of
from hf_ext.storage.stock_classes import own_logic
from hf_ext.tokenizer.backend import Counted, FileTruncation
from hf_ext.tokenizer.base import Tokenizer
from hf_ext.tokenizer.kinds import of_fitting_kind


def from_stock(tokenizer: PreTrainedTokenizerBase) -> Tokenizer:
    """`from_stock(AutoTokenizer.from_pretrained(name))`: our class, with its ids, decoding and settings.

    It takes the tokenizer as it is now, and shares nothing with it. A class with logic of its own, such as
    Whisper's, is refused with the reason.
    """
    if isinstance(tokenizer, Tokenizer):
        return copy.deepcopy(tokenizer)
    if not isinstance(tokenizer, PreTrainedTokenizerBase):
        raise TypeError(
            f"expected a tokenizer of transformers, got {type(tokenizer).__name__}; for a name, a folder or "
            "a file, call hf_ext.load_tokenizer"
        )
    refusal = f"{type(tokenizer).__name__} cannot be taken over"
    if logic := own_logic(type(tokenizer)) or _patches(tokenizer):
        raise ValueError(f"{refusal}, since it has logic of its own: it {logic}")
    try:
        engine = engine_of(tokenizer)
    except ValueError as error:
        raise ValueError(f"{refusal}: {error}") from None

    settings = settings_of(tokenizer) | {"name_or_path": tokenizer.name_or_path}
    ours = of_fitting_kind(engine, settings)
    # The constructor makes special every token that has a role. In stock, assigning a role does not.
    ours._engine, ours._is_from_stock = engine, True
    ours._file_truncation = FileTruncation([True] if engine.spec.get("truncation") else [])
    restore_roles(ours, copy.deepcopy(roles_of(tokenizer)))
    ours._pad_token_type_id = tokenizer.pad_token_type_id
    ours._processor_class = tokenizer._processor_class
    # Callers read such attributes as `do_lower_case`, and keep their own on a tokenizer.
    shown = [name for name, value in vars(type(tokenizer)).items() if isinstance(value, property)]
    for name in [*vars(tokenizer), *shown]:
        if not name.startswith("_") and not hasattr(ours, name):
            setattr(ours, name, copy.copy(getattr(tokenizer, name)))
    return ours


def _patches(tokenizer: Any) -> str | None:
    """Methods that were replaced on this one object, or on its backend."""
    objects = (tokenizer, tokenizer.backend_tokenizer)
    names = [
        name
        for held in objects
        for name, value in vars(held).items()
        if callable(getattr(type(held), name, None)) and not isinstance(value, Counted)
    ]
    return f"replaces {', '.join(names)}" if names else None
