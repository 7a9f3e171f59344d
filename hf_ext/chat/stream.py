"""Decoding ids as they arrive, into pieces that join to the decoding of them all."""

import codecs
import re
from collections.abc import Callable
from typing import Any

from hf_ext.engine.engine import Engine
from hf_ext.spec.spelling import BYTE_TOKEN
from hf_ext.spec.stages import has_step

_UNFINISHED = "\ufffd"
_STRAY = "<0xFF>"
_LONGEST_CHARACTER = 4
# `clean_up_tokenization_spaces` removes the spaces of " ." or " n't". Text is safe from it up to three
# characters in a row that are not spaces, or up to a symbol.
_TIDY_UP_TO = re.compile(r".*(?:[^ ]{3}|[^ 'a-z])", re.DOTALL)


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
        # One stray byte turns a whole run of byte tokens into U+FFFD, so a run is held while it is sound.
        self._run = codecs.getincrementaldecoder("utf-8")()
        self._is_broken = False
        # Decoders treat the first token specially, so the window opens with ids that were already sent.
        self._window: list[int] = []
        self._take(prompt_ids)
        unfinished = 0 if self._is_broken else len(self._run.getstate()[0])
        self._sent = len(self._settled(self._window[: len(self._window) - unfinished]))
        self._untidy = ""

    def step(self, ids: Any) -> str:
        """The text that one more id, or several, complete. It can be empty."""
        if not self._take(ids) or (self._byte_of(self._window[-1]) and not self._is_broken):
            return ""
        piece = self._settled(self._window)[self._sent :]
        self._sent += len(piece)
        if len(self._window) > 2 * _LONGEST_CHARACTER:
            stray = self._engine.token_to_id(_STRAY) if self._is_broken else None  # keeps the run broken
            self._window = self._window[-_LONGEST_CHARACTER:] if stray is None else [stray]
            self._sent = len(self._settled(self._window))
        return self._tidied(piece) if self._tidy else piece

    def flush(self) -> str:
        """What is still held when the ids end. An unfinished character is U+FFFD, as in `decode`."""
        piece = self._engine.decode(self._window)[self._sent :]
        self._sent += len(piece)
        piece, self._untidy = self._untidy + piece, ""
        return self._tidy(piece) if self._tidy else piece

    def _take(self, ids: Any) -> bool:
        """Puts them into the window, and says whether any of them is written."""
        ids = ids.tolist() if hasattr(ids, "tolist") else ids
        known = self._engine.known_ids([ids] if isinstance(ids, int) else ids, self._rows)
        kept = [id_ for id_ in known if id_ not in self._skipped]
        self._window += kept
        for byte in map(self._byte_of, kept if self._joins_bytes else ()):
            try:
                self._run.decode(byte)
            except UnicodeDecodeError:
                self._is_broken = True
            if not byte:
                self._run.reset()
                self._is_broken = False
        return bool(kept)

    def _byte_of(self, id_: int) -> bytes:
        """Empty unless the token is one like <0xE9>."""
        found = self._joins_bytes and BYTE_TOKEN.fullmatch(self._engine.id_to_token(id_) or "")
        return bytes.fromhex(found[1]) if found else b""

    def _settled(self, ids: list[int]) -> str:
        """Their text, without a last character that more bytes could complete."""
        text = self._engine.decode(ids)
        if self._reads_bytes and text.endswith(_UNFINISHED):
            tokens = (self._engine.id_to_token(id_) or "" for id_ in ids[-_LONGEST_CHARACTER:])
            tail = b"".join(map(self._engine.spelling.written_bytes, tokens))
            if codecs.utf_8_decode(tail, "replace", False)[1] < len(tail):
                return text[:-1]
        return text

    def _tidied(self, piece: str) -> str:
        assert self._tidy
        text = self._untidy + piece
        cut = ready.end() if (ready := _TIDY_UP_TO.match(text)) else 0
        self._untidy = text[cut:]
        return self._tidy(text[:cut])
