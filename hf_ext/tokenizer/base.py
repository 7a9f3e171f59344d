"""The one `PreTrainedTokenizer` subclass behind every kind: how it is made, trained and saved."""

import copy
import json
import os
from abc import ABCMeta
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar, Self

from tokenizers import AddedToken
from transformers.tokenization_utils_base import PreTrainedTokenizerBase

from hf_ext.adapters.transformers import roles_of
from hf_ext.corpus.documents import Source
from hf_ext.engine.engine import Engine
from hf_ext.engine.lost_text import check_policy
from hf_ext.spec import recipes
from hf_ext.storage import cards, files, formats, settings, uploading
from hf_ext.tokenizer import loading, roles, saving, training
from hf_ext.tokenizer.arguments import as_added
from hf_ext.tokenizer.methods.chat import ChatMethods
from hf_ext.tokenizer.methods.counting import CountingMethods
from hf_ext.tokenizer.methods.decoding import DecodingMethods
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


class _OfTransformers(ABCMeta):
    """chonkie recognizes a tokenizer's interface by the word "transformers" in `str(type(tokenizer))`."""

    def __str__(cls) -> str:
        return f"<class '{cls.__module__}.{cls.__qualname__}', a transformers tokenizer>"


class Tokenizer(CountingMethods, DecodingMethods, ChatMethods, metaclass=_OfTransformers):
    """A `PreTrainedTokenizer` that gives exactly the ids of its tokenizer.json.

    Build one with `from_pretrained` or `train`, or from one of `tokenizer_file`, `vocab_file` with
    `merges_file`, and `tokenizer_object` (a `tokenizers.Tokenizer`). `missing_bytes` says what happens to
    text that has no token: "raise", "warn" or "ignore". Other arguments are those of transformers.
    """

    vocab_files_names: ClassVar[dict[str, str]] = {"tokenizer_file": files.TOKENIZER_FILE}
    _model_type: ClassVar[str]
    _default_unk_token: ClassVar[str | None] = "<unk>"
    _own_options: ClassVar[tuple[str, ...]] = ()  # of `train`

    _found_with: Mapping[str, Any] = MappingProxyType({})  # with `name_or_path`, they find its model
    can_save_slow_tokenizer = False

    def __init__(
        self,
        tokenizer_file: str | os.PathLike[str] | None = None,
        *,
        vocab_file: str | os.PathLike[str] | None = None,
        merges_file: str | os.PathLike[str] | None = None,
        **kwargs: Any,
    ) -> None:
        given, missing_bytes = kwargs.pop("tokenizer_object", None), kwargs.pop("missing_bytes", None)
        self._engine = engine = self._engine_from(tokenizer_file, vocab_file, merges_file, given)
        if not isinstance(given, Engine):  # else the arguments are a folder's, or have been checked
            loading.report_unused(kwargs, type(self).__name__)
        wrapping = {
            key: kwargs.pop(key, None) for key in ("add_bos_token", "add_eos_token", "add_prefix_space")
        }
        saved_roles, self._found_with = kwargs.pop("_saved_roles", {}), kwargs.pop("_found_with", {})
        listed = sorted(kwargs.pop("added_tokens_decoder", {}).items())
        kwargs = loading.as_settings(kwargs)

        # PreTrainedTokenizer's own constructor only sets up the Python pipeline that the engine replaces.
        PreTrainedTokenizerBase.__init__(self, **kwargs | {"backend": "tokenizers"})
        self.missing_bytes = None if missing_bytes is None else check_policy(missing_bytes)
        self.sanitize_control_tokens = kwargs.get("sanitize_control_tokens")  # in place of stock's default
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

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(formats.current_state(state))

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
