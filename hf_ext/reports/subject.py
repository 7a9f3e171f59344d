"""What a report is about: a name, or one of our tokenizers, as an engine and its settings."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from hf_ext.engine import settings
from hf_ext.engine.engine import Engine
from hf_ext.engine.options import EncodeOptions

if TYPE_CHECKING:
    from hf_ext.tokenizer import Tokenizer

Model: TypeAlias = "str | os.PathLike[str] | Tokenizer"

PLAIN = EncodeOptions(add_special_tokens=False, missing_bytes="ignore")


@dataclass(frozen=True)
class Subject:
    name: str
    engine: Engine
    settings: dict[str, Any]
    source: str | None  # the folder, file or Hub name that it was loaded from
    given: "Tokenizer | None" = None

    def tokenizer(self) -> "Tokenizer":
        """This imports transformers, which takes a second, so only chats ask for it."""
        from hf_ext.engine.recipes import kind_of
        from hf_ext.tokenizer.kinds import KINDS

        if self.given is not None:
            return self.given
        return KINDS[kind_of(self.engine.spec)](tokenizer_object=self.engine, **self.settings)

    def model_config(self) -> Path | None:
        """The config.json of the model beside the tokenizer."""
        from transformers.utils.hub import cached_file

        if self.source is None or os.path.isfile(self.source):
            return None
        found = cached_file(self.source, "config.json", _raise_exceptions_for_missing_entries=False)
        return Path(found) if found else None


def open_subject(model: Model) -> Subject:
    if isinstance(model, str | os.PathLike):
        return Subject(os.fspath(model), *settings.load(model), os.fspath(model))
    engine = getattr(model, "_engine", None)
    if not isinstance(engine, Engine):
        raise TypeError(
            "expected a folder, a tokenizer.json, a Hub name or a tokenizer from hf_ext.load_tokenizer, "
            f"got {type(model).__name__}"
        )
    known = model.special_tokens_map | {
        "chat_template": model.chat_template,
        "model_max_length": model.model_max_length,
    }
    source = model.name_or_path or None
    return Subject(source or type(model).__name__, engine, known, source, model)


def unknown_id(engine: Engine) -> int | None:
    """The id that the model gives to what it cannot spell."""
    model = engine.vocabulary.model
    return model.get("unk_id", engine.vocabulary.ids.get(model.get("unk_token", "")))


def affixes(model: dict[str, Any]) -> tuple[str, str]:
    """What marks a token that continues a word, such as `##`, and one that ends it, such as `</w>`."""
    return model.get("continuing_subword_prefix") or "", model.get("end_of_word_suffix") or ""


def plain_ids(engine: Engine, text: str) -> list[int]:
    return engine.encode((text,), PLAIN)[0]["input_ids"][0]
