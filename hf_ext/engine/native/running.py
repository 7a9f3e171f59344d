"""A tokenizer.json on the C core: its tables, and which calls it can take."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hf_ext.core import _core
from hf_ext.core.encode.encoder import STRATEGIES, RowOptions
from hf_ext.core.text.patterns import Pattern
from hf_ext.core.text.pretokenizer import Pretokenizer
from hf_ext.engine.native import Unsupported, decoding
from hf_ext.engine.native.models import model_of
from hf_ext.engine.native.plans import AskLibrary, Plan
from hf_ext.engine.native.templates import Templates, margins_of
from hf_ext.engine.native.text import plan_text
from hf_ext.engine.options import EncodeOptions
from hf_ext.forks import lazy
from hf_ext.spec.repairs import PLAIN_MARK
from hf_ext.spec.stages import Spec
from hf_ext.spec.vocabulary import Vocabulary


class Native:
    """Raises Unsupported for a file that the core cannot encode with. Tables are built on first use."""

    def __init__(self, spec: Spec, vocabulary: Vocabulary, repaired: frozenset[str]) -> None:
        self._spec, self._vocabulary, self._repaired = spec, vocabulary, repaired
        self.text = plan_text(spec)
        self.model = model_of(vocabulary, self.text.alphabet)
        self.templates = Templates(spec)
        if not (self.templates.by_call[False, False] and self.templates.by_call[False, True]):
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

    def plan(self, options: EncodeOptions) -> Plan | None:
        """None if the core cannot take calls with these options."""
        row_options = self._row_options(options)
        if row_options is None:
            return None
        return Plan(self.model.encoder, self.pretokenizer, row_options, options)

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
        template = self.templates.by_call[options.pairs, bool(options.add_special_tokens)]
        if not template or ("sequence_ids" in options.columns and not self.templates.numbers_texts):
            return None
        limit, stride, strategy, keep_last = -1, 0, 0, False
        if truncation := options.truncation:
            limit, stride = min(truncation.max_length - template.special_count, 2**62), truncation.stride
            strategy, keep_last = STRATEGIES.index(truncation.strategy), truncation.direction == "left"
        margins, spares_prefix_space = b"", False
        if "offset_mapping" in options.columns and (steps := self.templates.trimmings):
            # Unigram's unknown token is trimmed by the text that it covers.
            if len(steps) > 1 or self._vocabulary.kind == "Unigram":
                return None
            margins, spares_prefix_space = self._margins, steps[0]["add_prefix_space"]
        return RowOptions(
            template.parts,
            limit,
            strategy,
            keep_last,
            options.split_special_tokens,
            margins,
            spares_prefix_space,
            stride=stride if options.overflow else -1,
            overflow_type_id=not (options.add_special_tokens and self.templates.resets_overflow_types),
            split_into_words=options.split_into_words,
            has_no_words=self.text.pattern is None,
        )

    @lazy
    def _margins(self) -> bytes:
        return margins_of([*self._vocabulary.in_order, ""])
