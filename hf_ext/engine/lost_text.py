"""Telling the user when a tokenizer would lose some of their text."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from hf_ext.spec.spelling import BYTE_TOKENS, Spelling
from hf_ext.spec.stages import WORD_END
from hf_ext.spec.vocabulary import Vocabulary

_POLICIES = ("warn", "raise", "ignore")
# Says what a text would lose, or nothing.
FindLoss = Callable[[str], str]


def check_policy(missing_bytes: str) -> str:
    if missing_bytes not in _POLICIES:
        raise ValueError(f"missing_bytes is {missing_bytes!r}, not one of {', '.join(_POLICIES)}")
    return missing_bytes


def texts_of(inputs: Sequence[Any]) -> Iterator[tuple[int, Any]]:
    """Every text with its row, also inside pairs and lists of words."""
    for row, item in enumerate(inputs):
        if isinstance(item, list | tuple):
            yield from ((row, text) for _, text in texts_of(item))
        else:
            yield row, item


def missing_bytes(vocabulary: Vocabulary, spelling: Spelling) -> bytes:
    """Those that a byte-level vocabulary drops from a text."""
    if vocabulary.kind != "BPE" or vocabulary.model.get("unk_token") or not spelling.byte_level:
        return b""
    return bytes(byte for byte, token in enumerate(spelling.byte_tokens) if token not in vocabulary.ids)


def loss_finder(
    vocabulary: Vocabulary, spelling: Spelling, added: Iterable[str], words_of: Callable[[str], Iterable[str]]
) -> FindLoss | None:
    """None for a tokenizer that keeps all text, or puts an unknown token in its place."""
    if spelling.marks_word_ends:
        return lambda text: f"U+{ord(WORD_END):04X} is reserved for </w>" * (WORD_END in text)
    if missing := missing_bytes(vocabulary, spelling):
        return _byte_finder(missing, added)
    if vocabulary.kind != "BPE" or vocabulary.model.get("unk_token") or spelling.byte_level:
        return None
    spelled = {
        byte for byte, token in enumerate(BYTE_TOKENS) if spelling.byte_fallback and token in vocabulary.ids
    }
    if len(spelled) == len(BYTE_TOKENS):
        return None

    def lost_character(text: str) -> str:
        for word in set(words_of(text)):
            for at, char in enumerate(word):
                token = spelling.prefix * (at > 0) + char + spelling.suffix * (at == len(word) - 1)
                if token not in vocabulary.ids and not spelled.issuperset(token.encode()):
                    return f"the vocabulary has no token for {char!r} (U+{ord(char):04X})"
        return ""

    return lost_character


def _byte_finder(missing: bytes, added: Iterable[str]) -> FindLoss:
    present = bytes(set(range(256)) - set(missing))
    covering = [token for token in added if token.encode().translate(None, present)]

    def lost_bytes(text: str) -> str:
        for token in covering:
            text = text.replace(token, "")
        if not (lost := text.encode().translate(None, present)):
            return ""
        return (
            f"the vocabulary has no token for byte {', '.join(f'0x{byte:02x}' for byte in sorted(set(lost)))}"
        )

    return lost_bytes


def refusal(loss: str) -> str:
    return (
        f'{loss}, so it would be lost. Remove it, extend the vocabulary, or pass missing_bytes="ignore" '
        "(--missing-bytes ignore) to drop it as tokenizer.json prescribes"
    )


def report_loss(inputs: Sequence[Any], find: FindLoss | None, policy: str) -> None:
    """One error or warning for the call."""
    for row, text in texts_of(inputs) if find and policy != "ignore" else ():
        if find and (loss := find(text)):
            if policy == "raise":
                raise ValueError(f"row {row}: {refusal(loss)}")
            return warnings.warn(f"{loss}, so it was dropped, as tokenizer.json prescribes", stacklevel=2)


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
        f"id {id_} is a spare row of the model's table, or past its end; it has no text, and was skipped",
        stacklevel=2,
    )
