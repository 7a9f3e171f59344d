"""Having a stock class build its pipeline, from vocab.txt, a SentencePiece model or whatever else it reads.

It is shown copies of the data files alone, so no code runs from the folder, and nothing more is downloaded.
"""

import codecs
import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hf_ext.adapters.tokenizers import as_value_error
from hf_ext.engine.engine import Engine
from hf_ext.storage import files, formats, sentencepiece
from hf_ext.storage.downloading import Place
from hf_ext.storage.stock_classes import class_named, own_logic, runs_in_python

_BUILT_FROM = ("vocab_file", "merges_file")
_CONFIGS = (files.CONFIG_FILE, files.ROLES_FILE, files.ADDED_FILE)


def find_vocabulary(place: Place, class_name: str | None) -> tuple[Any, dict[str, Path]]:
    """The class that builds the pipeline, and the files that it needs, by name.

    A stock class that lacks its files makes up a few tokens, so it is never left to look for them.
    """
    where, cls = files.location(place), class_named(class_name) if class_name else None
    if class_name and not cls:
        raise ValueError(
            f"{where}: transformers has no class {class_name!r}, and hf-ext runs no code from a folder. Load "
            "it with AutoTokenizer and pass that to hf_ext.from_stock, or name a stock tokenizer_class"
        )
    if cls and runs_in_python(cls):
        raise ValueError(f"{where}: {class_name} {own_logic(cls)}; load it with AutoTokenizer")
    if path := files.tokenizer_file(place):
        return cls, {files.TOKENIZER_FILE: path}

    def present(*names: str) -> dict[str, Path]:
        if place.is_bare_file:
            return {names[0]: where} if [Path(name).suffix for name in names] == [where.suffix] else {}
        return files.all_of(place, names)

    names = [name for key, name in cls.vocab_files_names.items() if key in _BUILT_FROM] if cls else []
    if cls and (found := present(*names) or present("tekken.json") or present("tokenizer.model")):
        return cls, found
    generic = not cls or cls.__name__ == "TokenizersBackend"
    if generic and (found := present("vocab.json", "merges.txt") or present("vocab.txt")):
        usual = (
            "BertTokenizer (with do_lower_case)"
            if "vocab.txt" in found
            else "GPT2Tokenizer or RobertaTokenizer"
        )
        raise ValueError(
            f"{where}: {' with '.join(found)} does not say how text is normalized and split, and no class is "
            f"named. Give tokenizer_class, such as {usual}, to load_tokenizer or in {files.CONFIG_FILE}"
        )
    # Every class takes a SentencePiece model by this name.
    models = [where] if place.is_bare_file else place.files("*.model", likely=False)
    if len(models) == 1 and models[0].suffix == ".model":
        return cls or class_named("TokenizersBackend"), {"tokenizer.model": models[0]}
    place.file(files.TOKENIZER_FILE)  # raises if it is only the cache that lacks it
    wanted = "vocab.json with merges.txt, vocab.txt or one SentencePiece model"
    raise FileNotFoundError(
        f"{where}: found neither tokenizer.json nor {wanted if generic else ' with '.join(names)}"
    )


def build(
    cls: Any,
    vocabulary: Mapping[str, Path],
    beside: Mapping[str, Path],
    model: Mapping[str, Any],
    arguments: Mapping[str, Any],
) -> Any:
    """The stock tokenizer. `model` is config.json, whose type can make AutoTokenizer choose another class."""
    from transformers import AutoTokenizer, PreTrainedConfig

    known = {key: model[key] for key in ("model_type", "model_name", "transformers_version") if key in model}
    model_config = PreTrainedConfig()
    vars(model_config).update(known, _name_or_path=model.get("_name_or_path", ""))
    configs = {name: files.read_object(path) for name, path in beside.items() if name in _CONFIGS}
    configs[files.CONFIG_FILE] = configs.get(files.CONFIG_FILE, {}) | {"tokenizer_class": cls.__name__}
    for name in configs.keys() - {files.ADDED_FILE}:
        configs[name] = {
            key: value
            for key, value in configs[name].items()
            if files.is_setting(key) or key == "added_tokens_decoder"
        }
    # `override_auto_tokenizer` keeps the original there.
    load = getattr(AutoTokenizer.from_pretrained, "stock", AutoTokenizer.from_pretrained)
    with tempfile.TemporaryDirectory() as folder:
        for name, path in vocabulary.items():
            Path(folder, name).write_bytes(_checked_bytes(path))
        for name, config in (configs | {files.MODEL_CONFIG_FILE: known}).items():
            Path(folder, name).write_text(json.dumps(config))
        try:
            with as_value_error():
                return load(folder, config=model_config, trust_remote_code=False, **arguments)
        except Exception as error:  # each class fails in its own way
            source, cause = " with ".join(map(str, vocabulary.values())), " ".join(str(error).split())
            raise ValueError(f"{source}: {cls.__name__} cannot be built from it ({cause})") from error


def engine_of(stock: Any) -> Engine:
    """A stock tokenizer's pipeline as it is now."""
    backend = stock.backend_tokenizer
    # Padding and truncation are kept if they are still those of its file, and not what a call left behind.
    of_file = backend.truncation and backend.truncation["max_length"] == stock.init_kwargs.get("max_length")
    with as_value_error("its pipeline does not fit in a tokenizer.json: "):
        spec = json.loads(backend.to_str())
    engine = Engine(spec if of_file else spec | {"padding": None, "truncation": None}, exact_scores=True)
    for id_, token in backend.get_added_tokens_decoder().items():
        if (read := engine.token_to_id(token.content)) != id_:
            raise ValueError(
                f"its token {token.content!r} has id {id_}, and a tokenizer.json gives it {read}"
            )
    return engine


def settings_of(stock: Any) -> dict[str, Any]:
    """Its settings as they are now, with the defaults that live in its class."""
    live = (
        *files.SAVED_SETTINGS,
        "chat_control_tokens",
        "chat_template",
        "model_max_length",
        "response_template",
        "sanitize_control_tokens",
    )
    given = {
        key: value
        for key, value in stock.init_kwargs.items()
        if isinstance(value, str | int | float | list | dict | None)
        and files.is_setting(key)
        and not key.endswith(("_token", "_tokens"))
        and not key.startswith("_")
        and key not in ("vocab", "merges", "add_prefix_space", *live)
    }
    settings = {key: value for key in live if (value := getattr(stock, key, None)) is not None}
    if not settings.get("sanitize_control_tokens"):  # off is stock's default, and not the caller's choice
        settings.pop("sanitize_control_tokens", None)
    if stock.clean_up_tokenization_spaces:
        # The first releases of transformers 5 had no such setting, and tidied every kind.
        settings[files.TIDY_BPE] = getattr(stock, files.TIDY_BPE, True)
    extra = {"extra_special_tokens": stock.extra_special_tokens} if stock.extra_special_tokens else {}
    return formats.current_settings(given) | settings | stock.special_tokens_map | extra


def _checked_bytes(path: Path) -> bytes:
    if path.suffix == ".model":
        if sentencepiece.is_model(data := files.read_bytes(path)):
            sentencepiece.load(path)
        return data
    if path.suffix == ".json":
        files.read_object(path)
    elif not files.read_text(path).strip():
        raise ValueError(f"{path}: the file is empty")
    return path.read_bytes().removeprefix(codecs.BOM_UTF8)
