"""Running a tokenizer.json on the C core, and shaping its rows into lists, matrices or one flat array."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hf_ext.core import _core
from hf_ext.core.encode.encoder import COLUMNS, STRATEGIES, RowOptions, Rows
from hf_ext.core.text.patterns import Pattern
from hf_ext.core.text.pretokenizer import Pretokenizer
from hf_ext.engine.native import Unsupported, decoding
from hf_ext.engine.native.models import model_of
from hf_ext.engine.native.templates import Templates, margins_of
from hf_ext.engine.native.text import plan_text
from hf_ext.engine.options import Columns, EncodeOptions, Padding
from hf_ext.forks import lazy
from hf_ext.spec.repairs import PLAIN_MARK
from hf_ext.spec.stages import Spec
from hf_ext.spec.vocabulary import Vocabulary

# The library's columns, unpadded, for the rows of these numbers.
AskLibrary: TypeAlias = Callable[[Sequence[Any], list[int], EncodeOptions], Columns]


class Native:
    """Raises Unsupported for a file that the core cannot encode with. Tables are built on first use."""

    def __init__(self, spec: Spec, vocabulary: Vocabulary, repaired: frozenset[str]) -> None:
        self._spec, self._vocabulary, self._repaired = spec, vocabulary, repaired
        self.text = plan_text(spec)
        self.model = model_of(vocabulary, self.text.alphabet)
        self._templates = Templates(spec)
        if not (self._templates.by_call[False, False] and self._templates.by_call[False, True]):
            raise Unsupported("its post-processor does more than put special tokens around a text")
        self._decoder = decoding.plan_decoder(spec)
        if repaired and self.text.alphabet != "bytes":
            self._decoder = None

    @lazy
    def pretokenizer(self) -> Pretokenizer:
        if self.text.pattern is None:
            return self.cutting_by(Pattern.BEFORE_SPACES, self.model.glue)
        return self.cutting_by(self.text.pattern)

    def cutting_by(self, pattern: Pattern, glue: bytes = b"") -> Pretokenizer:
        text = self.text
        return Pretokenizer(
            pattern,
            normalizer=text.normalizer,
            marking=text.marking,
            glue=glue,
            added_tokens=text.added_tokens,
        )

    @lazy
    def _decoding(self) -> decoding.Tables | None:
        tokens = list(self._vocabulary.in_order)
        for token in sorted(self.text.added_tokens, key=lambda token: token["id"]):
            tokens[token["id"] : token["id"] + 1] = [token["content"]]
        special = {token["content"] for token in self._spec["added_tokens"] if token["special"]}
        return decoding.make_tables(self._decoder, tokens, special, self._repaired) if self._decoder else None

    @lazy
    def token_bytes(self) -> list[bytes] | None:
        """By id, with the added tokens: what each decodes to inside a text."""
        return self._decoding.laters.unpack() if self._decoding else None

    def decode(self, rows: Sequence[Any], skip_special_tokens: bool) -> list[str] | None:
        """None for a decoder that the core lacks, or a text that holds the mark which repairs use."""
        if not self._decoding:
            return None
        texts = _core.decode(self._decoding, tuple(rows), skip_special_tokens)
        return None if self._repaired and any(PLAIN_MARK in text for text in texts) else texts

    def encode(
        self, inputs: tuple[Any, ...], options: EncodeOptions, ask: AskLibrary
    ) -> tuple[Columns, bool] | None:
        """The columns, and whether a byte may have been dropped. None if the core cannot take the call."""
        row_options, texts = self._row_options(options), inputs
        if not row_options:
            return None
        if options.pairs:
            if not set(map(type, inputs)) <= {tuple, list}:
                return None
            texts = tuple(chain.from_iterable(inputs))
        encode = self.model.encoder.encode
        if options.matrices and "offset_mapping" not in options.columns:
            rows = encode(self.pretokenizer, texts, row_options)
            if not rows.refused and (matrices := _matrices(rows, row_options, options)):
                return matrices, rows.dropped_bytes
        places, bits = _places_of(options.columns)
        rows = encode(self.pretokenizer, texts, row_options, bits)
        columns = {name: rows.columns[place] for name, place in places}
        if rows.refused:
            answers = ask(inputs, rows.refused, options)
            for name, column in columns.items():
                for row, answer in zip(rows.refused, answers[name], strict=True):
                    column[row] = answer
        if options.padding:
            _pad_lists(columns, options.padding)
        if "length" in options.columns:
            columns["length"] = list(map(len, columns["input_ids"]))
        return columns, rows.dropped_bytes or bool(rows.refused)

    def encode_flat(
        self, texts: tuple[str, ...], options: EncodeOptions, ask: AskLibrary
    ) -> tuple[NDArray[np.uint32], NDArray[np.int64], bool]:
        """All ids, the length of each row, and whether a byte may have been dropped."""
        row_options = self._row_options(options)
        assert row_options
        rows = self.model.encoder.encode(self.pretokenizer, texts, row_options)
        ids = np.frombuffer(rows.columns[0], np.uint32)
        lengths = rows.text_lengths() + len(row_options.template) // 8 - 1
        if rows.refused:
            parts = np.split(ids, lengths.cumsum()[:-1])
            for row, answer in zip(rows.refused, ask(texts, rows.refused, options)["input_ids"], strict=True):
                parts[row], lengths[row] = np.array(answer, np.uint32), len(answer)
            ids = np.concatenate(parts)
        return ids, lengths, rows.dropped_bytes or bool(rows.refused)

    def _row_options(self, options: EncodeOptions) -> RowOptions | None:
        template = self._templates.by_call[options.pairs, bool(options.add_special_tokens)]
        if not template or options.split_into_words or options.overflow:
            return None
        limit, strategy, keep_last = -1, 0, False
        if truncation := options.truncation:
            limit = min(truncation.max_length - template.special_count, 2**62)
            strategy, keep_last = STRATEGIES.index(truncation.strategy), truncation.direction == "left"
        trimming: tuple[Any, ...] = ()
        if "offset_mapping" in options.columns and (steps := self._templates.trimmings):
            # Unigram's unknown token is trimmed by the text that it covers.
            if len(steps) > 1 or self._vocabulary.kind == "Unigram":
                return None
            trimming = self._margins, steps[0]["add_prefix_space"]
        return RowOptions(template.parts, limit, strategy, keep_last, options.split_special_tokens, *trimming)

    @lazy
    def _margins(self) -> bytes:
        return margins_of([*self._vocabulary.in_order, ""])


@cache
def _places_of(names: tuple[str, ...]) -> tuple[list[tuple[str, int]], int]:
    """Where the core puts each column of a call, and a bit for each such place."""
    places = [(name, COLUMNS.index(name)) for name in ("input_ids", *names) if name in COLUMNS]
    return places, sum(1 << place for _, place in places)


def _fills(padding: Padding) -> dict[str, Any]:
    return dict(zip(COLUMNS, (padding.pad_id, (0, 0), 0, padding.pad_type_id, 1), strict=True))


def _pad_lists(columns: Columns, padding: Padding) -> None:
    width, fills = padding.width(max(map(len, columns["input_ids"]), default=0)), _fills(padding)
    for name, rows in columns.items():
        for row in rows:
            at = 0 if padding.direction == "left" else len(row)
            row[at:at] = [fills[name]] * (width - len(row))


def _matrices(rows: Rows, row_options: RowOptions, options: EncodeOptions) -> Columns | None:
    """None if the rows would differ in length."""
    count, longest = len(rows.shapes) // 8, rows.longest
    padding = options.padding or Padding(0, "")
    width, fills = padding.width(longest), _fills(padding)
    if longest > width or not (options.padding or rows.shortest == longest):
        return None
    columns: Columns = {}
    for name, place in _places_of(options.columns)[0]:
        columns[name] = np.empty((count, width), np.int64)
        left = padding.direction == "left"
        _core.fill_matrix(
            columns[name], place, rows.columns[0], rows.shapes, row_options, width, fills[name], left
        )
    if "length" in options.columns:
        columns["length"] = [width] * count
    return columns
