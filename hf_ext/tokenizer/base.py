"""The one `PreTrainedTokenizer` subclass behind every kind: transformers' interface, on an engine."""

import copy
import json
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import partial, wraps
from itertools import chain
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar, Self

import tokenizers
from tokenizers import AddedToken
from transformers.tokenization_python import PreTrainedTokenizer
from transformers.tokenization_utils_base import BatchEncoding, PreTrainedTokenizerBase, TruncationStrategy
from transformers.tokenization_utils_tokenizers import TokenizersBackend
from transformers.utils import PaddingStrategy

from hf_ext.adapters.transformers import restore_roles, roles_of, warn_if_too_long
from hf_ext.chat.applying import ChatCall
from hf_ext.chat.controls import find_controls
from hf_ext.chat.messages.checked import as_conversations
from hf_ext.chat.messages.tools import plain_schemas
from hf_ext.chat.rendering import Template, tool_schemas
from hf_ext.chat.stream import StreamDecoder
from hf_ext.corpus.documents import Source
from hf_ext.engine.engine import Engine, FlatIds
from hf_ext.engine.options import EncodeOptions, Padding, Truncation
from hf_ext.spec import recipes
from hf_ext.spec.added import added_token
from hf_ext.spec.wrapping import adds_prefix_space
from hf_ext.storage import cards, files, settings, uploading
from hf_ext.tokenizer import loading, roles, saving, templates, training
from hf_ext.tokenizer.arguments import as_added, as_id_list, as_rows, check_policy, check_side, whole_number
from hf_ext.tokenizer.backend import CHANGES, EngineSlot, adopt, lend
from hf_ext.tokenizer.batches import LazyEncodings, RespelledEncoding, to_batch
from hf_ext.tokenizer.chat_batches import encode_rendered, with_masks
from hf_ext.training.from_scratch import Request
from hf_ext.training.merging import Corpus


class EngineName(str):
    """ "native" or "tokenizers". `reason` says why."""

    reason: str

    def __repr__(self) -> str:
        return f"{str(self)!r} ({self.reason})"


class _WarningsGiven(dict[str, bool]):
    """transformers and its collators note here what they have warned of. Pickles and hashes leave it out."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _WarningsGiven, ()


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

WHOLE_TURNS = "turns"
# What `pad` puts into the columns that transformers would leave ragged.
_PADDING_OF = {"offset_mapping": (0, 0), "assistant_masks": 0}
# In place of the size of a table, for a tokenizer that must decode whatever its stock original did.
_ANY_ROWS = 2**32


def _saved_setting(name: str, default: Any) -> Any:
    """Kept among the constructor's arguments, which every release of transformers 5 saves and loads."""

    def write(tokenizer: Any, value: Any) -> None:
        tokenizer.init_kwargs.pop(name, None)
        if value is not default:
            tokenizer.init_kwargs[name] = value

    return property(lambda tokenizer: tokenizer.init_kwargs.get(name, default), write)


