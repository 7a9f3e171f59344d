"""One checked tokenizer.json, ready to run, and the one place that chooses what runs each call."""

import json
import operator
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer

from hf_ext.adapters.tokenizers import build, build_part
from hf_ext.core.text.pretokenizer import Pretokenizer
from hf_ext.corpus.documents import batches, check_text
from hf_ext.engine import library, lost_text
from hf_ext.engine.native import Unsupported
from hf_ext.engine.native.plans import Plan
from hf_ext.engine.native.running import Native
from hf_ext.engine.options import INPUT_NUMBERS, Columns, EncodeOptions
from hf_ext.forks import lazy
from hf_ext.spec import limits, repairs
from hf_ext.spec.added import Added, AddedTokens, matched_texts
from hf_ext.spec.checks import checked
from hf_ext.spec.spelling import Spelling
from hf_ext.spec.stages import STAGES, Spec
from hf_ext.spec.vocabulary import Vocabulary
from hf_ext.spec.wrapping import as_template

IGNORED_LABEL = -100
_MOST_REMEMBERED = 64

Value = TypeVar("Value")


class FlatIds(NamedTuple):
    """The ids of text i are `ids[bounds[i] : bounds[i + 1]]`."""

    ids: NDArray[np.uint32]
    bounds: NDArray[np.int64]


