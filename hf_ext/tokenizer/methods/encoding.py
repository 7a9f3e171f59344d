"""From texts to ids. No call changes the tokenizer."""

import operator
import warnings
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass
from functools import wraps
from math import inf
from typing import Any

from transformers.tokenization_utils_base import BatchEncoding, PreTrainedTokenizerBase, TruncationStrategy
from transformers.utils import PaddingStrategy

from hf_ext.adapters.transformers import call_settings, warn_if_too_long, with_strategies
from hf_ext.chat.safety.processors import mended
from hf_ext.engine import openings
from hf_ext.engine.engine import Engine, FlatIds, remember
from hf_ext.engine.lost_text import check_policy
from hf_ext.engine.options import EncodeOptions, Padding, Truncation
from hf_ext.engine.renaming import renamed
from hf_ext.storage.formats import MISSING_BYTES_KEY
from hf_ext.tokenizer import templates
from hf_ext.tokenizer.arguments import as_rows, check_side, whole_number
from hf_ext.tokenizer.backend import drop_file_truncation
from hf_ext.tokenizer.batches import CoreEncodings, RespelledEncoding, to_batch
from hf_ext.tokenizer.methods.tokens import TokenMethods, saved_setting
from hf_ext.tokenizer.shortcuts import Shortcut, shortcut

_DO_NOT_PAD, _DO_NOT_TRUNCATE = PaddingStrategy.DO_NOT_PAD, TruncationStrategy.DO_NOT_TRUNCATE
# Calls with only these keywords skip transformers' `__call__`, which takes longer than encoding a prompt.
_USUAL_KEYWORDS = frozenset(
    (
        *("add_special_tokens", "split_special_tokens", "is_split_into_words", "missing_bytes", "verbose"),
        *("padding", "padding_side", "pad_to_multiple_of", "truncation", "max_length", "stride"),
        *("return_tensors", "return_token_type_ids", "return_attention_mask", "return_overflowing_tokens"),
        *("return_special_tokens_mask", "return_offsets_mapping", "return_length"),
    )
)

# What `pad` puts into the columns that transformers would leave ragged.
_PADDING_OF = {"offset_mapping": (0, 0), "assistant_masks": 0}


@dataclass(frozen=True, slots=True)
class _Call:
    """All that follows from a call's keyword arguments and the tokenizer's settings."""

    settings: tuple[Any, ...]  # the tokenizer's, as they were
    options: EncodeOptions  # for single texts
    tensor_type: Any
    warn_above: float  # tokens in a row
    bos: str | None  # the post-processor adds it, so a text that starts with it would have two
    shortcut: Shortcut


