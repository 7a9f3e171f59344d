"""Decoding ids as they arrive, into pieces that join to the decoding of them all."""

import codecs
import re
from collections.abc import Callable
from typing import Any

from hf_ext.core.models.bpe.alphabet import token_bytes
from hf_ext.engine.engine import Engine
from hf_ext.spec.stages import has_step

_UNFINISHED = "\ufffd"
_BYTE_TOKEN = re.compile(r"<0x[0-9A-Fa-f]{2}>")
_LONGEST_CHARACTER = 4
# Tidying removes the spaces of " ." or " n't", so it cannot reach across three other characters.
_TIDY_UP_TO = re.compile(r".*[^ ]{3}", re.DOTALL)


class StreamDecoder:
    """`"".join(map(decoder.step, ids)) + decoder.flush() == tokenizer.decode(ids)`.

    Get one from `tokenizer.stream_decoder()`. It holds back only what a later id could change.
    """

    def __init__(
        self,
        engine: Engine,
        prompt_ids: Any = (),
        skip_special_tokens: bool = False,
        tidy: Callable[[str], str] | None = None,
        rows: int = 0,
    ) -> None:
        self._engine, self._tidy, self._rows = engine, tidy, rows
        self._skipped = engine.special_ids if skip_special_tokens else frozenset()
        self._joins_bytes = has_step(engine.spec, "decoder", "ByteFallback")
        self._reads_bytes = has_step(engine.spec, "decoder", "ByteLevel")
        # Decoders treat the first token specially, so the window opens with ids that were already sent.
        self._window = self._kept(prompt_ids)
        ends = range(max(len(self._window) - _LONGEST_CHARACTER + 1, 0), len(self._window) + 1)
        self._sent = max(len(self._settled(self._window[:end])) for end in ends)
        self._untidy = ""

    def step(self, ids: Any) -> str:
        """The text that one more id, or several, complete. It can be empty."""
        new = self._kept(ids)
        self._window += new
        if not new or self._ends_in_byte_token(new):
            return ""  # one stray byte would turn its whole run into U+FFFD
        piece = self._settled(self._window)[self._sent :]
        self._sent += len(piece)
        if len(self._window) > 2 * _LONGEST_CHARACTER:
            self._window = self._window[-_LONGEST_CHARACTER:]
            self._sent = len(self._settled(self._window))
        return self._tidied(piece) if self._tidy else piece

    def _ends_in_byte_token(self, ids: list[int]) -> bool:
        return self._joins_bytes and bool(
            ids and _BYTE_TOKEN.fullmatch(self._engine.id_to_token(ids[-1]) or "")
        )

    def _settled(self, ids: list[int]) -> str:
        """Their text, without a last character that more bytes could complete."""
        text = self._engine.decode(ids)
        if self._ends_in_byte_token(ids):
            return text.rstrip(_UNFINISHED)
        if self._reads_bytes and text.endswith(_UNFINISHED):
            tail = b"".join(
                token_bytes(self._engine.id_to_token(id_) or "") for id_ in ids[-_LONGEST_CHARACTER:]
            )
            if codecs.utf_8_decode(tail, "replace", False)[1] < len(tail):
                return text[:-1]
        return text

    def flush(self) -> str:
        """What is still held when the ids end. An unfinished character is U+FFFD, as in `decode`."""
        piece = self._engine.decode(self._window)[self._sent :]
        self._sent += len(piece)
        piece, self._untidy = self._untidy + piece, ""
        return self._tidy(piece) if self._tidy else piece

    def _kept(self, ids: Any) -> list[int]:
        ids = ids.tolist() if hasattr(ids, "tolist") else ids
        known = self._engine.known_ids([ids] if isinstance(ids, int) else ids, self._rows)
        return [id_ for id_ in known if id_ not in self._skipped]

    def _tidied(self, piece: str) -> str:
        assert self._tidy
        text = self._untidy + piece
        cut = ready.end() if (ready := _TIDY_UP_TO.match(text)) else 0
        self._untidy = text[cut:]
        return self._tidy(text[:cut])
