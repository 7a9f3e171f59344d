"""How a vocabulary writes text in its tokens: `Ġcat`, `▁cat`, `##s`, `cat</w>` or `<0xE9>`."""

import re

from hf_ext.core.models.bpe.alphabet import ALPHABET, token_bytes
from hf_ext.spec.stages import WORD_END, Spec, is_byte_level, marks_word_ends

BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
SPACE_MARK = "▁"
_SHOWN_WORD_END = "</w>"


class Spelling:
    """For the tokens of the model. An added token is always plain text."""

    def __init__(self, spec: Spec) -> None:
        model = spec["model"]
        self.byte_level = is_byte_level(spec)
        self.byte_fallback = bool(model.get("byte_fallback"))
        self.marks_word_ends = marks_word_ends(spec)
        self.prefix: str = model.get("continuing_subword_prefix") or ""  # of a token that continues a word
        self.suffix: str = model.get("end_of_word_suffix") or ""

    @property
    def byte_tokens(self) -> list[str]:
        """The token that would stand for each of the 256 bytes. Empty if text is not spelled in bytes."""
        if self.byte_level:
            return list(ALPHABET)
        return list(BYTE_TOKENS) if self.byte_fallback else []

    def is_fallback(self, token: str) -> bool:
        """Whether this is one byte of a character that has no token."""
        return self.byte_fallback and bool(BYTE_TOKEN.fullmatch(token))

    def bare(self, token: str) -> str:
        """Without the marks of its place in a word."""
        return token.removeprefix(self.prefix).removesuffix(self.suffix) or token

    def written_bytes(self, token: str) -> bytes:
        """The bytes that the token's own characters stand for, marks and all."""
        return token_bytes(token) if self.byte_level else token.encode()

    def text_bytes(self, token: str) -> bytes:
        """What the token holds of a text: `Ġcat` and `▁cat` are b" cat", and `##s` is b"s"."""
        if self.byte_level:
            return token_bytes(self.bare(token))
        if self.is_fallback(token):
            return bytes.fromhex(token[3:5])
        return self.bare(token).replace(SPACE_MARK, " ").replace(WORD_END, " ").encode()

    def shown(self, token: str) -> str:
        """As people see it: with </w> for the character that the file keeps in its place."""
        return token.replace(WORD_END, _SHOWN_WORD_END) if self.marks_word_ends else token

    def stored(self, token: str) -> str:
        """The reverse of `shown`."""
        if self.marks_word_ends and token.endswith(_SHOWN_WORD_END):
            return token.removesuffix(_SHOWN_WORD_END) + WORD_END
        return token
