"""Telling the user when a tokenizer would lose some of their text."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from hf_ext.spec.stages import WORD_END

MISSING_BYTE_POLICIES = ("warn", "raise", "ignore")


def texts_of(inputs: Sequence[Any]) -> Iterator[tuple[int, Any]]:
    """Every text with its row, also inside pairs and lists of words."""
    for row, item in enumerate(inputs):
        if isinstance(item, list | tuple):
            yield from ((row, text) for _, text in texts_of(item))
        else:
            yield row, item


def report_missing_bytes(inputs: Sequence[Any], missing: bytes, added: Sequence[str], policy: str) -> None:
    """One warning or error for the call, if a text outside `added` tokens holds a `missing` byte."""
    if policy == "ignore":
        return
    present = bytes(set(range(256)) - set(missing))
    covering = [token for token in added if token.encode().translate(None, present)]
    lost: dict[int, int] = {}
    for row, text in texts_of(inputs):
        for token in covering:
            text = text.replace(token, "")
        for byte in text.encode().translate(None, present):
            lost.setdefault(byte, row)
    if not lost:
        return
    problem = f"the vocabulary has no token for byte {', '.join(f'0x{byte:02x}' for byte in sorted(lost))}"
    remedy = "extending the vocabulary adds the missing bytes"
    if policy == "raise":
        raise ValueError(f"row {min(lost.values())}: {problem}; {remedy}")
    warnings.warn(
        f"{problem}, so it was dropped, as tokenizer.json prescribes. "
        f'Pass missing_bytes="raise" to refuse such text; {remedy}.',
        stacklevel=2,
    )


def warn_of_word_end_mark() -> None:
    warnings.warn(
        f"the text holds U+{ord(WORD_END):04X}, which is reserved for </w>; it is read as a space",
        stacklevel=2,
    )


def report_unknown(inputs: Sequence[Any], pieces_of: Any, known: Any) -> None:
    """Names the first piece that a vocabulary without an unknown token cannot encode."""
    for row, text in texts_of(inputs):
        for piece in pieces_of(text):
            if piece not in known:
                code = f" (U+{ord(piece):04X})" if len(piece) == 1 else ""
                raise ValueError(
                    f"row {row}: {piece!r}{code} is not in the vocabulary, and there is no unknown token. "
                    'Train on text that holds it, or build the tokenizer with unk_token="<unk>"'
                ) from None


def warn_of_spare_id(id_: int) -> None:
    warnings.warn(
        f"id {id_} is a spare row of the model's table; it has no text, and was skipped", stacklevel=2
    )
