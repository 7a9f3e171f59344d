"""Writes a trimmed model's folder, whole or not at all."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path

from transformers import PreTrainedModel

from hf_ext.model.reading import save_model
from hf_ext.storage.origin import Origin
from hf_ext.refit.trim_report import TrimReport
from hf_ext.storage import cards
from hf_ext.storage.files import CONFIG_FILE, MODEL_CONFIG_FILE, read_object
from hf_ext.storage.staging import check_output_folder, publish, staged
from hf_ext.tokenizer import Tokenizer

ID_MAP_FILE = "id_map.json"


def save(
    folder: Path,
    model: PreTrainedModel | None,
    tokenizer: Tokenizer,
    report: TrimReport,
    origin: Origin,
    repo_id: str | None,
) -> None:
    check_output_folder(folder)
    existed = folder.exists()
    try:
        with staged(folder) as stage:
            if model is not None:
                save_model(model, stage)
            tokenizer.save_pretrained(stage, portable=True)
            if origin.tokenizer_class:
                config = read_object(stage / CONFIG_FILE) | {"tokenizer_class": origin.tokenizer_class}
                (stage / CONFIG_FILE).write_text(json.dumps(config, indent=2))
            (stage / ID_MAP_FILE).write_text(json.dumps(report.id_map))
            for name, content in origin.sentence_files.items():
                (stage / name).parent.mkdir(exist_ok=True)
                (stage / name).write_bytes(content)
            origin.licence.write(stage)
            _write_card(stage, model, report, origin, repo_id)
            publish(stage, CONFIG_FILE if model is None else MODEL_CONFIG_FILE)
    except BaseException:
        if not existed:
            with suppress(OSError):
                folder.rmdir()
        raise


def _write_card(
    folder: Path, model: PreTrainedModel | None, report: TrimReport, origin: Origin, repo_id: str | None
) -> None:
    tags = ["tokenizer"] * (model is None) + ["vocabulary-trimming"]
    metadata = {
        "base_model": origin.hub_name,
        "tags": tags + ["sentence-transformers"] * bool(origin.sentence_files),
    }
    is_reranker = origin.sentence_settings.get("model_type") == "CrossEncoder"
    cards.write_card(
        folder,
        "model.md",
        repo_id,
        metadata | origin.licence.metadata,
        base=origin.hub_name,
        report=report,
        model_class=model and type(model).__name__,
        sentences=origin.sentence_files and ("CrossEncoder" if is_reranker else "SentenceTransformer"),
    )
