"""One small class for each kind of tokenizer, and the loader that picks among them."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self

from hf_ext.core.base.packed import pack
from hf_ext.core.text import twin
from hf_ext.corpus.documents import Source
from hf_ext.engine.engine import Engine
from hf_ext.engine.native.running import Native
from hf_ext.spec import recipes
from hf_ext.spec.stages import has_step
from hf_ext.storage.downloading import Place
from hf_ext.tokenizer.base import Tokenizer
from hf_ext.tokenizer.loading import read_pretrained
from hf_ext.training import from_scratch, merging, pieces
from hf_ext.training.feeding import feeding
from hf_ext.training.from_scratch import Request
from hf_ext.training.merging import Allow, Corpus, OnToken


class CharTokenizer(Tokenizer):
    """One token a character. `CharTokenizer()` knows `string.printable`; `train` learns an alphabet.

    An unknown character is an error, unless `unk_token` is given.
    """

    _model_type = "WordLevel"
    _default_unk_token = None

    def __init__(self, tokenizer_file: str | os.PathLike[str] | None = None, **kwargs: Any) -> None:
        if tokenizer_file is None and "tokenizer_object" not in kwargs:
            kwargs = {
                "pad_token": "<pad>",
                "bos_token": "<bos>",
                "eos_token": "<eos>",
                "unk_token": None,
            } | kwargs
            roles = {role: kwargs[role] for role in ("pad_token", "bos_token", "eos_token", "unk_token")}
            kwargs["tokenizer_object"] = from_scratch.printable_characters(Request(**roles))
        super().__init__(tokenizer_file, **kwargs)

    @classmethod
    def _train(cls, corpus: Corpus, request: Request, kwargs: dict[str, Any]) -> Engine:
        return from_scratch.train_characters(corpus, request)


class WordTokenizer(Tokenizer):
    """One token a word or run of punctuation; with `train(..., ngram=3)`, one for every three characters."""

    _model_type = "WordLevel"
    _own_options = ("ngram", "min_frequency")

    @classmethod
    def _train(cls, corpus: Corpus, request: Request, kwargs: dict[str, Any]) -> Engine:
        return from_scratch.train_words(corpus, request, kwargs.pop("ngram", None))


class SubwordTokenizer(Tokenizer):
    """BPE, WordPiece and Unigram: the kinds that can learn more tokens."""

    def train_more(
        self,
        files_or_texts: Source | Mapping[str, int],
        new_tokens: int,
        *,
        field: str | None = None,
        allow: Allow | None = None,
        min_frequency: int = merging.MIN_FREQUENCY,
        show_progress: bool = False,
    ) -> Self:
        """A new tokenizer with `new_tokens` more: `tokenizer.train_more(["hebrew.txt"], 4096)`.

        Symbols that the vocabulary lacks come first, then merges. Every id stays as it is, and
        so does every word that was one token.
        `allow(left, right)` gets the bytes of each pair, and can refuse it.
        """
        if not isinstance(new_tokens, int) or new_tokens < 1:
            raise ValueError(f"new_tokens must be a whole number, 1 or more, not {new_tokens!r}")
        merging.check_min_frequency(min_frequency)
        with feeding(files_or_texts, field, show_progress) as (corpus, on_token):
            engine = self._more_tokens(corpus, new_tokens, allow, on_token, min_frequency)
        if (gained := len(engine) - len(self)) < new_tokens:
            raise ValueError(
                f"the corpus gives only {gained:,} of {new_tokens:,} new tokens; add text, or ask for fewer"
            )
        return self._with_engine(engine)

    def _more_tokens(
        self, corpus: Corpus, count: int, allow: Allow | None, on_token: OnToken, least: int
    ) -> Engine:
        return pieces.add_pieces(self._engine, corpus, count, allow, least)


class _BPETokenizer(SubwordTokenizer):
    _model_type = "BPE"
    _own_options: ClassVar[tuple[str, ...]] = ("min_frequency",)

    @property
    def merges(self) -> list[tuple[str, str]]:
        """The rules in order of rank, such as `("Ġ", "t")`."""
        return [
            (self._engine.shown(left), self._engine.shown(right))
            for left, right in self._engine.vocabulary.merges()
        ]

    def _more_tokens(
        self, corpus: Corpus, count: int, allow: Allow | None, on_token: OnToken, least: int
    ) -> Engine:
        return merging.add_merges(
            self._engine, merging.count_corpus(self._engine, corpus), count, allow, on_token, least
        )


class CharBPETokenizer(_BPETokenizer):
    """BPE over characters, with `</w>` ending each word. It collapses whitespace."""

    @classmethod
    def _train(cls, corpus: Corpus, request: Request, kwargs: dict[str, Any]) -> Engine:
        return from_scratch.train_char_bpe(corpus, request)


class ByteFallbackBPETokenizer(_BPETokenizer):
    """BPE over characters, with `▁` for a space and `<0xE9>` for a byte: Llama 2, Mistral, Gemma.

    A character that has no token is spelled by its bytes, so no text is unknown.
    """

    _default_unk_token = None

    @classmethod
    def _train(cls, corpus: Corpus, request: Request, kwargs: dict[str, Any]) -> Engine:
        return from_scratch.train_fallback_bpe(corpus, request)


class ByteBPETokenizer(_BPETokenizer):
    """BPE over bytes: SmolLM2, GPT-2, Qwen, Llama 3, gpt-oss.

    `train(..., pattern=)` chooses the pre-tokenizer: gpt2, smollm2, qwen, llama3 or gpt-oss.
    """

    _default_unk_token = None
    _own_options = ("pattern", "min_frequency")

    @classmethod
    def _train(cls, corpus: Corpus, request: Request, kwargs: dict[str, Any]) -> Engine:
        return from_scratch.train_byte_bpe(corpus, request, kwargs.pop("pattern", "gpt2"))

    def encode_bytes(self, data: bytes) -> list[int]:
        """The ids of any bytes, text or not. Nothing is normalized, and no special token is read or added."""
        if not isinstance(data, bytes | bytearray):
            raise TypeError(f"encode_bytes takes bytes, got {type(data).__name__}")
        native = self._native()
        assert native.text.pattern is not None
        if lost := sorted(set(self._engine.missing_bytes) & set(data)):
            raise ValueError(
                f"the vocabulary has no token for byte {', '.join(f'0x{byte:02x}' for byte in lost)}"
            )
        words = twin.split(data.decode(errors="surrogateescape"), native.text.pattern)
        ids, _ = native.model.encoder.encode_words(pack([w.encode(errors="surrogateescape") for w in words]))
        return memoryview(ids).cast("I").tolist()

    def decode_bytes(self, ids: Iterable[int]) -> bytes:
        """`tokenizer.decode_bytes(tokenizer.encode_bytes(data)) == data`."""
        if (tokens := self._native().token_bytes) is None or not has_step(
            self._engine.spec, "decoder", "ByteLevel"
        ):
            raise ValueError("raw bytes need the ByteLevel decoder, and this tokenizer has another")
        return b"".join(map(tokens.__getitem__, self._engine.known_ids(ids, self.model_vocab_size or 0)))

    def _native(self) -> Native:
        if self._engine.native is None or not self._engine.spelling.byte_level:
            raise ValueError(
                f"raw bytes need the C core, which does not run this tokenizer: {self._engine.reason}"
            )
        return self._engine.native


class WordPieceTokenizer(SubwordTokenizer):
    """BERT's scheme: the longest known piece first, with `##` on those that continue a word."""

    _model_type = "WordPiece"
    _own_options = ("min_frequency",)
    model_input_names: ClassVar[list[str]] = ["input_ids", "token_type_ids", "attention_mask"]

    @classmethod
    def _train(cls, corpus: Corpus, request: Request, kwargs: dict[str, Any]) -> Engine:
        return from_scratch.train_wordpiece(corpus, request)


