"""An extended model's card and upload."""

import os
import re
from pathlib import Path
from typing import Any

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from hf_ext.model.load import origin_of
from hf_ext.refit.extend_report import ExtendReport
from hf_ext.storage import cards, uploading
from hf_ext.storage.licences import Licence, licence_of


def push_to_hub(
    repo_id: str,
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    report: ExtendReport,
    **options: Any,
) -> str:
    """Upload what `extend` made, with the report's figures in the card, and return the commit.

    `push_to_hub("me/smollm2-he", model, tokenizer, report, private=True)`. Options are as in transformers.
    """
    if not isinstance(report, ExtendReport):
        raise TypeError(f"report is what hf_ext.extend returned, got {type(report).__name__}")

    def fill(folder: Path, name: str) -> None:
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        write_card(folder, report, model, name)

    return uploading.push(repo_id, fill, **options)


def source_licence(model: PreTrainedModel) -> Licence:
    return licence_of(model.name_or_path, **origin_of(model))


def write_card(folder: Path, report: ExtendReport, model: PreTrainedModel, repo_id: str | None) -> None:
    """The card names the source model only if that is a Hub repository: a path is private."""
    source, licence = model.name_or_path, source_licence(model)
    licence.write(folder)
    base = source if re.fullmatch(r"\w[\w.-]*/[\w.-]+", source) and not os.path.exists(source) else None
    metadata = {"base_model": base, "pipeline_tag": "text-generation", "tags": ["vocabulary-extension"]}
    cards.write_card(folder, "extended.md", repo_id, metadata | licence.metadata, base=base, report=report)
