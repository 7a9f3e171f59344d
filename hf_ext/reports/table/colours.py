"""Which colour a token has on the map."""

import unicodedata

from hf_ext.engine.engine import Engine
from hf_ext.spec.recipes import kind_of

KINDS = (
    ("word", "#3b7dd8"),
    ("capitalized word", "#e8833a"),
    ("other letters", "#3fa76a"),
    ("number", "#a05cc7"),
    ("anything else", "#8a93a1"),
)
_WORD, _CAPITALIZED, _LETTERS, _NUMBER, _OTHER = range(len(KINDS))


def kinds_of(engine: Engine, count: int) -> list[int]:
    """For each of the first ids, an index into KINDS. `Ġ`, `▁`, `##` or `</w>` tells a word from a piece."""
    spelling, whole_words = engine.spelling, kind_of(engine.spec) == "word"

    def kind(token: str | None) -> int:
        if not token or token in engine.added:
            return _OTHER
        text = spelling.text_bytes(token).decode(errors="replace")
        categories = {unicodedata.category(char)[0] for char in text.strip(" ")}
        if categories == {"N"}:
            return _NUMBER
        if not categories or not categories <= {"L", "M"}:
            return _OTHER
        if spelling.prefix:
            is_word = not token.startswith(spelling.prefix)
        elif spelling.suffix:
            is_word = token.endswith(spelling.suffix)
        else:
            is_word = whole_words or text != text.strip(" ")
        return _LETTERS if not is_word else _CAPITALIZED if text.strip()[0].isupper() else _WORD

    return [kind(engine.id_to_token(id_)) for id_ in range(count)]