class UnigramTokenizer(SubwordTokenizer):
    """SentencePiece's scheme: the likeliest segmentation of a text, with `▁` for a space."""

    _model_type = "Unigram"

    @classmethod
    def _train(cls, corpus: Corpus, request: Request, kwargs: dict[str, Any]) -> Engine:
        return from_scratch.train_unigram(corpus, request)


KINDS: dict[str, type[Tokenizer]] = {
    "char": CharTokenizer,
    "word": WordTokenizer,
    "bpe": CharBPETokenizer,
    "byte-bpe": ByteBPETokenizer,
    "fallback-bpe": ByteFallbackBPETokenizer,
    "wordpiece": WordPieceTokenizer,
    "unigram": UnigramTokenizer,
}


def load_tokenizer(name_or_path: str | os.PathLike[str] | Place, **kwargs: Any) -> Tokenizer:
    """A folder, a Hub name or a bare tokenizer.json, as the class that fits the file.

    Where there is no tokenizer.json, or an argument such as `do_lower_case` changes the pipeline, the
    folder's stock class builds it.

    `load_tokenizer("HuggingFaceTB/SmolLM2-135M-Instruct", padding_side="left")`
    """
    return of_fitting_kind(*read_pretrained(name_or_path, kwargs))


def load_pipeline(place: Place, **kwargs: Any) -> Tokenizer:
    """`load_tokenizer` for work that needs only the pipeline, and none of a class's own logic."""
    return of_fitting_kind(*read_pretrained(place, kwargs, pipeline_only=True))


def of_fitting_kind(engine: Engine, settings: dict[str, Any]) -> Tokenizer:
    return KINDS[recipes.kind_of(engine.spec)](tokenizer_object=engine, **settings)