class EncodingMethods(TokenMethods):
    missing_bytes = saved_setting(MISSING_BYTES_KEY, "raise")

    @wraps(PreTrainedTokenizerBase.__call__)
    def __call__(
        self,
        text: Any = None,
        text_pair: Any = None,
        *args: Any,
        _engine: Engine | None = None,
        **kwargs: Any,
    ) -> BatchEncoding:
        if self._file_truncation:
            drop_file_truncation(self)
        engine = self._engine if _engine is None else _engine
        call = None if args or text is None else self._usual_call(engine, kwargs)
        if call is None:
            return super().__call__(text, text_pair, *args, _engine=_engine, **kwargs)
        if text_pair is None and (batch := call.shortcut(engine, text)) is not None:
            return batch
        return self._run(call, engine, text, text_pair)

    @wraps(PreTrainedTokenizerBase.encode)
    def encode(self, text: Any, *args: Any, **kwargs: Any) -> Any:
        if text is not None and not args and _USUAL_KEYWORDS.issuperset(kwargs):
            return EncodingMethods.__call__(self, text, **kwargs).data["input_ids"]
        return super().encode(text, *args, **kwargs)

    def _usual_call(self, engine: Engine, kwargs: dict[str, Any]) -> _Call | None:
        """Worked out once for each set of arguments. None for a call that transformers has to read."""
        key = (*kwargs.items(), *map(type, kwargs.values())) if kwargs else ()  # since 1 == 1.0 == True
        try:
            call = engine.calls.get(key)
        except TypeError:  # an argument has no hash
            return None
        if call is not None and call.settings == call_settings(self):
            return call
        if (
            not _USUAL_KEYWORDS.issuperset(kwargs)
            or type(self)._encode_plus is not EncodingMethods._encode_plus
        ):
            return None
        return remember(engine.calls, key, self._new_call(engine, **with_strategies(self, kwargs)))

    def _encode_plus(
        self,
        text: Any,
        text_pair: Any = None,
        *,
        sanitize_control_tokens: bool | None = None,  # from a processor, for a chat that it rendered
        _engine: Engine | None = None,  # in place of the tokenizer's own, for a safe chat
        **kwargs: Any,
    ) -> BatchEncoding:
        if text is None:
            raise TypeError("text is a str or a list of them, got None")
        if self._file_truncation:
            drop_file_truncation(self)
        engine = self._engine if _engine is None else _engine
        return self._run(self._new_call(engine, **kwargs), engine, text, text_pair, sanitize_control_tokens)

    def _new_call(
        self,
        engine: Engine,
        add_special_tokens: bool = True,
        padding_strategy: PaddingStrategy = _DO_NOT_PAD,
        truncation_strategy: TruncationStrategy = _DO_NOT_TRUNCATE,
        max_length: int | None = None,
        stride: int = 0,
        is_split_into_words: bool = False,
        pad_to_multiple_of: int | None = None,
        padding_side: str | None = None,
        return_tensors: Any = None,
        return_token_type_ids: bool | None = None,
        return_attention_mask: bool | None = None,
        return_overflowing_tokens: bool = False,
        return_special_tokens_mask: bool = False,
        return_offsets_mapping: bool = False,
        return_length: bool = False,
        verbose: bool = True,
        split_special_tokens: bool | None = None,
        missing_bytes: str | None = None,
        **unused: Any,
    ) -> _Call:
        settings = tuple(
            copy(value) if type(value) in (list, dict) else value for value in call_settings(self)
        )
        names: tuple[str, ...] = ()
        if (
            "token_type_ids" in self.model_input_names
            if return_token_type_ids is None
            else return_token_type_ids
        ):
            names += ("token_type_ids",)
        if (
            "attention_mask" in self.model_input_names
            if return_attention_mask is None
            else return_attention_mask
        ):
            names += ("attention_mask",)
        if return_special_tokens_mask:
            names += ("special_tokens_mask",)
        if return_offsets_mapping:
            names += ("offset_mapping",)
        if return_length:
            names += ("length",)

        truncation = padding = None
        if truncation_strategy is not _DO_NOT_TRUNCATE:
            limit = whole_number(max_length, "max_length")
            truncation = Truncation(
                limit, operator.index(stride), truncation_strategy.value, check_side(self.truncation_side)
            )
        if padding_strategy is not _DO_NOT_PAD:
            padding = self._padding(padding_strategy, max_length, pad_to_multiple_of, padding_side)
        options = EncodeOptions(
            names,
            bool(add_special_tokens),
            bool(self.split_special_tokens if split_special_tokens is None else split_special_tokens),
            truncation,
            padding,
            bool(return_overflowing_tokens),
            False,
            bool(is_split_into_words),
            return_tensors is not None and return_tensors in ("pt", "np"),
            check_policy(missing_bytes) if missing_bytes else self.missing_bytes,
        )
        warn_above = self.model_max_length if max_length is None and verbose else inf
        rest = options, return_tensors, warn_above, self._added_bos(engine, options)
        return _Call(settings, *rest, shortcut(engine, *rest))

    def _run(
        self, call: _Call, engine: Engine, text: Any, text_pair: Any, sanitize: bool | None = False
    ) -> BatchEncoding:
        options = call.options
        rows, batched, pairs = as_rows(text, text_pair, options.split_into_words)
        if pairs:
            options = options._replace(pairs=True)
        if sanitize and not (pairs or options.split_into_words):
            texts, other_names = mended(list(rows), engine.added)
            rows, engine = tuple(texts), renamed(engine, other_names) if other_names else engine
        encodings: Any
        opened = self._opened_rows(call.bos, rows, options) if call.bos else []
        if len(opened) == len(rows) > 0:
            engine, opened = openings.without_opening(engine), []
        columns, encodings = (
            openings.encode(engine, rows, opened, options) if opened else engine.encode(rows, options)
        )
        ids = columns["input_ids"]
        if encodings is None:
            encodings = CoreEncodings(len(ids), engine, rows, options)
        elif engine.spelling.marks_word_ends:
            encodings = [RespelledEncoding(row, list(map(engine.shown, row.tokens))) for row in encodings]
        if rows and call.warn_above != inf:
            warn_if_too_long(self, max(ids, key=len) if type(ids) is list else ids[0], True)
        if not batched and call.tensor_type is None and not options.overflow:
            columns = {name: value if name == "length" else value[0] for name, value in columns.items()}
        return to_batch(columns, encodings, pairs, call.tensor_type)

    def _added_bos(self, engine: Engine, options: EncodeOptions) -> str | None:
        """The bos token, if the post-processor will put it before each text, and a text can spell it too."""
        if not options.add_special_tokens or options.split_special_tokens or not engine.opening_token:
            return None
        return (
            engine.opening_token if engine.opening_token == self.special_tokens_map.get("bos_token") else None
        )

    def _opened_rows(self, bos: str, rows: tuple[Any, ...], options: EncodeOptions) -> list[int]:
        """The rows that start with the bos which the chat template writes, and so must not get another."""
        opened = openings.rows_starting_with(bos, rows, options)
        if not opened:
            return []
        if templates.writes_bos(self):
            return opened
        warnings.warn(
            f"the text already starts with {bos}, and the tokenizer adds another; to prevent that, pass "
            "add_special_tokens=False",
            stacklevel=4,
        )
        return []

    def _padding(
        self, strategy: PaddingStrategy, length: int | None, multiple: int | None, side: str | None
    ) -> Padding:
        return Padding(
            self.pad_token_id,
            self.pad_token,
            whole_number(length, "max_length") if strategy is PaddingStrategy.MAX_LENGTH else None,
            whole_number(multiple, "pad_to_multiple_of") if multiple else None,
            check_side(side or self.padding_side),
            self.pad_token_type_id,
        )

    def _pad(self, encoded_inputs: Any, *args: Any, padding_side: str | None = None, **kwargs: Any) -> Any:
        length = len(encoded_inputs[self.model_input_names[0]])
        row = super()._pad(encoded_inputs, *args, padding_side=padding_side, **kwargs)
        gained = len(row[self.model_input_names[0]]) - length
        for name, fill in _PADDING_OF.items():
            if gained and name in row and len(values := list(row[name])) == length:
                left = (padding_side or self.padding_side) == "left"
                row[name] = [fill] * gained + values if left else values + [fill] * gained
        return row

    def encode_flat(self, texts: Iterable[str], add_special_tokens: bool = True) -> FlatIds:
        """For bulk work: all ids in one array, with no Python object for a token.

        `ids, bounds = tokenizer.encode_flat(texts)`; text i is `ids[bounds[i] : bounds[i + 1]]`.
        """
        if isinstance(texts, str):
            raise TypeError("encode_flat takes a list of texts; for one, pass [text]")
        options = EncodeOptions(
            (), add_special_tokens, self.split_special_tokens, missing_bytes=self.missing_bytes
        )
        engine, texts = self._engine, tuple(texts)
        flat, bos = engine.encode_flat(texts, options), self._added_bos(engine, options)
        return openings.flat_without(flat, self._opened_rows(bos, texts, options)) if bos else flat

    def tokenize(
        self, text: str, pair: str | None = None, add_special_tokens: bool = False, **kwargs: Any
    ) -> list[str]:
        """`tokenizer.tokenize("Hello world")` is `["Hello", "Ġworld"]`."""
        batch = self(text, pair, add_special_tokens=add_special_tokens, **kwargs)
        if (
            isinstance(text, str)
            and isinstance(ids := batch["input_ids"], list)
            and self._engine.names_tokens(ids)
        ):
            return self.convert_ids_to_tokens(ids)
        return batch.tokens()
