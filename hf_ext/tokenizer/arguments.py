"""Checking what callers pass to a tokenizer: texts, ids, tokens and options."""

import operator
from collections.abc import Iterable, Mapping
from typing import Any

from tokenizers import AddedToken

from hf_ext.spec.added import Added, added_token

_SEQUENCES, _STR = (list, tuple), frozenset([str])


def as_rows(text: Any, text_pair: Any, split_into_words: bool) -> tuple[tuple[Any, ...], bool, bool]:
    """One input a row; whether the caller gave a batch; and whether any row is a pair."""
    if type(text) is list and text_pair is None and not split_into_words and _STR.issuperset(map(type, text)):
        return tuple(text), True, False
    text, text_pair = _as_text_or_tuple(text, "text"), _as_text_or_tuple(text_pair, "text_pair")
    if split_into_words and (isinstance(text, str) or isinstance(text_pair, str)):
        raise TypeError("with is_split_into_words=True, a text is a list of words, not a str")
    batched = (
        bool(text) and isinstance(text[0], list | tuple) if split_into_words else isinstance(text, tuple)
    )
    if split_into_words and batched:
        text, text_pair = _frozen(text), text_pair and _frozen(text_pair)
    if not batched:
        if not split_into_words and isinstance(text_pair, tuple):
            raise TypeError("text is one str, so text_pair must be one too")
        return ((text, text_pair),) if text_pair else (text,), False, bool(text_pair)
    if text_pair is not None:
        if isinstance(text_pair, str) or len(text_pair) != len(text):
            raise ValueError(f"text is a batch of {len(text)}, so text_pair must be one of the same length")
        return tuple(zip(text, text_pair, strict=True)), True, True
    if split_into_words:
        return (
            text,
            True,
            any(type(row) is tuple and row and type(row[0]) is tuple for row in text),
        )
    if set(map(type, text)).isdisjoint(_SEQUENCES):
        return text, True, False
    for row, item in enumerate(text):
        if isinstance(item, list | tuple) and len(item) != 2:
            raise ValueError(
                f"row {row}: a pair has 2 texts, not {len(item)}; for words, pass is_split_into_words=True"
            )
    return text, True, True


def _frozen(rows: Iterable[Any]) -> tuple[Any, ...]:
    """Lists of words as tuples: `word_ids()` reads them later, when the caller may have changed them."""
    return tuple(
        [
            row
            if not isinstance(row, _SEQUENCES)
            else tuple(row)
            if row and type(row[0]) is str
            else _frozen(row)
            for row in rows
        ]
    )


def _as_text_or_tuple(text: Any, name: str) -> Any:
    if text is None or isinstance(text, str):
        return text
    # numpy arrays, pandas columns and datasets' columns are batches too.
    if isinstance(text, bytes | bytearray) or not hasattr(text, "__getitem__") or isinstance(text, dict):
        raise TypeError(f"{name} is a str or a list of them, got {type(text).__name__}")
    return tuple(text)


def as_added(token: str | AddedToken, special: bool) -> Added:
    if isinstance(token, str):
        return added_token(token, special)
    if not isinstance(token, AddedToken):
        raise TypeError(f"a token is a str or an AddedToken, got {type(token).__name__}")
    if special:
        # An AddedToken that was not told whether it is normalized decides by whether it is special.
        token.special = True
    return added_token(**token.__getstate__())


def check_side(side: str) -> str:
    if side not in ("left", "right"):
        raise ValueError(f'the side to pad or truncate is "left" or "right", not {side!r}')
    return side


def whole_number(value: Any, name: str) -> int:
    if not hasattr(value, "__index__") or not 0 <= value < 2**62:
        raise ValueError(f"{name} must be a whole number, 0 or more, not {value!r}")
    return operator.index(value)


def as_id_list(ids: Any) -> list[Any]:
    if type(ids) is list:
        return ids
    if isinstance(ids, Mapping):
        return as_id_list(ids["input_ids"])
    if getattr(ids, "is_nested", False):
        return list(ids.unbind())
    ids = ids.tolist() if hasattr(ids, "tolist") else ids
    if isinstance(ids, int):
        return [ids]
    if isinstance(ids, str) or not isinstance(ids, Iterable):
        raise TypeError(f"expected ids, got {type(ids).__name__}")
    return list(ids)