# The second base lends no logic. It is there for libraries that ask whether a tokenizer is a "fast" one.
class Tokenizer(PreTrainedTokenizer, TokenizersBackend):
    """A `PreTrainedTokenizer` that gives exactly the ids of its tokenizer.json.

    Build one with `from_pretrained` or `train`, or from one of `tokenizer_file`, `vocab_file` with
    `merges_file`, and `tokenizer_object` (a `tokenizers.Tokenizer`). `missing_bytes` says what happens to
    a byte that has no token: "warn", "raise" or "ignore". Other arguments are those of transformers.
    """

    vocab_files_names: ClassVar[dict[str, str]] = {"tokenizer_file": files.TOKENIZER_FILE}
    _model_type: ClassVar[str]
    _default_unk_token: ClassVar[str | None] = "<unk>"
    _own_options: ClassVar[tuple[str, ...]] = ()  # of `train`

    _engine = EngineSlot()  # all that the tokenizer knows; a change replaces it whole
    _is_from_stock = False
    _found_with: Mapping[str, Any] = MappingProxyType({})  # with `name_or_path`, they find its model
    can_save_slow_tokenizer = False
    chat_template: Any
    eos_token: Any
    sanitize_control_tokens = _saved_setting("sanitize_control_tokens", False)
    chat_control_tokens = _saved_setting("chat_control_tokens", None)
    model_vocab_size = _saved_setting("model_vocab_size", None)

    # Building and saving

    def __init__(
        self,
        tokenizer_file: str | os.PathLike[str] | None = None,
        *,
        vocab_file: str | os.PathLike[str] | None = None,
        merges_file: str | os.PathLike[str] | None = None,
        missing_bytes: str = "warn",
        **kwargs: Any,
    ) -> None:
        given = kwargs.pop("tokenizer_object", None)
        self._engine = engine = self._engine_from(tokenizer_file, vocab_file, merges_file, given)
        if not isinstance(given, Engine):  # else the arguments are a folder's, or have been checked
            loading.report_unused(kwargs, type(self).__name__)
        self.missing_bytes = check_policy(missing_bytes)
        wrapping = {
            key: kwargs.pop(key, None) for key in ("add_bos_token", "add_eos_token", "add_prefix_space")
        }
        saved_roles, self._found_with = kwargs.pop("_saved_roles", {}), kwargs.pop("_found_with", {})
        listed = sorted(kwargs.pop("added_tokens_decoder", {}).items())
        kwargs = loading.as_settings(kwargs)

        # PreTrainedTokenizer's own constructor only sets up the Python pipeline that the engine replaces.
        own = {"backend": "tokenizers", "missing_bytes": missing_bytes}
        PreTrainedTokenizerBase.__init__(self, **kwargs | own)
        self.deprecation_warnings = _WarningsGiven()
        named, extra = roles_of(self)
        engine = settings.with_missing(engine, [as_added(token, False) for _, token in listed])
        engine = settings.with_special(
            engine, [as_added(token, True) for token in filter(None, [*named.values(), *extra])]
        )
        for role in roles.WRAPPED_ROLES:
            if saved_roles.get(role) != getattr(self, role) and roles.writes_role(engine, role, saved_roles):
                engine = roles.with_role_replaced(engine, role, saved_roles[role], getattr(self, role))
        self._engine = engine
        for key, wanted in wrapping.items():
            if wanted is not None:
                setattr(self, key, wanted)

    @classmethod
    def _engine_from(cls, file: Any, vocab_file: Any, merges_file: Any, given: Any) -> Engine:
        if given is not None:
            engine = (
                given if isinstance(given, Engine) else Engine(json.loads(given.to_str()), exact_scores=True)
            )
        elif file is not None:
            engine = files.read_engine(Path(file))
        elif vocab_file is not None and merges_file is not None:
            engine = files.read_engine(Path(vocab_file), Path(merges_file))
        else:
            raise ValueError(
                f"{cls.__name__} needs a vocabulary: call from_pretrained or train, "
                "or pass tokenizer_file, or vocab_file with merges_file"
            )
        if engine.vocabulary.kind != cls._model_type:
            raise ValueError(
                f"{cls.__name__} runs {cls._model_type} models, and this is {recipes.kind_of(engine.spec)} "
                f"({engine.vocabulary.kind}); hf_ext.load_tokenizer picks the class that fits"
            )
        return engine

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | os.PathLike[str], **kwargs: Any) -> Self:
        """From a folder, a bare tokenizer.json or a Hub repository. It runs no code from there."""
        # Libraries pass arguments to this method blindly, so one that this class has no use for only warns.
        engine, arguments = loading.read_pretrained(pretrained_model_name_or_path, kwargs, refuse=False)
        return cls(tokenizer_object=engine, **arguments)

    def __getstate__(self) -> dict[str, Any]:
        """A copy shares no `backend_tokenizer` with this one."""
        return vars(self) | {"_engine": self._engine}

    @property
    def is_fast(self) -> bool:
        return True

    @property
    def engine(self) -> EngineName:
        """What runs plain texts: "native", the C core, or "tokenizers". `engine.reason` says why."""
        name = EngineName("native" if self._engine.native else "tokenizers")
        name.reason = self._engine.reason
        return name

    @classmethod
    def train(
        cls,
        files_or_texts: Source | Mapping[str, int],
        vocab_size: int | None = None,
        *,
        field: str | None = None,
        special_tokens: Iterable[str] = (),
        show_progress: bool = False,
        **kwargs: Any,
    ) -> Self:
        """`ByteBPETokenizer.train(["corpus.txt"], vocab_size=8000)`.

        The corpus is files, folders, texts, a Dataset, or a dict of word counts. `vocab_size` counts the
        special tokens: pad, bos, eos, unk if the kind has one, and `special_tokens`. Texts are wrapped in
        bos and eos. `chat_template` is a template's source, or the name of one of ours, whose tokens are
        then added. Other arguments, such as `eos_token` or `model_max_length`, go to the constructor.
        """
        return training.train(cls, files_or_texts, vocab_size, field, special_tokens, show_progress, kwargs)

    @classmethod
    def _train(cls, corpus: Corpus, request: Request, kwargs: dict[str, Any]) -> Engine:
        """Takes the kind's own options out of `kwargs`."""
        raise NotImplementedError("train one of the kinds, such as ByteBPETokenizer")

    def train_new_from_iterator(
        self,
        text_iterator: Iterable[str | Sequence[str]],
        vocab_size: int,
        length: int | None = None,
        new_special_tokens: list[str | AddedToken] | None = None,
        special_tokens_map: dict[str, str] | None = None,
        **kwargs: Any,
    ) -> Self:
        """As in transformers: a tokenizer with this pipeline and these special tokens, and a new vocabulary.

        `tokenizer.train_new_from_iterator(batches_of_texts, 8000)`. `kwargs` are for the library's trainer.
        """
        new, renamed = list(new_special_tokens or ()), special_tokens_map or {}
        engine = training.retrained(self._engine, text_iterator, vocab_size, length, new, renamed, kwargs)
        other = self._with_engine(engine)
        roles.rename(other, renamed, list(map(str, new)))
        other.model_vocab_size = None
        return other

    def _with_engine(self, engine: Engine) -> Self:
        other = copy.deepcopy(self)
        other._engine = engine
        return other

    def save_pretrained(
        self,
        save_directory: str | os.PathLike[str],
        legacy_format: bool | None = None,
        filename_prefix: str | None = None,
        push_to_hub: bool = False,
        *,
        portable: bool = False,
        **kwargs: Any,
    ) -> tuple[str, ...]:
        """Writes tokenizer.json, tokenizer_config.json and the chat templates. Other files are left alone.

        A `portable` save names the stock class in place of ours, so that transformers 4.57 loads it too.
        """
        saved = self._with_engine(self._engine)
        return saving.save(saved, Path(save_directory), filename_prefix, push_to_hub, portable, kwargs)

    def push_to_hub(
        self,
        repo_id: str,
        *,
        sample: Source = (),
        portable: bool = False,
        tags: list[str] | None = None,
        max_shard_size: object = None,
        **options: Any,
    ) -> str:
        """`tokenizer.push_to_hub("me/mine")` uploads it with a model card, and returns the commit.

        The card gives the bytes per token of `sample`, files or texts. A card that a person wrote stays.
        `private`, `token`, `revision`, `create_pr` and `commit_message` are as in transformers.
        """

        def fill(folder: Path, name: str) -> None:
            self.save_pretrained(folder, portable=portable)
            cards.write_tokenizer_card(folder, self, name, cards.sample_of(sample), tags)

        return uploading.push(repo_id, fill, **options)

    def _save_pretrained(
        self,
        save_directory: str | os.PathLike[str],
        file_names: tuple[str, ...],
        legacy_format: bool | None = None,
        filename_prefix: str | None = None,
    ) -> tuple[str, ...]:
        return file_names + self.save_vocabulary(save_directory, filename_prefix)

    def save_vocabulary(
        self, save_directory: str | os.PathLike[str], filename_prefix: str | None = None
    ) -> tuple[str]:
        path = Path(save_directory, (f"{filename_prefix}-" if filename_prefix else "") + files.TOKENIZER_FILE)
        path.write_bytes(json.dumps(self._engine.spec, ensure_ascii=False, indent=2).encode())
        return (str(path),)

    # Tokens

    def __len__(self) -> int:
        return len(self._engine)

    def __bool__(self) -> bool:
        return True

    @property
    def vocab_size(self) -> int:
        """Without the tokens added afterwards, as in transformers. `len(tokenizer)` counts them."""
        return len(self._engine.vocabulary.tokens)

    def get_vocab(self) -> dict[str, int]:
        engine = self._engine
        vocab = engine.vocabulary.ids | self.get_added_vocab()
        if engine.spelling.marks_word_ends:
            return {engine.shown(token): id_ for token, id_ in vocab.items()}
        return vocab

    vocab = property(get_vocab)

    def get_added_vocab(self) -> dict[str, int]:
        return {token.content: id_ for id_, token in self.added_tokens_decoder.items()}

    added_tokens_encoder = _added_tokens_encoder = property(get_added_vocab)

    @property
    def added_tokens_decoder(self) -> dict[int, AddedToken]:
        tokens = sorted(self._engine.added.values(), key=lambda token: token["id"])
        return {token["id"]: AddedToken(**added_token(**token)) for token in tokens}

    _added_tokens_decoder = added_tokens_decoder

    @property
    def backend_tokenizer(self) -> tokenizers.Tokenizer:
        """The same pipeline in the `tokenizers` library. An edit to it applies from the next call on."""
        return lend(self)

    @property
    def _tokenizer(self) -> tokenizers.Tokenizer:
        return lend(self)

    @_tokenizer.setter
    def _tokenizer(self, backend: tokenizers.Tokenizer) -> None:
        adopt(self, backend)

    @property
    def decoder(self) -> Any:
        return self.backend_tokenizer.decoder

    def _convert_token_to_id(self, token: str) -> int | None:
        if token is None:
            return None
        engine = self._engine
        id_ = engine.token_to_id(engine.stored(token))
        return engine.token_to_id(self.unk_token) if id_ is None and self.unk_token else id_

    _convert_token_to_id_with_added_voc = _convert_token_to_id

    def _convert_id_to_token(self, index: int) -> str | None:
        return self.convert_ids_to_tokens([index])[0]

    def convert_ids_to_tokens(self, ids: Any, skip_special_tokens: bool = False) -> Any:
        """An id outside the vocabulary gives None."""
        ids = ids.tolist() if hasattr(ids, "tolist") else ids
        if isinstance(ids, int):
            return self._convert_id_to_token(ids)
        skipped = set(self.all_special_ids) if skip_special_tokens else ()
        engine = self._engine
        tokens = (engine.id_to_token(id_) for id_ in map(int, ids) if id_ not in skipped)
        return [token and engine.shown(token) for token in tokens]

    def convert_tokens_to_string(self, tokens: Iterable[str]) -> str:
        engine = self._engine
        return engine.join_tokens([engine.stored(token) for token in tokens if token is not None])

    def _add_tokens(self, new_tokens: Sequence[str | AddedToken], special_tokens: bool = False) -> int:
        """Returns how many tokens are new, or have new flags."""
        tokens = [as_added(token, special_tokens) for token in new_tokens]
        with CHANGES.held:
            before = self._engine.added
            # Naming a special token again must not make it ordinary: the library would go on skipping it.
            tokens = [t for t in tokens if t["special"] or not before.get(t["content"], t)["special"]]
            self._engine = engine = self._engine.with_tokens(tokens)
        return sum(before.get(text) != engine.added.get(text) for text in {t["content"] for t in tokens})

    def add_special_tokens(self, special_tokens_dict: dict[str, Any], *args: Any, **kwargs: Any) -> int:
        with CHANGES.held:
            before, engine = roles_of(self), self._engine
            # transformers sets a role before it adds the token, and the wrapping needs the id.
            values = (
                value if isinstance(value, list | tuple) else [value]
                for value in special_tokens_dict.values()
            )
            tokens = [token for token in chain(*values) if isinstance(token, str | AddedToken)]
            try:
                count = self._add_tokens(
                    [t for t in tokens if str(t) not in engine.added], special_tokens=True
                )
                return count + super().add_special_tokens(special_tokens_dict, *args, **kwargs)
            except Exception:
                restore_roles(self, before)
                self._engine = engine
                raise

    def __setattr__(self, key: str, value: Any) -> None:
        role = key.removesuffix("_ids").removesuffix("_id")
        if role != "extra_special_tokens" and role not in self.SPECIAL_TOKENS_ATTRIBUTES:
            return super().__setattr__(key, value)
        with CHANGES.held:
            before, engine = self.special_tokens_map, self._engine
            super().__setattr__(key, value)
            if role == "extra_special_tokens":
                self._engine = roles.with_listed_special(engine, self.extra_special_tokens)
            else:
                self._engine = roles.with_role_set(engine, role, before, self.special_tokens_map.get(role))

    # What goes around a text

    def num_special_tokens_to_add(self, pair: bool = False) -> int:
        return self._engine.special_token_count(pair)

    def build_inputs_with_special_tokens(
        self, token_ids_0: list[int], token_ids_1: list[int] | None = None
    ) -> list[int]:
        return [id_ for id_, _, _ in roles.wrapped(self._engine, token_ids_0, token_ids_1)]

    def create_token_type_ids_from_sequences(
        self, token_ids_0: list[int], token_ids_1: list[int] | None = None
    ) -> list[int]:
        return [type_id for _, type_id, _ in roles.wrapped(self._engine, token_ids_0, token_ids_1)]

    def get_special_tokens_mask(
        self,
        token_ids_0: list[int],
        token_ids_1: list[int] | None = None,
        already_has_special_tokens: bool = False,
    ) -> list[int]:
        if already_has_special_tokens:
            return super().get_special_tokens_mask(token_ids_0, token_ids_1, True)
        return [special for _, _, special in roles.wrapped(self._engine, token_ids_0, token_ids_1)]

    @property
    def add_prefix_space(self) -> bool:
        """Whether the first word is read as if a space came before it. It can be set."""
        return adds_prefix_space(self._engine.spec)

    @add_prefix_space.setter
    def add_prefix_space(self, wanted: bool) -> None:
        with CHANGES.held:
            self._engine = roles.with_space_before(self._engine, bool(wanted))

    @property
    def add_bos_token(self) -> bool:
        """Whether `add_special_tokens=True` starts a text with `bos_token`. It can be set."""
        return roles.is_wrapped(self._engine, "bos_token", self.bos_token)

    @add_bos_token.setter
    def add_bos_token(self, wanted: bool) -> None:
        with CHANGES.held:
            self._engine = roles.with_role_wrapped(
                self._engine, "bos_token", self.special_tokens_map, bool(wanted)
            )

    @property
    def add_eos_token(self) -> bool:
        """Whether `add_special_tokens=True` ends a text with `eos_token`. It can be set."""
        return roles.is_wrapped(self._engine, "eos_token", self.eos_token)

    @add_eos_token.setter
    def add_eos_token(self, wanted: bool) -> None:
        with CHANGES.held:
            self._engine = roles.with_role_wrapped(
                self._engine, "eos_token", self.special_tokens_map, bool(wanted)
            )

    # Encoding and decoding. No call changes the tokenizer.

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
        _engine: Engine | None = None,  # in place of the tokenizer's own, for a safe chat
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
        if add_special_tokens and engine.opening_token and not options.split_special_tokens:
            self._warn_of_second_bos(engine.opening_token, rows)
        encodings: Any
        columns, encodings = engine.encode(rows, options)
        if encodings is None:
            encodings = LazyEncodings(len(rows), engine.encodings, rows, options)
        elif engine.spelling.marks_word_ends:
            encodings = [RespelledEncoding(row, list(map(engine.shown, row.tokens))) for row in encodings]
        if max_length is None and rows:
            warn_if_too_long(self, max(columns["input_ids"], key=len), verbose)
        if not batched and return_tensors is None and not return_overflowing_tokens:
            columns = {name: value if name == "length" else value[0] for name, value in columns.items()}
        return to_batch(columns, encodings, pairs, return_tensors)

    def _warn_of_second_bos(self, opening: str, rows: tuple[Any, ...]) -> None:
        if (
            any(isinstance(row, str) and row.startswith(opening) for row in rows)
            and opening == self.bos_token
        ):
            warnings.warn(
                f"the text already starts with {opening}, and the tokenizer adds another. For a rendered "
                "chat pass add_special_tokens=False, or let apply_chat_template tokenize it",
                stacklevel=4,
            )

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
        return self._engine.encode_flat(tuple(texts), options)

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

    def decode(self, token_ids: Any, skip_special_tokens: bool = False, **kwargs: Any) -> Any:
        """The text of a row of ids, or a list of texts for a batch.

        The label -100 is skipped. So is, with a warning, an id below `model_vocab_size` that no token has.
        Any other id that is not in the vocabulary is an error.
        """
        ids = as_id_list(token_ids)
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
        rows = as_id_list(sequences)
        if rows and not isinstance(rows[0], list | tuple) and not getattr(rows[0], "ndim", 0):
            rows = [rows]
        # Rows of plain, known ids need none of the steps below, which take an eighth of the time.
        if not self._tidies(clean_up_tokenization_spaces) and (
            plain := self._engine.decode_plain(rows, skip_special_tokens)
        ):
            return plain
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
        text = self._engine.decode(as_id_list(token_ids), skip_special_tokens, self._rows)
        return self.clean_up_tokenization(text) if self._tidies(clean_up_tokenization_spaces) else text

    @property
    def _rows(self) -> int:
        """Below this, an id that no token has is skipped with a warning."""
        return _ANY_ROWS if self._is_from_stock else self.model_vocab_size or 0

    def _tidies(self, asked: bool | None = None) -> bool:
        """As in transformers, BPE is spared: its spaces are the text's own."""
        return (self.clean_up_tokenization_spaces if asked is None else asked) and (
            self._engine.vocabulary.kind != "BPE" or self.init_kwargs.get(files.TIDY_BPE, False)
        )

    # Chats

    def apply_chat_template(
        self,
        conversation: Any,
        tools: list[Any] | None = None,
        documents: list[dict[str, str]] | None = None,
        chat_template: str | None = None,
        add_generation_prompt: bool = False,
        continue_final_message: bool | str = False,
        tokenize: bool = True,
        *,
        sanitize_control_tokens: bool | None = None,
        padding: Any = False,
        truncation: bool | str = False,
        max_length: int | None = None,
        return_tensors: Any = None,
        return_dict: bool = True,
        return_assistant_tokens_mask: bool = False,
        tokenizer_kwargs: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> Any:
        """`tokenizer.apply_chat_template([{"role": "user", "content": "Hi"}], add_generation_prompt=True)`.

        As in transformers, with three options that work on any template, and together:

        - `return_assistant_tokens_mask=True` marks each reply and its stop token, or raises.
        - `sanitize_control_tokens=True` keeps whatever the messages, tools and documents hold as text.
        - `truncation="turns"` drops the oldest whole turns until the chat fits `max_length`.
        """
        if return_assistant_tokens_mask and not (tokenize and return_dict):
            raise ValueError("return_assistant_tokens_mask=True needs tokenize=True and return_dict=True")
        if continue_final_message and (add_generation_prompt or return_assistant_tokens_mask):
            other = "add_generation_prompt" if add_generation_prompt else "return_assistant_tokens_mask"
            raise ValueError(f"continue_final_message leaves the last message open, so it excludes {other}")
        if sanitize_control_tokens and not tokenize:
            raise ValueError(
                "sanitize_control_tokens=True needs tokenize=True: in a str, content and tokens look the same"
            )
        if sanitize_control_tokens is None:
            sanitize_control_tokens = tokenize and self.sanitize_control_tokens
        limit = None
        if truncation == WHOLE_TURNS:
            limit, truncation = self.model_max_length if max_length is None else max_length, False
            if not hasattr(limit, "__index__") or limit < 1:
                raise ValueError(f"max_length must be a whole number, 1 or more, not {limit!r}")
            max_length = max_length if padding == "max_length" else None

        tools = tool_schemas(tools)
        source = self.get_chat_template(chat_template, tools)
        variables = kwargs | {"tools": tools, "documents": plain_schemas(documents, "documents")}
        template = Template(source, templates.name_of(self, source), self.special_tokens_map, variables)
        conversations, batched = as_conversations(conversation)
        engine, masks = self._engine, return_assistant_tokens_mask

        def ids_of(text: str, names: Mapping[str, str]) -> list[int]:
            return encode_rendered(self, engine, text, names, verbose=False, missing_bytes="ignore")[
                "input_ids"
            ]

        controls = partial(find_controls, engine, source, self.chat_control_tokens)
        call = ChatCall(
            template, controls, ids_of, add_generation_prompt, continue_final_message, masks, limit, batched
        )
        chats = call.render(conversations, sanitize_control_tokens)
        texts = [chat.text for chat in chats]
        if not tokenize:
            return texts if batched else texts[0]

        options = dict(tokenizer_kwargs or ())
        if padding or truncation or max_length is not None:
            options |= {"padding": padding, "truncation": truncation, "max_length": max_length}
        if limit is not None:
            options["verbose"] = False
        if masks:
            batch = encode_rendered(
                self, engine, texts, call.names, **options | {"return_offsets_mapping": True}
            )
            return with_masks(
                batch, engine, chats, batched, bool(options.get("return_offsets_mapping")), return_tensors
            )
        batch = encode_rendered(
            self, engine, texts if batched else texts[0], call.names, return_tensors=return_tensors, **options
        )
        return batch if return_dict else batch["input_ids"]

    def stream_decoder(
        self, prompt_ids: Sequence[int] = (), skip_special_tokens: bool = False
    ) -> StreamDecoder:
        """`decoder.step(id)` gives the next piece of text, and `decoder.flush()` the last.

        `prompt_ids` are not printed. They decide the first space, and may end inside a character.
        """
        tidy = self.clean_up_tokenization if self._tidies() else None
        return StreamDecoder(self._engine, prompt_ids, skip_special_tokens, tidy, self._rows)

    def get_chat_template(self, chat_template: str | None = None, tools: list[Any] | None = None) -> str:
        """The source of a template. A name is one of this tokenizer's, or else one of the package's."""
        return templates.source_of(self, chat_template, tools)

    def _use_template(self, name: str, system: str | None) -> None:
        templates.use(self, name, system)
