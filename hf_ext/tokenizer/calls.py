"""The part of a tokenizer that encodes and decodes. No call changes the tokenizer."""

import operator
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import wraps
from typing import Any

from transformers.tokenization_utils_base import BatchEncoding, PreTrainedTokenizerBase, TruncationStrategy
from transformers.utils import PaddingStrategy

from hf_ext.engine.engine import FlatIds
from hf_ext.engine.losses import MISSING_BYTE_POLICIES
from hf_ext.engine.options import Columns, EncodeOptions, Padding, Truncation
from hf_ext.tokenizer.batches import LazyEncodings, RespelledEncoding, as_rows, to_batch
from hf_ext.tokenizer.wrapping import WrappingMethods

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


class CallMethods(WrappingMethods):
    missing_bytes: str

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
        **kwargs: Any,
    ) -> BatchEncoding:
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
            limit = _whole_number(max_length, "max_length")
            truncation = Truncation(limit, stride, truncation_strategy.value, _side(self.truncation_side))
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

        columns, encodings = self._encode_rows(rows, options)
        if max_length is None and rows:
            self._eventual_warn_about_too_long_sequence(max(columns["input_ids"], key=len), None, verbose)
        if not batched and return_tensors is None and not return_overflowing_tokens:
            columns = {name: value if name == "length" else value[0] for name, value in columns.items()}
        return to_batch(columns, encodings, pairs, return_tensors)

    def _encode_rows(self, rows: tuple[Any, ...], options: EncodeOptions) -> tuple[Columns, Any]:
        engine = self._engine
        columns, encodings = engine.encode(rows, options)
        if encodings is None:
            return columns, LazyEncodings(len(rows), engine.encodings, rows, options)
        if self._engine.marks_word_ends:
            return columns, [
                RespelledEncoding(row, list(map(self._engine.shown, row.tokens))) for row in encodings
            ]
        return columns, encodings

    def _padding(
        self, strategy: PaddingStrategy, length: int | None, multiple: int | None, side: str | None
    ) -> Padding:
        return Padding(
            self.pad_token_id,
            self.pad_token,
            _whole_number(length, "max_length") if strategy is PaddingStrategy.MAX_LENGTH else None,
            _whole_number(multiple, "pad_to_multiple_of") if multiple else None,
            _side(side or self.padding_side),
            self.pad_token_type_id,
        )

    def encode_flat(self, texts: Iterable[str], add_special_tokens: bool = True) -> FlatIds:
        """For bulk work: all ids in one array, with no Python object for a token.

        `ids, bounds = tokenizer.encode_flat(texts)`; text i is `ids[bounds[i] : bounds[i + 1]]`.
        """
        if isinstance(texts, str):
            raise TypeError("encode_flat takes a list of texts; for one, pass [text]")
        options = EncodeOptions(
            (), add_special_tokens, self.split_special_tokens, missing_bytes=self.missing_bytes
        )
        return self._engine.encode_flat(tuple(texts), options)

    def tokenize(
        self, text: str, pair: str | None = None, add_special_tokens: bool = False, **kwargs: Any
    ) -> list[str]:
        """`tokenizer.tokenize("Hello world")` is `["Hello", "Ġworld"]`."""
        if self._engine.native and isinstance(text, str):
            return self.convert_ids_to_tokens(self.encode(text, pair, add_special_tokens, **kwargs))
        return self(text, pair, add_special_tokens=add_special_tokens, **kwargs).tokens()

    def decode(self, token_ids: Any, skip_special_tokens: bool = False, **kwargs: Any) -> Any:
        """The text of a row of ids, or a list of texts for a batch.

        The label -100 is skipped; any other id that is not in the vocabulary is an error.
        """
        ids = _as_list(token_ids)
        if (
            ids
            and type(ids[0]) is not int
            and (isinstance(ids[0], list | tuple) or getattr(ids[0], "ndim", None))
        ):
            return self.batch_decode(ids, skip_special_tokens, **kwargs)
        return self._decode(ids, skip_special_tokens, **kwargs)

    def batch_decode(
        self,
        sequences: Any,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        **kwargs: Any,
    ) -> list[str]:
        rows = _as_list(sequences)
        if rows and not isinstance(rows[0], list | tuple) and not getattr(rows[0], "ndim", 0):
            rows = [rows]
        if self._engine.native:
            # Rows of plain, known ids need none of the steps below, which take an eighth of the time.
            with suppress(TypeError, ValueError, OverflowError):
                return self._engine.native.decode_rows(rows, skip_special_tokens)
        texts: list[str] = []
        try:
            for row in rows:
                texts.append(self._decode(row, skip_special_tokens, clean_up_tokenization_spaces))
        except (TypeError, ValueError) as error:
            raise type(error)(f"row {len(texts)}, {error}") from None
        return texts

    def _decode(
        self,
        token_ids: Any,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        **kwargs: Any,
    ) -> str:
        text = self._engine.decode(
            token_ids if type(token_ids) is list else _as_list(token_ids), skip_special_tokens
        )
        if clean_up_tokenization_spaces is None:
            clean_up_tokenization_spaces = self.clean_up_tokenization_spaces
        # As in transformers, BPE is spared: its spaces are the text's own.
        if clean_up_tokenization_spaces and self._engine.vocabulary.kind != "BPE":
            return self.clean_up_tokenization(text)
        return text


def check_policy(missing_bytes: str) -> str:
    if missing_bytes not in MISSING_BYTE_POLICIES:
        raise ValueError(f"missing_bytes is {missing_bytes!r}, not one of {', '.join(MISSING_BYTE_POLICIES)}")
    return missing_bytes


def _side(side: str) -> str:
    if side not in ("left", "right"):
        raise ValueError(f'the side to pad or truncate is "left" or "right", not {side!r}')
    return side


def _whole_number(value: Any, name: str) -> int:
    if not hasattr(value, "__index__") or not 0 <= value < 2**62:
        raise ValueError(f"{name} must be a whole number, 0 or more, not {value!r}")
    return operator.index(value)


def _as_list(ids: Any) -> list[Any]:
    if type(ids) is list:
        return ids
    if isinstance(ids, Mapping):
        return _as_list(ids["input_ids"])
    if getattr(ids, "is_nested", False):
        return list(ids.unbind())
    ids = ids.tolist() if hasattr(ids, "tolist") else ids
    if isinstance(ids, int):
        return [ids]
    if isinstance(ids, str) or not isinstance(ids, Iterable):
        raise TypeError(f"expected ids, got {type(ids).__name__}")
    return list(ids)
