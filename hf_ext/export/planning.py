"""Decides from a model's small files whether it can be exported, and with which metadata."""

import os
import warnings
from dataclasses import dataclass
from typing import Any

from huggingface_hub.errors import StrictDataclassError
from transformers import AutoConfig

from hf_ext.export.families import Family, family_of, model_header
from hf_ext.export.header import Header
from hf_ext.export.pooling import check_modules, pooling_header
from hf_ext.export.vocabulary import tokenizer_header
from hf_ext.storage.downloading import Place, find
from hf_ext.storage.files import MODEL_CONFIG_FILE, read_object
from hf_ext.storage.origin import Origin, read_origin
from hf_ext.tokenizer import Tokenizer
from hf_ext.tokenizer.kinds import load_tokenizer


@dataclass(frozen=True)
class Plan:
    place: Place
    family: Family
    config: Any  # of the text model
    tokenizer: Tokenizer
    header: Header
    normalizes: bool  # whether an embedding model's vectors have unit length

    @property
    def embeds(self) -> bool:
        return "pooling_type" in self.header.fields


def can_export(folder: str | os.PathLike[str]) -> bool:
    """Whether llama.cpp can run this model and tokenizer: `can_export("trimmed")`. It reads no weights."""
    try:
        with warnings.catch_warnings(action="ignore"):
            make_plan(find(folder))
    except (OSError, ValueError):
        return False
    return True


def make_plan(place: Place, name: str | None = None) -> Plan:
    """`name` is what errors call the model."""
    try:
        return _plan(place)
    except (ValueError, StrictDataclassError) as error:
        raise ValueError(f"{name or place.name} cannot be exported: {error}") from None


def _plan(place: Place) -> Plan:
    if place.is_bare_file or not (config_file := place.file(MODEL_CONFIG_FILE)):
        is_adapter = not place.is_bare_file and place.file("adapter_config.json")
        raise ValueError(
            "it is a PEFT adapter; export the model that merge_and_unload() gives"
            if is_adapter
            else f"it has no {MODEL_CONFIG_FILE}, and a GGUF file needs a model as well as a tokenizer"
        )
    settings = read_object(config_file)
    family = family_of(settings)
    whole = AutoConfig.from_pretrained(place.name, **place.options, trust_remote_code=False)
    config = whole.get_text_config()
    header = model_header(family, config)
    if config is not whole:
        header |= Header({}, ("only the text model is exported, without the vision tower",))
    check_modules(place)
    origin = read_origin(place)
    pooling = pooling_header(origin)
    if family.is_encoder and not pooling.fields:
        raise ValueError(
            "it is an encoder without sentence-transformers' pooling. To give it one, save it with "
            "SentenceTransformer(name).save(folder); a task head cannot be exported"
        )
    for name in () if pooling.fields else settings.get("architectures") or ():
        if not name.endswith(("ForCausalLM", "ForConditionalGeneration")):
            raise ValueError(f"it is a {name}, and export takes language models and embedding models")
    tokenizer = load_tokenizer(place)
    stop_ids = _stop_ids(place, settings)
    header |= pooling | tokenizer_header(tokenizer, config.vocab_size, stop_ids, embeds=bool(pooling.fields))
    if origin.sentence_settings.get("do_lower_case") and header.fields["tokenizer_model"] != "bert":
        raise ValueError(
            "sentence-transformers lowercases its texts (do_lower_case), and llama.cpp would not"
        )
    return Plan(place, family, config, tokenizer, header | _licence(origin), "Normalize" in origin.modules)


def _stop_ids(place: Place, model_settings: dict[str, Any]) -> list[int]:
    """Those at which `generate` stops."""
    file = place.file("generation_config.json")
    ids = (read_object(file) if file else model_settings).get("eos_token_id")
    return [] if ids is None else [ids] if isinstance(ids, int) else list(ids)


def _licence(origin: Origin) -> Header:
    terms = origin.licence.metadata
    return Header(
        {key: ",".join(map(str, it)) if isinstance(it, list) else str(it) for key, it in terms.items()}
    )
