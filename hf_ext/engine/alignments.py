"""Word ids, sequence ids and offsets of a call that the core ran, each made when first asked for.

If `has_rows`, `alignments[row]` answers as the library's `Encoding` of that row would.
"""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from hf_ext.core import _core
from hf_ext.engine.engine import Engine
from hf_ext.engine.options import EncodeOptions


class Alignments(Sequence[Any]):
    def __init__(self, count: int, engine: Engine, inputs: tuple[Any, ...], options: EncodeOptions) -> None:
        self._count, self._engine, self._inputs = count, engine, inputs
        self._options = options._replace(matrices=False, missing_bytes="ignore", with_ids=False)
        assert engine.native
        self.has_rows = engine.native.templates.numbers_texts
        self._columns: dict[str, list[list[Any]]] = {}
        self._rows: dict[int, _Row] = {}

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, row: Any) -> Any:
        if row not in self._rows:
            self._rows[row] = _Row(self, row, 1 + self._options.pairs)
        return self._rows[row]

    def column(self, name: str) -> list[list[Any]]:
        """Encoding again for one column is cheaper than having every call keep all three."""
        if name not in self._columns:
            options = self._options._replace(columns=(name,))
            self._columns[name] = self._engine.encode(self._inputs, options)[0][name]
        return self._columns[name]


class _Row:
    """The methods of `tokenizers.Encoding` that map between characters, tokens and words."""

    def __init__(self, alignments: Alignments, row: int, text_count: int) -> None:
        self._column, self._row = alignments.column, row
        self._sequences = sequences = self._column("sequence_ids")[row]
        self._ranges = {}
        for text in range(text_count):
            start = sequences.index(text) if (count := sequences.count(text)) else 0
            self._ranges[text] = start, start + count

    def _range(self, sequence: int) -> tuple[int, int]:
        """The library takes a text that the row lacks to be the whole row."""
        return self._ranges.get(sequence) or (0, len(self._sequences))

    def token_to_sequence(self, token: int) -> int | None:
        return self._sequences[token] if token < len(self._sequences) else None

    def token_to_chars(self, token: int) -> tuple[int, int] | None:
        is_text = token < len(self._sequences) and self._sequences[token] is not None
        return self._column("offset_mapping")[self._row][token] if is_text else None

    def token_to_word(self, token: int) -> int | None:
        return self._column("word_ids")[self._row][token] if token < len(self._sequences) else None

    def word_to_tokens(self, word: int, sequence: int) -> tuple[int, int] | None:
        words, (first, end) = self._column("word_ids")[self._row], self._range(sequence)
        if sequence not in self._ranges and len(self._ranges) == 2:  # its search ends at a higher word id
            seen = takewhile(lambda at: (words[at] or 0) <= word, range(end))
            found = [at for at in seen if words[at] == word]
            return (found[0], found[-1] + 1) if found else None
        try:
            stop = start = words.index(word, first, end)
        except ValueError:
            return None
        while stop < end and words[stop] == word:
            stop += 1
        return start, stop

    def word_to_chars(self, word: int, sequence: int) -> tuple[int, int] | None:
        tokens, offsets = self.word_to_tokens(word, sequence), self._column("offset_mapping")[self._row]
        return (offsets[tokens[0]][0], offsets[tokens[1] - 1][1]) if tokens else None

    def char_to_token(self, character: int, sequence: int) -> int | None:
        return _core.token_at(self._column("offset_mapping")[self._row], *self._range(sequence), character)

    def char_to_word(self, character: int, sequence: int) -> int | None:
        token = self.char_to_token(character, sequence)
        return None if token is None else self.token_to_word(token)
