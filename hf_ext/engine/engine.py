"""One checked tokenizer.json, ready to run, and the one place that chooses what runs each call."""

import json
import operator
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer

from hf_ext.bpe.alphabet import ALPHABET
from hf_ext.corpus import batches, check_text
from hf_ext.engine import library, limits, losses
from hf_ext.engine.added import Added, check_addition, matched_texts, numbered, with_repairs
from hf_ext.engine.checks import checked
from hf_ext.engine.native import Native
from hf_ext.engine.options import Columns, EncodeOptions, Spec
from hf_ext.engine.plan import Unsupported, make_plan
from hf_ext.engine.stages import WORD_END, is_byte_level, marks_word_ends
from hf_ext.engine.vocabulary import Vocabulary

IGNORED_LABEL = -100
SHOWN_WORD_END = "</w>"


class FlatIds(NamedTuple):
    """The ids of text i are `ids[bounds[i] : bounds[i + 1]]`."""

    ids: NDArray[np.uint32]
    bounds: NDArray[np.int64]


class Engine:
    """`Engine(json.loads(text)).encode(("Hello",), EncodeOptions())`. It never changes once made.

    Pass `vocabulary` for a spec derived from a checked one, with the same model.
    """

    def __init__(self, spec: Spec, vocabulary: Vocabulary | None = None) -> None:
        self.vocabulary = vocabulary or Vocabulary(spec.get("model"))
        if vocabulary is None:
            spec = checked(spec, self.vocabulary)
        added = numbered(spec.get("added_tokens", ()), self.vocabulary)
        self.spec: Spec = spec | {"added_tokens": added, "model": self.vocabulary.model}
        self.added: dict[str, Added] = {token["content"]: token for token in added}
        self._added_by_id: dict[int, str] = {token["id"]: token["content"] for token in added}
        self.marks_word_ends = marks_word_ends(self.spec)
        self._library = library.Library(self.spec)
        self.native: Native | None = None
        try:
            self.native = Native(self.spec, self.vocabulary, make_plan(self.spec, self.vocabulary))
            self.reason = "the core knows every stage of this byte-level BPE"
        except Unsupported as reason:
            self.reason = str(reason)
            if vocabulary is None:
                self._library.load()

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_json, (self._json,)

    def __deepcopy__(self, memo: object) -> "Engine":
        return self

    @cached_property
    def _json(self) -> str:
        return json.dumps(self.spec)

    @cached_property
    def backend(self) -> Tokenizer:
        """A copy for others to read. Encoding does not go through it, so edits to it change nothing."""
        return library.build(self.spec)

    def with_stages(self, spec: Spec) -> "Engine":
        """The engine of a spec that has the same model."""
        return Engine(spec, self.vocabulary)

    def with_tokens(self, tokens: Sequence[Added], refuse_clashes: bool = True) -> "Engine":
        for token in tokens:
            limits.check_token_length(check_text(token["content"], "an added token"), "added_tokens")
            if refuse_clashes and token["content"] not in self.added:
                check_addition(self.spec, self.vocabulary, token)
        spec = self.spec | {"added_tokens": numbered([*self.added.values(), *tokens], self.vocabulary)}
        return self.with_stages(with_repairs(spec, tokens))

    def __len__(self) -> int:
        return len(self.vocabulary.tokens) + sum(token not in self.vocabulary.ids for token in self.added)

    def token_to_id(self, token: str) -> int | None:
        return self.added[token]["id"] if token in self.added else self.vocabulary.ids.get(token)

    def id_to_token(self, id_: int) -> str | None:
        return self._added_by_id.get(id_) or self.vocabulary.tokens.get(id_)

    def shown(self, token: str) -> str:
        """As people see it: with </w> for the character that the file keeps in its place."""
        return token.replace(WORD_END, SHOWN_WORD_END) if self.marks_word_ends else token

    def stored(self, token: str) -> str:
        """The reverse of `shown`."""
        if self.marks_word_ends and token.endswith(SHOWN_WORD_END) and token not in self.added:
            return token.removesuffix(SHOWN_WORD_END) + WORD_END
        return token

    @cached_property
    def missing_bytes(self) -> bytes:
        """Those that a byte-level vocabulary drops from a text."""
        model = self.vocabulary.model
        if self.vocabulary.kind != "BPE" or model.get("unk_token") or not is_byte_level(self.spec):
            return b""
        return bytes(byte for byte, char in enumerate(ALPHABET) if char not in self.vocabulary.ids)

    @cached_property
    def stages(self) -> Tokenizer:
        """The library's normalizer, pre-tokenizer, post-processor and decoder, without the vocabulary."""
        return library.build_part(**{stage: self.spec.get(stage) for stage in library.STAGES})

    def special_token_count(self, pair: bool) -> int:
        return self.stages.num_special_tokens_to_add(pair)

    def join_tokens(self, tokens: list[str]) -> str:
        return self.stages.decoder.decode(tokens) if self.stages.decoder else " ".join(tokens)

    def words(self, text: str) -> Iterator[str]:
        """What the model is given, as the library's stages cut it. Added tokens are left out."""
        normalizer, pre_tokenizer = self.stages.normalizer, self.stages.pre_tokenizer
        for raw in _between(
            text, [content for content, token in self.added.items() if not token["normalized"]]
        ):
            for part in _between(
                normalizer.normalize_str(raw) if normalizer else raw, self._normalized_added
            ):
                yield from (
                    (word for word, _ in pre_tokenizer.pre_tokenize_str(part)) if pre_tokenizer else [part]
                )

    @cached_property
    def _normalized_added(self) -> list[str]:
        return list(matched_texts(self.spec, [t for t in self.added.values() if t["normalized"]]).values())

    def encode(
        self, inputs: tuple[Any, ...], options: EncodeOptions
    ) -> tuple[Columns, list[Encoding] | None]:
        """The columns, and the library's encodings if it was the library that ran."""
        if options.truncation:
            self._check_truncation(options)
        if self.native and _is_plain(options):
            try:
                result = self.native.encode(inputs, options)
            except (TypeError, UnicodeError):
                _check_texts(inputs)
                raise
            if result:
                if result[1]:
                    self._report_missing_bytes(inputs, options)
                return result[0], None

        _check_texts(inputs)
        self._report_missing_bytes(inputs, options)
        if self.marks_word_ends and any(WORD_END in text for _, text in losses.texts_of(inputs)):
            losses.warn_of_word_end_mark()
        encodings = self.encodings(inputs, options)
        if not options.overflow:
            return library.columns_of(encodings, options.columns), encodings
        windows = [
            (row, window) for row, first in enumerate(encodings) for window in (first, *first.overflowing)
        ]
        encodings = [window for _, window in windows]
        rows = {"overflow_to_sample_mapping": [row for row, _ in windows]}
        return library.columns_of(encodings, options.columns) | rows, encodings

    def encodings(self, inputs: tuple[Any, ...], options: EncodeOptions) -> list[Encoding]:
        """The library's own objects, with word ids and every mapping between tokens and characters."""
        try:
            return self._library.encode(inputs, options)
        except ValueError:
            if (
                self.vocabulary.kind == "WordLevel"
                and self.spec["model"]["unk_token"] not in self.vocabulary.ids
            ):
                losses.report_unknown(inputs, self.words, self.vocabulary.ids)
            raise

    def encode_flat(self, texts: tuple[str, ...], options: EncodeOptions) -> FlatIds:
        try:
            ids, lengths = self._ids_and_lengths(texts, options)
        except (TypeError, UnicodeError):
            for row, text in enumerate(texts):
                check_text(text, f"row {row}")
            raise
        return FlatIds(ids, np.concatenate(([0], np.cumsum(lengths, dtype=np.int64))))

    def _ids_and_lengths(self, texts: tuple[str, ...], options: EncodeOptions) -> tuple[Any, Any]:
        if self.native:
            ids, lengths, dropped = self.native.encode_flat(texts, options)
            if dropped:
                self._report_missing_bytes(texts, options)
            return ids, lengths
        _check_texts(texts)
        rows = [row for batch in batches(texts) for row in self.encode(batch, options)[0]["input_ids"]]
        return np.fromiter(chain.from_iterable(rows), np.uint32), list(map(len, rows))

    def decode(self, ids: list[Any], skip_special_tokens: bool = False) -> str:
        """The label -100 is skipped. Any other id outside the vocabulary is an error."""
        if not self.native:
            return self._library.decode(self.known_ids(ids), skip_special_tokens)
        try:
            return self.native.decode(ids, skip_special_tokens)
        except (TypeError, ValueError, OverflowError):
            pass  # numpy's or torch's integers, or a bad id that known_ids will name
        return self.native.decode(self.known_ids(ids), skip_special_tokens)

    def known_ids(self, ids: Iterable[Any]) -> list[int]:
        known = []
        for position, item in enumerate(ids):
            try:
                id_ = operator.index(item)
            except TypeError:
                raise TypeError(f"position {position}: an id is an integer, got {item!r:.40}") from None
            if self.id_to_token(id_) is not None:
                known.append(id_)
            elif id_ != IGNORED_LABEL:
                raise ValueError(
                    f"position {position}: id {id_} is not in the vocabulary of {len(self)} tokens"
                )
        return known

    def _check_truncation(self, options: EncodeOptions) -> None:
        assert options.truncation
        max_length, stride = options.truncation[:2]
        special = self.special_token_count(options.pairs) if options.add_special_tokens else 0
        if max_length < special:
            raise ValueError(
                f"max_length is {max_length}, but each row needs {special} for its special tokens"
            )
        if stride < 0 or (stride and stride >= max_length - special):
            raise ValueError(
                f"stride is {stride}, but must be from 0 to below {max_length - special}: "
                f"max_length ({max_length}) less the special tokens of a row ({special})"
            )

    def _report_missing_bytes(self, inputs: Sequence[Any], options: EncodeOptions) -> None:
        if self.missing_bytes:
            losses.report_missing_bytes(inputs, self.missing_bytes, list(self.added), options.missing_bytes)


def _from_json(text: str) -> Engine:
    return Engine(json.loads(text))


def _is_plain(options: EncodeOptions) -> bool:
    if options.pairs or options.split_into_words or options.overflow:
        return False
    return not options.truncation or options.truncation.strategy != "only_second"


def _check_texts(inputs: Sequence[Any]) -> None:
    try:
        for row, text in losses.texts_of(inputs):
            check_text(text, f"row {row}")
    except (TypeError, ValueError) as error:
        raise error from None


def _between(text: str, tokens: list[str]) -> list[str]:
    parts = [text]
    for token in sorted((token for token in tokens if token and token in text), key=len, reverse=True):
        parts = [piece for part in parts for piece in part.split(token)]
    return [part for part in parts if part]
