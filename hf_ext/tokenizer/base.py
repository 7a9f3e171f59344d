"""The base class of every kind: building, loading, training and saving."""

import copy
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

from transformers.tokenization_utils_base import PreTrainedTokenizerBase

from hf_ext.chat.templates import TEMPLATE_NAMES, NamedTemplate, named_template
from hf_ext.corpus import Source
from hf_ext.engine import files, recipes, settings
from hf_ext.engine.engine import Engine
from hf_ext.engine.merging import Corpus
from hf_ext.engine.training import Request
from hf_ext.tokenizer import cards, hub
from hf_ext.tokenizer.calls import check_policy
from hf_ext.tokenizer.chat import ChatMethods
from hf_ext.tokenizer.feeding import feeding
from hf_ext.tokenizer.saving import make_portable, save_staged
from hf_ext.tokenizer.vocabulary import as_added

# What AutoTokenizer and pipelines pass along that concerns only them.
_LOADER_ARGUMENTS = ("trust_remote_code", "use_fast", "code_revision", "proxies", "config", "tokenizer_class")
_SAVED_SETTINGS = (
    "padding_side",
    "truncation_side",
    "model_input_names",
    "split_special_tokens",
    "clean_up_tokenization_spaces",
)
_SETTINGS = (
    *_SAVED_SETTINGS,
    "add_prefix_space",
    "chat_template",
    "missing_bytes",
    "model_max_length",
    "sanitize_control_tokens",
)


class EngineName(str):
    """ "native" or "tokenizers". `reason` says why."""

    reason: str

    def __repr__(self) -> str:
        return f"{str(self)!r} ({self.reason})"


class _WarningsGiven(dict[str, bool]):
    """transformers and its collators note here what they have warned of. Pickles and hashes leave it out."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _WarningsGiven, ()


def read_pretrained(name: str | os.PathLike[str], options: dict[str, Any]) -> tuple[Engine, dict[str, Any]]:
    """The engine, and the constructor's other arguments: the folder's settings under the caller's."""
    where = {key: options[key] for key in (*files.HUB_OPTIONS, "subfolder") if key in options}
    engine, saved = settings.load(name, **where)
    given = {key: value for key, value in options.items() if key not in where and not key.startswith("_")}
    if "additional_special_tokens" in given:
        given["extra_special_tokens"] = given.pop("additional_special_tokens")
    return engine, saved | given | {"name_or_path": os.fspath(name)}


class Tokenizer(ChatMethods):
    """A `PreTrainedTokenizer` that gives exactly the ids of its tokenizer.json.

    Build one with `from_pretrained` or `train`, or from one of `tokenizer_file`, `vocab_file` with
    `merges_file`, and `tokenizer_object` (a `tokenizers.Tokenizer`). `missing_bytes` says what happens to
    a byte that has no token: "warn", "raise" or "ignore". Other arguments are those of transformers.
    """

    vocab_files_names: ClassVar[dict[str, str]] = {"tokenizer_file": files.TOKENIZER_FILE}
    _model_type: ClassVar[str]
    _default_unk_token: ClassVar[str | None] = "<unk>"
    _own_options: ClassVar[tuple[str, ...]] = ()  # of `train`

    def __init__(
        self,
        tokenizer_file: str | os.PathLike[str] | None = None,
        *,
        vocab_file: str | os.PathLike[str] | None = None,
        merges_file: str | os.PathLike[str] | None = None,
        missing_bytes: str = "warn",
        **kwargs: Any,
    ) -> None:
        engine = self._engine_from(
            tokenizer_file, vocab_file, merges_file, kwargs.pop("tokenizer_object", None)
        )
        self._engine = engine
        self.missing_bytes = check_policy(missing_bytes)
        wrapping = {
            key: kwargs.pop(key, None) for key in ("add_bos_token", "add_eos_token", "add_prefix_space")
        }
        listed = sorted(kwargs.pop("added_tokens_decoder", {}).items())
        kwargs = {key: value for key, value in kwargs.items() if key not in _LOADER_ARGUMENTS}

        # PreTrainedTokenizer's own constructor only sets up the Python pipeline that the engine replaces.
        own = {"backend": "tokenizers", "missing_bytes": missing_bytes}
        PreTrainedTokenizerBase.__init__(self, **kwargs | own)
        self.deprecation_warnings = _WarningsGiven()
        special = [*filter(None, self._special_tokens_map.values()), *self._extra_special_tokens]
        tokens = [as_added(token, False) for _, token in listed] + [
            as_added(token, True) for token in special
        ]
        self._engine = settings.with_missing(engine, tokens)
        for key, wanted in wrapping.items():
            if wanted is not None:
                setattr(self, key, wanted)

    @classmethod
    def _engine_from(cls, file: Any, vocab_file: Any, merges_file: Any, given: Any) -> Engine:
        if given is not None:
            engine = given if isinstance(given, Engine) else Engine(json.loads(given.to_str()))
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
        engine, arguments = read_pretrained(pretrained_model_name_or_path, kwargs)
        return cls(tokenizer_object=engine, **arguments)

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
        if isinstance(special_tokens, str):
            raise TypeError("special_tokens is a list of str; for one, pass [token]")
        for key in kwargs.keys() - {*cls._own_options, *_SETTINGS}:
            if not key.endswith("_token"):
                raise TypeError(f"{cls.__name__}.train has no option {key!r}")
        name = kwargs.get("chat_template")
        template = named_template(name) if name in TEMPLATE_NAMES else NamedTemplate("", (), (), None)
        roles = {"pad_token": "<pad>", "bos_token": "<bos>", "eos_token": template.stop_token or "<eos>"}
        roles = {key: kwargs.pop(key, None) or token for key, token in roles.items()}
        unk_token = kwargs.pop("unk_token", None) or cls._default_unk_token
        extra = (*special_tokens, *template.special_tokens)
        with feeding(files_or_texts, field, show_progress) as (corpus, on_token):
            request = Request(
                vocab_size,
                **roles,
                unk_token=unk_token,
                extra_tokens=extra,
                tags=template.tags,
                on_token=on_token,
            )
            engine = cls._train(corpus, request, kwargs)
        kwargs.setdefault("model_input_names", ["input_ids", "attention_mask"])
        kwargs["chat_template"] = template.source or name
        return cls(
            tokenizer_object=engine, unk_token=unk_token, extra_special_tokens=list(extra), **roles, **kwargs
        )

    @classmethod
    def _train(cls, corpus: Corpus, request: Request, kwargs: dict[str, Any]) -> Engine:
        """Takes the kind's own options out of `kwargs`."""
        raise NotImplementedError("train one of the kinds, such as ByteBPETokenizer")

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
        prefix = f"{filename_prefix}-" if filename_prefix else ""
        # transformers saves the present value of just those settings that the constructor was given.
        saved = self._with_engine(self._engine)
        saved.init_kwargs |= dict.fromkeys((*_SAVED_SETTINGS, *settings.ROLES))

        def write(stage: Path) -> None:
            jinja_files = kwargs.get("save_jinja_files", True)
            PreTrainedTokenizerBase.save_pretrained(
                saved, stage, None, filename_prefix, save_jinja_files=jinja_files
            )
            if portable:
                make_portable(stage / (prefix + files.CONFIG_FILE))

        folder = Path(save_directory)
        written = save_staged(folder, prefix, write)
        if push_to_hub:
            options = {key: kwargs[key] for key in ("commit_message", "private", "token") if key in kwargs}
            self.push_to_hub(kwargs.get("repo_id", folder.resolve().name), portable=portable, **options)
        return written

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

        return hub.push(repo_id, fill, **options)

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
