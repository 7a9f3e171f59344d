"""Reads the folder of a static embedding model, as model2vec or sentence-transformers saves it."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hf_ext.core.pool.pooling import PRECISIONS, Table
from hf_ext.embedding.mapped import map_tensor, tensor_names
from hf_ext.storage import files
from hf_ext.storage.downloading import NotCached, Place, find
from hf_ext.storage.origin import MODULES_FILE, modules_of

WEIGHTS_FILE = "model.safetensors"
SETTINGS_FILE = "config_sentence_transformers.json"
MODEL2VEC, SENTENCE_TRANSFORMERS = "model2vec", "sentence-transformers"
# The name of the table says which library saved it.
TABLE_KEYS = {"embeddings": MODEL2VEC, "embedding.weight": SENTENCE_TRANSFORMERS}
_MODEL2VEC_MAX_LENGTH = 512


@dataclass(frozen=True)
class Pooling:
    """How a text's rows become its vector.

    Under model2vec's `rules` the unknown token is left out, and a text is first shortened to `max_length`
    times the median length of a token. Under those of sentence-transformers, neither happens.
    """

    normalize: bool = True
    max_length: int | None = None
    rules: str = MODEL2VEC
    truncation_side: str = "right"
    truncate_dim: int | None = None
    prompts: dict[str, str] = field(default_factory=dict)
    default_prompt_name: str | None = None

    def __post_init__(self) -> None:
        for name, least in (("max_length", 0), ("truncate_dim", 1)):
            value = getattr(self, name)
            if value is not None and (type(value) is not int or not least <= value < 2**62):
                raise ValueError(f"{name} is {value!r}, not a whole number from {least} up, or None")
        choices: dict[str, tuple[Any, ...]] = {
            "normalize": (True, False),
            "rules": (MODEL2VEC, SENTENCE_TRANSFORMERS),
            "truncation_side": ("right", "left"),
        }
        if not isinstance(self.prompts, dict) or not all(isinstance(p, str) for p in self.prompts.values()):
            raise ValueError(f"prompts is {self.prompts!r}, not texts by name")
        for name, allowed in (choices | {"default_prompt_name": (None, *self.prompts)}).items():
            if getattr(self, name) not in allowed:
                raise ValueError(f"{name} is {getattr(self, name)!r}, not one of {allowed}")


def is_static(place: Place) -> bool:
    """Whether this is a static model. From the Hub, only small files are downloaded to tell."""
    if place.is_bare_file:
        return False
    with suppress(ValueError):
        if modules := _modules(place):
            return modules[0][0] == "StaticEmbedding"
        config = _settings(place, files.MODEL_CONFIG_FILE)
        return config.get("model_type", MODEL2VEC if "normalize" in config else None) == MODEL2VEC
    return False


def static_file(place: Place, name: str) -> Path:
    """Earlier releases of sentence-transformers put the table and the tokenizer in a folder of their own."""
    modules = _modules(place)
    inner = PurePosixPath(modules[0][1] if modules else "", name)
    if (path := place.file(str(inner))) is None:
        raise FileNotFoundError(f"{place.name}: a static model needs {inner}, and there is none")
    return path


def tokenizer_place(place: Place) -> Place:
    """Both libraries read a static model's tokenizer.json alone. Any other model's is the place itself."""
    return find(static_file(place, files.TOKENIZER_FILE)) if is_static(place) else place


def locate_rows(place: Place) -> tuple[str, str]:
    """The file and the name of the tensor that has an entry for each id."""
    path = static_file(place, WEIGHTS_FILE)
    return str(path), "mapping" if "mapping" in tensor_names(path) else _table_key(path)


def read_static_table(place: Place) -> Table:
    """Memory-mapped, unless its type is one that the core does not sum."""
    path = static_file(place, WEIGHTS_FILE)
    names = tensor_names(path)
    rows = map_tensor(path, _table_key(path))
    mapping, weights = (map_tensor(path, name) if name in names else None for name in ("mapping", "weights"))
    try:
        return checked_table(rows, mapping, weights)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def checked_table(rows: NDArray[Any], mapping: NDArray[Any] | None, weights: NDArray[Any] | None) -> Table:
    if rows.ndim != 2 or not rows.size:
        raise ValueError(f"a table needs rows and columns, and this one has the shape {rows.shape}")
    if mapping is not None:
        if mapping.ndim != 1 or mapping.dtype.kind not in "iu" or not mapping.size:
            raise ValueError(f"mapping must be a list of row numbers, and is {mapping.dtype} {mapping.shape}")
        if mapping.min() < 0 or mapping.max() >= len(rows):
            raise ValueError(
                f"mapping names rows {mapping.min():,} to {mapping.max():,}, and the table has {len(rows):,}"
            )
        mapping = mapping.astype(np.int32)
    if weights is not None:
        if weights.shape != (tokens := len(rows if mapping is None else mapping),):
            raise ValueError(f"weights has the shape {weights.shape}, and there are {tokens:,} tokens")
        weights = weights.astype(np.float32)
    return Table(rows if rows.dtype.name in PRECISIONS else rows.astype(np.float32), mapping, weights)


def plain_rows(table: Table) -> NDArray[np.float32]:
    """One row for each id, with the mapping and the weights applied."""
    rows = np.array(table.rows if table.mapping is None else table.rows[table.mapping], np.float32)
    return rows if table.weights is None else rows * table.weights[:, None]


def read_pooling(place: Place, truncation: dict[str, Any] | None) -> Pooling:
    """`truncation` is that of tokenizer.json, which sentence-transformers obeys and model2vec does not."""
    kinds = [kind for kind, _ in _modules(place)]
    if set(kinds[1:]) - {"Normalize"}:
        raise ValueError(
            f"{place.name}: its modules are {', '.join(kinds)}, and TextEmbedding runs only a table and its "
            "normalization; load it with sentence-transformers, and call hf_ext.TextEmbedding.accelerate"
        )
    config, settings = _settings(place, files.MODEL_CONFIG_FILE), _settings(place, SETTINGS_FILE)
    rules = config.get("rules", TABLE_KEYS[_table_key(static_file(place, WEIGHTS_FILE))])
    found: dict[str, Any] = {
        key: settings[key] for key in ("truncate_dim", "prompts", "default_prompt_name") if key in settings
    }
    if rules == MODEL2VEC:
        found["normalize"] = config.get("normalize") or False
        found["max_length"] = config.get("max_length", _MODEL2VEC_MAX_LENGTH)
    else:
        found["normalize"] = "Normalize" in kinds
        if isinstance(truncation, dict):
            found["max_length"] = truncation.get("max_length")
            found["truncation_side"] = str(truncation.get("direction", "right")).lower()
    try:
        return Pooling(rules=rules, **found)
    except ValueError as error:
        raise ValueError(f"{place.name}: {error}") from None


def _table_key(path: Path) -> str:
    names = tensor_names(path)
    if (key := next((key for key in TABLE_KEYS if key in names), None)) is None:
        raise ValueError(
            f"{path}: not a static embedding model, since no tensor is named {' or '.join(TABLE_KEYS)}; "
            "`hf-ext distill` makes one from a sentence-transformers model"
        )
    return key


def _file(place: Place, name: str) -> Path | None:
    with suppress(NotCached):
        return place.file(name)
    return None


def _settings(place: Place, name: str) -> dict[str, Any]:
    return files.read_object(path) if (path := _file(place, name)) else {}


def _modules(place: Place) -> list[tuple[str, str]]:
    """Offline, a cache may not know whether a repository has a modules.json."""
    return modules_of(place) if _file(place, MODULES_FILE) else []
