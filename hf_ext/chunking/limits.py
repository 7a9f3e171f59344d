"""How many tokens a model reads of one text, from the files beside its tokenizer."""

import os
from functools import lru_cache
from typing import Any

from hf_ext.storage.downloading import Place, find
from hf_ext.storage.files import CONFIG_FILE, MODEL_CONFIG_FILE, read_object
from hf_ext.storage.origin import transformer_settings_file

_NO_LIMIT = 10**9  # transformers writes 1e30 for a tokenizer that has none
_POSITIONS = ("max_position_embeddings", "n_positions", "max_seq_len")
# Their positions start after the padding id, so the table has rows that no token can use.
_OFFSET_POSITIONS = ("roberta", "xlm-roberta", "xlm-roberta-xl", "camembert", "mpnet", "longformer")


def model_limit(place: Place | None, model_max_length: float | None) -> int | None:
    """With special tokens; None if nothing states one.

    sentence-transformers' `max_seq_length` comes first, unless the caller has lowered `model_max_length`.
    Otherwise it is the lower of `model_max_length` and the model's positions.
    """
    own = _stated(model_max_length)
    if sentence := _stated(sentence_settings(place).get("max_seq_length")):
        is_as_saved = own == _stated(_settings_in(place, CONFIG_FILE).get("model_max_length"))
        return sentence if is_as_saved or not own else min(own, sentence)
    config = _settings_in(place, MODEL_CONFIG_FILE)
    config = config.get("text_config") or config
    positions = next(filter(None, (_stated(config.get(name)) for name in _POSITIONS)), None)
    if positions and config.get("model_type") in _OFFSET_POSITIONS:
        positions -= config.get("pad_token_id", 1) + 1
    return min(filter(None, (own, positions)), default=None)


def limit_of(tokenizer: Any) -> int:
    """`model_limit` of a tokenizer of ours or of transformers. Where there is none, the error says so."""
    name = tokenizer.name_or_path
    try:
        limit = model_limit(place_of(tokenizer), tokenizer.model_max_length)
    except OSError as error:
        raise ValueError(
            f"the model's limit cannot be read ({error}); pass max_tokens (--max-tokens)"
        ) from error
    if limit is None:
        raise ValueError(
            f"{name or 'the tokenizer'} states no limit on its input; pass max_tokens (--max-tokens)"
        )
    return limit


def place_of(tokenizer: Any) -> Place | None:
    """Where it was loaded from."""
    if not (name := os.fspath(tokenizer.name_or_path)):
        return None
    options = getattr(tokenizer, "_found_with", {})
    return find(name, **options) if os.path.exists(name) else _repository(name, **options)


def sentence_settings(place: Place | None) -> dict[str, Any]:
    path = transformer_settings_file(place) if place else None
    return read_object(path) if path else {}


def _settings_in(place: Place | None, file: str) -> dict[str, Any]:
    path = place.file(file) if place and not place.is_bare_file else None
    return read_object(path) if path else {}


@lru_cache(16)
def _repository(name: str, **options: Any) -> Place:
    """Asks the Hub once, however many texts are chunked."""
    return find(name, **options)


def _stated(value: Any) -> int | None:
    return int(value) if isinstance(value, int | float) and 0 < value < _NO_LIMIT else None