class Engine:
    """`Engine(json.loads(text)).encode(("Hello",), EncodeOptions())`. Its results never change.

    Pass `vocabulary` for a spec derived from a checked one, with the same model, and `exact_scores` for one
    that a live `tokenizers.Tokenizer` wrote.
    """

    def __init__(
        self, spec: Spec, vocabulary: Vocabulary | None = None, *, exact_scores: bool = False
    ) -> None:
        self.vocabulary = vocabulary or Vocabulary(spec.get("model"), exact_scores)
        if vocabulary is None:
            spec = checked(spec, self.vocabulary)
        bare, repaired = repairs.without_repairs(spec | {"model": self.vocabulary.model})
        self._hold(bare, AddedTokens(self.vocabulary).plus(spec.get("added_tokens", ())), repaired)
        if vocabulary is None and not self.native:
            self._library.load()

    def _hold(self, bare: Spec, added: AddedTokens, repaired: frozenset[str]) -> None:
        """All else is made on first use, so that adding tokens one by one stays cheap."""
        self._bare: Spec = bare | {"added_tokens": []}
        self._added, self._repaired = added, repaired
        self.vocabulary, self.added = added.vocabulary, added.by_content
        self.spelling = Spelling(bare)
        self._plans: dict[EncodeOptions, Plan | None] = {}
        self.calls: dict[Any, Any] = {}  # the tokenizers' own cache, of what they work out from arguments

    @lazy
    def spec(self) -> Spec:
        return repairs.with_repairs(self._bare | {"added_tokens": self._added.entries()}, self._repaired)

    @lazy
    def _choice(self) -> tuple[Native | None, str]:
        spec = self._bare | {"added_tokens": self._added.entries()}
        try:
            return Native(spec, self.vocabulary, self._repaired), "the core knows every stage of its encoding"
        except Unsupported as reason:
            return None, str(reason)

    @lazy
    def native(self) -> Native | None:
        return self._choice[0]

    @property
    def reason(self) -> str:
        """Why the core runs this tokenizer, or does not."""
        return self._choice[1]

    @property
    def byte_level_splitter(self) -> Pretokenizer | None:
        """What cuts a text into the words of byte-level BPE, if the core can."""
        native = self.native
        return (
            native.pretokenizer
            if native and self.spelling.byte_level and not native.text.may_refuse
            else None
        )

    @lazy
    def _library(self) -> library.Library:
        return library.Library(self.spec, self.vocabulary.exact_scores)

    @lazy
    def _added_by_id(self) -> dict[int, str]:
        return {token["id"]: content for content, token in self.added.items()}

    @lazy
    def special_ids(self) -> frozenset[int]:
        return frozenset(token["id"] for token in self.added.values() if token["special"])

    @lazy
    def id_limit(self) -> int:
        """The rows that a table needs: the highest id plus one. That exceeds `len` where ids have gaps."""
        return max(chain(self.vocabulary.tokens, self._added_by_id), default=-1) + 1

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_json, (self._json, True) if self.vocabulary.exact_scores else (self._json,)

    def __deepcopy__(self, memo: object) -> "Engine":
        return self

    @lazy
    def _json(self) -> str:
        return json.dumps(self.spec)

    @lazy
    def backend(self) -> Tokenizer:
        """A copy to read, never to edit: tokenizers share engines."""
        return build(self.spec, self.vocabulary.exact_scores)

    def with_stages(self, spec: Spec) -> "Engine":
        """The engine of a spec that has the same model."""
        return Engine(spec, self.vocabulary)

    def with_tokens(self, tokens: Sequence[Added], refuse_clashes: bool = True) -> "Engine":
        for token in tokens:
            limits.check_token_length(check_text(token["content"], "an added token"), "added_tokens")
            if refuse_clashes and token["content"] not in self.added:
                repairs.check_addition(self._bare, self.vocabulary, token)
        other = object.__new__(Engine)
        other._hold(
            self._bare, self._added.plus(tokens), self._repaired | repairs.garbled(self._bare, tokens)
        )
        return other

    def __len__(self) -> int:
        return len(self.vocabulary.tokens) + self._added.outside

    def spare_ids(self, rows: int) -> list[int]:
        """Those of a table's rows that no token has."""
        first = 0 if self.vocabulary.has_gaps else len(self)
        return [id_ for id_ in range(first, rows) if self.id_to_token(id_) is None]

    def token_to_id(self, token: str) -> int | None:
        return self.added[token]["id"] if token in self.added else self.vocabulary.ids.get(token)

    def id_to_token(self, id_: int) -> str | None:
        return self._added_by_id.get(id_) or self.vocabulary.tokens.get(id_)

    def names_tokens(self, ids: list[Any]) -> bool:
        """Whether a text's tokens follow from these ids of it. Some show the text that they matched."""
        if not self.native or not all(type(id_) is int for id_ in ids):
            return False
        return self.spelling.byte_level or self._ids_of_varying_text.isdisjoint(ids)

    @lazy
    def _ids_of_varying_text(self) -> set[int | None]:
        flags = ("lstrip", "rstrip", "normalized")
        unknown = self.vocabulary.unknown_id if self.vocabulary.kind == "Unigram" else None
        return {unknown, *(token["id"] for token in self.added.values() if any(map(token.get, flags)))}

    def shown(self, token: str) -> str:
        return self.spelling.shown(token)

    def stored(self, token: str) -> str:
        return token if token in self.added else self.spelling.stored(token)

    @lazy
    def missing_bytes(self) -> bytes:
        """Those that a byte-level vocabulary drops from a text."""
        return lost_text.missing_bytes(self.vocabulary, self.spelling)

    @lazy
    def find_loss(self) -> lost_text.FindLoss | None:
        return lost_text.loss_finder(self.vocabulary, self.spelling, self.added, self.words)

    @lazy
    def stages(self) -> Tokenizer:
        """The library's normalizer, pre-tokenizer, post-processor and decoder, without the vocabulary."""
        return build_part(**{stage: self.spec.get(stage) for stage in STAGES})

    @lazy
    def opening_token(self) -> str | None:
        """The first of the special tokens that go before a text."""
        try:
            first = as_template(self._bare)[1]["single"][:1]
        except ValueError:
            return None
        return first[0].get("SpecialToken", {}).get("id") if first else None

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

    @lazy
    def _normalized_added(self) -> list[str]:
        return list(matched_texts(self.spec, [t for t in self.added.values() if t["normalized"]]).values())

    def plan(self, options: EncodeOptions) -> Plan | None:
        """How the core runs calls with these options, or None if the library has to."""
        try:
            return self._plans[options]
        except KeyError:
            pass
        if options.truncation:
            self._check_truncation(options)
        return remember(self._plans, options, self.native.plan(options) if self.native else None)

    def encode(
        self, inputs: tuple[Any, ...], options: EncodeOptions
    ) -> tuple[Columns, list[Encoding] | None]:
        """The columns, and the library's encodings if it was the library that ran."""
        if plan := self.plan(options):
            try:
                result = plan.encode(inputs, self._ask_library)
            except (TypeError, UnicodeError):
                _check_texts(inputs)
                raise
            if result:
                if result[1]:
                    lost_text.report_loss(inputs, self.find_loss, options.missing_bytes)
                return result[0], None

        self.check(inputs, options)
        return self.as_columns(self.encodings(inputs, options), options)

    def check(self, inputs: Sequence[Any], options: EncodeOptions) -> None:
        """What the core notices as it runs, for inputs that go to the library."""
        _check_texts(inputs)
        lost_text.report_loss(inputs, self.find_loss, options.missing_bytes)

    @staticmethod
    def as_columns(encodings: list[Encoding], options: EncodeOptions) -> tuple[Columns, list[Encoding]]:
        """Each overflowing window becomes a row."""
        if not options.overflow:
            return library.columns_of(encodings, options.columns), encodings
        windows = [
            (row, window) for row, first in enumerate(encodings) for window in (first, *first.overflowing)
        ]
        encodings = [window for _, window in windows]
        rows = {INPUT_NUMBERS: [row for row, _ in windows]}
        return library.columns_of(encodings, options.columns) | rows, encodings

    def _ask_library(self, inputs: Sequence[Any], rows: list[int], options: EncodeOptions) -> Columns:
        """For the few rows of a call that the core refuses."""
        encodings = self._library.encode([inputs[row] for row in rows], options._replace(padding=None), rows)
        return self.as_columns(encodings, options)[0]

    def encodings(self, inputs: tuple[Any, ...], options: EncodeOptions) -> list[Encoding]:
        """The library's own objects, with word ids and every mapping between tokens and characters."""
        try:
            return self._library.encode(inputs, options)
        except ValueError:
            if (
                self.vocabulary.kind == "WordLevel"
                and self.spec["model"]["unk_token"] not in self.vocabulary.ids
            ):
                lost_text.report_unknown(inputs, self.words, self.vocabulary.ids)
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
            ids, lengths, dropped = self.native.encode_flat(texts, options, self._ask_library)
            if dropped:
                lost_text.report_loss(texts, self.find_loss, options.missing_bytes)
            return ids, lengths
        _check_texts(texts)
        rows = [row for batch in batches(texts) for row in self.encode(batch, options)[0]["input_ids"]]
        return np.fromiter(chain.from_iterable(rows), np.uint32), list(map(len, rows))

    def decode(self, ids: list[Any], skip_special_tokens: bool = False, rows: int = 0) -> str:
        """Takes the ids that `known_ids` does."""
        texts = self.decode_plain([ids], skip_special_tokens)
        if texts is None:
            ids = self.known_ids(ids, rows)
            texts = self.decode_plain([ids], skip_special_tokens)
        return texts[0] if texts else self._library.decode(ids, skip_special_tokens)

    def decode_plain(self, rows: list[Any], skip_special_tokens: bool) -> list[str] | None:
        """By the core, in one pass. None unless it can, and the rows are lists of ids that it knows."""
        try:
            return self.native.decode(rows, skip_special_tokens) if self.native else None
        except (TypeError, ValueError, OverflowError):
            return None

    def known_ids(self, ids: Iterable[Any], rows: int = 0) -> list[int]:
        """Without the label -100, and with a warning, without the spare ids of a model that has `rows`."""
        known = []
        for position, item in enumerate(ids):
            try:
                id_ = operator.index(item)
            except TypeError:
                raise TypeError(f"position {position}: an id is an integer, got {item!r:.40}") from None
            if self.id_to_token(id_) is not None:
                known.append(id_)
            elif 0 <= id_ < rows:
                lost_text.warn_of_spare_id(id_)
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


def remember(cache: dict[Any, Value], key: Any, value: Value) -> Value:
    """A full cache starts afresh: some callers pass a new `max_length` each time."""
    if len(cache) >= _MOST_REMEMBERED:
        cache.clear()
    cache[key] = value
    return value


def _from_json(text: str, exact_scores: bool = False) -> Engine:
    """Pickles name this function, so it keeps its name and its module."""
    return Engine(json.loads(text), exact_scores=exact_scores)


def _check_texts(inputs: Sequence[Any]) -> None:
    try:
        for row, text in lost_text.texts_of(inputs):
            check_text(text, f"row {row}")
    except (TypeError, ValueError) as error:
        raise error from None


def _between(text: str, tokens: list[str]) -> list[str]:
    parts = [text]
    for token in sorted((token for token in tokens if token and token in text), key=len, reverse=True):
        parts = [piece for part in parts for piece in part.split(token)]
    return [part for part in parts if part]
