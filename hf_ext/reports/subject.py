"""What a report is about: a name, or one of our tokenizers, as an engine and its settings."""

import os
import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from hf_ext.embedding.static_folder import tokenizer_place
from hf_ext.engine.engine import Engine
from hf_ext.engine.options import EncodeOptions
from hf_ext.storage import settings
from hf_ext.storage.downloading import NotCached, Place, find
from hf_ext.storage.files import MODEL_CONFIG_FILE

if TYPE_CHECKING:
    from hf_ext.tokenizer import Tokenizer

Model: TypeAlias = "str | os.PathLike[str] | Tokenizer"

PLAIN = EncodeOptions(add_special_tokens=False, missing_bytes="ignore")


@dataclass(frozen=True)
class Subject:
    name: str
    engine: Engine
    settings: dict[str, Any]
    source: str | Place | None  # where it was loaded from
    given: "Tokenizer | None" = None

    def tokenizer(self) -> "Tokenizer":
        """This imports transformers, which takes a second, so only chats ask for it."""
        from hf_ext.tokenizer.kinds import of_fitting_kind

        return of_fitting_kind(self.engine, self.settings) if self.given is None else self.given

    def model_config(self) -> Path | None:
        """The config.json of the model beside the tokenizer."""
        place = self.place()
        with suppress(NotCached):
            return place.file(MODEL_CONFIG_FILE) if place else None
        return None

    def place(self) -> Place | None:
        """The folder or the commit that it was loaded from."""
        options = {} if self.given is None else self.given._found_with
        place = find(self.source, **options) if self.source else None
        return None if place is None or place.is_bare_file else place


def open_subject(model: "Model | Place", revision: str | None = None) -> Subject:
    named = isinstance(model, str | os.PathLike)
    if revision is not None and (not named or os.path.exists(model)):  # type: ignore[arg-type]
        what = model if named else "a loaded tokenizer"
        warnings.warn(f"revision {revision!r} applies to Hub names only, and not to {what}", stacklevel=3)
        revision = None
    if isinstance(model, str | os.PathLike | Place):
        place = find(model, revision=revision)
        return Subject(place.name, *settings.load(tokenizer_place(place)), place)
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


def plain_ids(engine: Engine, text: str) -> list[int]:
    return engine.encode((text,), PLAIN)[0]["input_ids"][0]
