"""The one writer of a changed model's folder, whole or not at all, and its upload."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from torch import nn
from transformers import PreTrainedModel

from hf_ext.model.reading import origin_of, source_of
from hf_ext.refit.report import Report
from hf_ext.static.embedding import TextEmbedding
from hf_ext.storage import cards, uploading
from hf_ext.storage.files import CONFIG_FILE, MODEL_CONFIG_FILE, read_object
from hf_ext.storage.staging import publish, staged
from hf_ext.tokenizer import Tokenizer


def save(
    folder: Path, model: nn.Module | None, tokenizer: Tokenizer, report: Report, repo_id: str | None = None
) -> None:
    """The weights, the tokenizer, the source's licence and sentence-transformers files, and a card.

    `model` is a transformers model, a `TextEmbedding`, or None.
    """
    origin, existed = origin_of(model, tokenizer), folder.exists()
    try:
        with staged(folder) as stage:
            if model is None or isinstance(model, PreTrainedModel):
                tokenizer.save_pretrained(stage, portable=True)
            if model is not None:
                save_weights(model, stage)
            if origin.tokenizer_class:
                config = read_object(stage / CONFIG_FILE) | {"tokenizer_class": origin.tokenizer_class}
                (stage / CONFIG_FILE).write_text(json.dumps(config, indent=2))
            for name, content in (origin.licence.files | origin.sentence_files | report.files).items():
                (stage / name).parent.mkdir(exist_ok=True)
                (stage / name).write_bytes(content)
            if not (card := folder / cards.CARD_FILE).exists() or cards.subject_of(card):
                write_card(stage, model, tokenizer, report, repo_id)
            publish(stage, CONFIG_FILE if model is None else MODEL_CONFIG_FILE)
    except BaseException:
        if not existed:
            with suppress(OSError):
                folder.rmdir()
        raise


def push_to_hub(
    repo_id: str, model: nn.Module | None, tokenizer: Tokenizer, report: Report, **options: Any
) -> str:
    """Upload what `extend`, `trim` or `distill` made, with the report in its card, and return the commit.

    `push_to_hub("me/smollm2-he", model, tokenizer, report, private=True)`. Options are as in transformers.
    """
    if not isinstance(report, Report):
        raise TypeError(
            f"report is what hf_ext.extend, trim or distill returned, got {type(report).__name__}"
        )
    return uploading.push(
        repo_id, lambda folder, name: save(folder, model, tokenizer, report, name), **options
    )


def write_card(
    folder: Path, model: nn.Module | None, tokenizer: Tokenizer, report: Report, repo_id: str | None
) -> None:
    origin, sentence_class = origin_of(model, tokenizer), None
    if origin.sentence_files or isinstance(model, TextEmbedding):
        is_reranker = origin.sentence_settings.get("model_type") == "CrossEncoder"
        sentence_class = "CrossEncoder" if is_reranker else "SentenceTransformer"
    tags = ["tokenizer"] * (model is None) + [report.tag] + ["sentence-transformers"] * bool(sentence_class)
    metadata = {"base_model": origin.hub_name, "tags": tags} | origin.licence.metadata
    is_causal = (
        isinstance(model, PreTrainedModel) and model.can_generate() and not model.config.is_encoder_decoder
    )
    if is_causal and not sentence_class:
        metadata["pipeline_tag"] = "text-generation"
    if isinstance(model, TextEmbedding):
        metadata |= {"library_name": "model2vec", "pipeline_tag": "sentence-similarity"}
    model_class = None if model is None else type(model).__name__
    facts = {
        "base": origin.hub_name,
        "report": report,
        "model_class": model_class,
        "sentences": sentence_class,
        # A distilled model has its teacher's origin, and needs no prompt.
        "prompts": {} if isinstance(model, TextEmbedding) else origin.role_prompts,
    }
    cards.write_card(folder, "model.md", repo_id, metadata, **facts)


def save_weights(model: Any, folder: Path) -> None:
    """The set of tensors that the source had: those that it lacked are random, and are left out again."""
    if isinstance(model, TextEmbedding):
        return model.write(folder)
    source = source_of(model)
    state = {key: value for key, value in model.state_dict().items() if key not in source.random}
    noted = model.config.architectures, model.config.dtype  # saving writes these into the config
    try:
        model.save_pretrained(
            folder, state_dict=state | source.unused if source.unused or source.random else None
        )
    except SafetensorError as error:
        raise OSError(f"cannot write the weights to {folder.parent}: {error}") from None
    finally:
        model.config.architectures, model.config.dtype = noted
