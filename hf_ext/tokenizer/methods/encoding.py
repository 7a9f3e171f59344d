"""From texts to ids. No call changes the tokenizer."""

import warnings
from collections.abc import Iterable
from functools import wraps
from typing import Any

from transformers.tokenization_utils_base import BatchEncoding, PreTrainedTokenizerBase, TruncationStrategy
from transformers.utils import PaddingStrategy

from hf_ext.adapters.transformers import warn_if_too_long
from hf_ext.chat.safety.processors import mended
from hf_ext.engine import openings
from hf_ext.engine.engine import Engine, FlatIds
from hf_ext.engine.lost_text import check_policy
from hf_ext.engine.options import EncodeOptions, Padding, Truncation
from hf_ext.engine.renaming import renamed
from hf_ext.storage.formats import MISSING_BYTES_KEY
from hf_ext.tokenizer import templates
from hf_ext.tokenizer.arguments import as_rows, check_side, whole_number
from hf_ext.tokenizer.batches import LazyEncodings, RespelledEncoding, to_batch
from hf_ext.tokenizer.methods.tokens import TokenMethods, saved_setting

_DO_NOT_PAD, _DO_NOT_TRUNCATE = PaddingStrategy.DO_NOT_PAD, TruncationStrategy.DO_NOT_TRUNCATE
# Arguments that transformers would only pass on, which takes it longer than encoding a prompt.
_PASSED_ON = frozenset(
    (
        "add_special_tokens",
        "return_tensors",
        "return_attention_mask",
        "return_offsets_mapping",
        "missing_bytes",
    )
)

# What `pad` puts into the columns that transformers would leave ragged.
_PADDING_OF = {"offset_mapping": (0, 0), "assistant_masks": 0}


class EncodingMethods(TokenMethods):
    missing_bytes = saved_setting(MISSING_BYTES_KEY, "raise")

    @wraps(PreTrainedTokenizerBase.__call__)
    def __call__(self, text: Any = None, *args: Any, **kwargs: Any) -> BatchEncoding:
        if text is not None and not args and _PASSED_ON.issuperset(kwargs):
            return self._encode_plus(text, **kwargs)
        return super().__call__(text, *args, **kwargs)

    def _encode_plus(
        self,
        text: Any,
        text_pair: Any = None,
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
        sanitize_control_tokens: bool | None = None,  # from a processor, for a chat that it rendered
        _engine: Engine | None = None,  # in place of the tokenizer's own, for a safe chat
        **kwargs: Any,
    ) -> BatchEncoding:
        rows: tuple[Any, ...]
        if type(text) is str and text_pair is None and not is_split_into_words:
            rows, batched, pairs = (text,), False, False
        elif text is None:
            raise TypeError("text is a str or a list of them, got None")
        else:
            rows, batched, pairs = as_rows(text, text_pair, is_split_into_words)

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
                limit, stride, truncation_strategy.value, check_side(self.truncation_side)
            )
        if padding_strategy is not _DO_NOT_PAD:
            padding = self._padding(padding_strategy, max_length, pad_to_multiple_of, padding_side)
        options = EncodeOptions(
            names,
            add_special_tokens,
            self.split_special_tokens if split_special_tokens is None else split_special_tokens,
            truncation,
            padding,
            return_overflowing_tokens,
            pairs,
            is_split_into_words,
            return_tensors is not None and return_tensors in ("pt", "np"),
            check_policy(missing_bytes) if missing_bytes else self.missing_bytes,
        )

        engine = _engine or self._engine
        if sanitize_control_tokens and not (pairs or is_split_into_words):
            texts, other_names = mended(list(rows), engine.added)
            rows, engine = tuple(texts), renamed(engine, other_names) if other_names else engine
        encodings: Any
        opened = self._opened_rows(engine, rows, options)
        if len(opened) == len(rows) > 0:
            engine, opened = openings.without_opening(engine), []
        columns, encodings = (
            openings.encode(engine, rows, opened, options) if opened else engine.encode(rows, options)
        )
        if encodings is None:
            encodings = LazyEncodings(len(rows), engine.encodings, rows, options)
        elif engine.spelling.marks_word_ends:
            encodings = [RespelledEncoding(row, list(map(engine.shown, row.tokens))) for row in encodings]
        if max_length is None and rows:
            warn_if_too_long(self, max(columns["input_ids"], key=len), verbose)
        if not batched and return_tensors is None and not return_overflowing_tokens:
            columns = {name: value if name == "length" else value[0] for name, value in columns.items()}
        return to_batch(columns, encodings, pairs, return_tensors)

    def _opened_rows(self, engine: Engine, rows: tuple[Any, ...], options: EncodeOptions) -> list[int]:
        """The rows that start with the bos which the chat template writes, and so must not get another."""
        if (
            not options.add_special_tokens
            or options.split_special_tokens
            or not (bos := engine.opening_token)
        ):
            return []
        opened = openings.rows_starting_with(bos, rows, options)
        if not opened or bos != self.bos_token:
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
        return openings.flat_without(
            engine.encode_flat(texts, options), self._opened_rows(engine, texts, options)
        )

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
