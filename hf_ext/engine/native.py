"""Running a tokenizer.json on the C core, and shaping its rows into lists, matrices or one flat array."""

from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from hf_ext.core import _core
from hf_ext.core.base.packed import Packed, pack, uint32s
from hf_ext.core.encode.encoder import RowOptions, Rows
from hf_ext.core.models.bpe.alphabet import token_bytes
from hf_ext.core.text.pretokenizer import Pretokenizer
from hf_ext.engine.options import Columns, EncodeOptions, Padding
from hf_ext.engine.plan import Plan
from hf_ext.forks import lazy
from hf_ext.spec.repairs import PLAIN_MARK
from hf_ext.spec.stages import Spec
from hf_ext.spec.vocabulary import Vocabulary

_MATRIX_COLUMNS = {"attention_mask", "token_type_ids"}


class Native:
    """Tables are built on first use, so adding tokens one by one stays cheap."""

    def __init__(self, spec: Spec, vocabulary: Vocabulary, plan: Plan, repaired: frozenset[str]) -> None:
        self._spec, self._vocabulary, self.plan, self._repaired = spec, vocabulary, plan, repaired
        self._wrapping = uint32s(plan.prefix), uint32s(plan.suffix)

    @lazy
    def pretokenizer(self) -> Pretokenizer:
        return Pretokenizer(self.plan.pattern, nfc=self.plan.nfc, added_tokens=self._spec["added_tokens"])

    @lazy
    def token_bytes(self) -> list[bytes]:
        """By id, with the added tokens."""
        tokens = list(self._vocabulary.token_bytes)
        for token in sorted(self._spec["added_tokens"], key=lambda token: token["id"]):
            text, id_ = token["content"], token["id"]
            tokens[id_ : id_ + 1] = [text.encode() if text in self._repaired else token_bytes(text)]
        return tokens

    @lazy
    def _all_tokens(self) -> Packed:
        return pack(self.token_bytes)

    @lazy
    def _plain_tokens(self) -> Packed:
        special = {token["id"] for token in self._spec["added_tokens"] if token["special"]}
        return pack([b"" if id_ in special else token for id_, token in enumerate(self.token_bytes)])

    def decode(self, rows: list[list[int]], skip_special_tokens: bool) -> list[str] | None:
        """None if a text holds the character that the file's decoder may take for its own mark."""
        tokens = self._plain_tokens if skip_special_tokens else self._all_tokens
        texts = list(map(_core.decode, repeat(tokens), rows))
        return None if self._repaired and any(PLAIN_MARK in text for text in texts) else texts

    def encode(self, texts: tuple[str, ...], options: EncodeOptions) -> tuple[Columns, bool] | None:
        """The columns, and whether a byte was dropped. None for offsets that only the library can give."""
        row_options = self._row_options(options)
        if row_options.with_offsets and self.plan.trims_offsets:
            return None
        encode = self._vocabulary.encoder.encode
        if options.matrices and _MATRIX_COLUMNS.issuperset(options.columns):
            rows = encode(self.pretokenizer, texts, row_options, False)
            if matrices := _matrices(rows, options):
                return matrices, rows.dropped_bytes
        rows = encode(self.pretokenizer, texts, row_options, True)
        if row_options.with_offsets and rows.offsets is None:
            return None
        return self._list_columns(rows, options), rows.dropped_bytes

    def encode_flat(
        self, texts: tuple[str, ...], options: EncodeOptions
    ) -> tuple[NDArray[np.uint32], NDArray[np.int64], bool]:
        """All ids, the length of each row, and whether a byte was dropped."""
        rows = self._vocabulary.encoder.encode(self.pretokenizer, texts, self._row_options(options), False)
        return np.frombuffer(rows.ids, np.uint32), np.frombuffer(rows.lengths, np.int64), rows.dropped_bytes

    def _row_options(self, options: EncodeOptions) -> RowOptions:
        prefix, suffix = self._wrapping if options.add_special_tokens else (b"", b"")
        limit, keep_last = -1, False
        if truncation := options.truncation:
            limit = truncation.max_length - (len(prefix) + len(suffix)) // 4
            keep_last = truncation.direction == "left"
        offsets, ones = "offset_mapping" in options.columns, "attention_mask" in options.columns
        return RowOptions(limit, keep_last, offsets, ones, options.split_special_tokens, prefix, suffix)

    def _list_columns(self, rows: Rows, options: EncodeOptions) -> Columns:
        ids = rows.ids
        columns: Columns = {"input_ids": ids}
        for name in options.columns:
            if name == "attention_mask":
                columns[name] = rows.ones
            elif name == "token_type_ids":
                columns[name] = [[0] * len(row) for row in ids]
            elif name == "offset_mapping":
                columns[name] = rows.offsets
            elif name == "special_tokens_mask":
                wrapping = (self.plan.prefix, self.plan.suffix) if options.add_special_tokens else ((), ())
                before, after = ([1] * len(side) for side in wrapping)
                columns[name] = [before + [0] * (len(row) - len(before + after)) + after for row in ids]
        if options.padding:
            _pad_lists(columns, options.padding)
        if "length" in options.columns:
            columns["length"] = list(map(len, ids))
        return columns


def _pad_lists(columns: Columns, padding: Padding) -> None:
    width = padding.width(max(map(len, columns["input_ids"]), default=0))
    fills = {
        "input_ids": padding.pad_id,
        "token_type_ids": padding.pad_type_id,
        "attention_mask": 0,
        "special_tokens_mask": 1,
        "offset_mapping": (0, 0),
    }
    for name, rows in columns.items():
        for row in rows:
            at = 0 if padding.direction == "left" else len(row)
            row[at:at] = [fills[name]] * (width - len(row))


def _matrices(rows: Rows, options: EncodeOptions) -> Columns | None:
    """None if the rows would differ in length."""
    lengths = memoryview(rows.lengths).cast("q")
    longest = max(lengths, default=0)
    padding = options.padding or Padding(0, "")
    width = padding.width(longest)
    if longest > width or not (options.padding or min(lengths, default=0) == longest):
        return None
    ids, mask = np.empty((len(lengths), width), np.int64), np.empty((len(lengths), width), np.int64)
    _core.pad(rows.ids, rows.lengths, width, padding.pad_id, padding.direction == "left", ids, mask)
    others = {
        name: mask if name == "attention_mask" else (1 - mask) * padding.pad_type_id
        for name in options.columns
    }
    return {"input_ids": ids} | others
