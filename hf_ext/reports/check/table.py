"""Checks that the model's embedding matrix has a row for every id."""

import os

from safetensors import safe_open

from hf_ext.reports.check.result import Finding, NotApplicable
from hf_ext.reports.subject import Subject
from hf_ext.reports.wording import advice, prose, say, token_labels
from hf_ext.storage.settings import model_vocab_size


def table_size(subject: Subject) -> list[Finding]:
    rows, needed = _rows(subject), subject.engine.id_limit
    if rows >= needed:
        return []
    problem = say("The table has {} rows, but the tokenizer needs {}.", rows, needed)
    example = say(
        "{} is id {}, so a text that holds it stops the model with an index error.",
        *token_labels(subject.engine, [needed - 1]),
        prose(str(needed - 1)),
    )
    remedy = advice(
        f"Call `hf_ext.grow_embeddings(model, tokenizer, {rows})` and save the model, "
        "or go back to the tokenizer that it was trained with."
    )
    return [Finding("table-size", "error", problem, example, remedy, {"rows": rows, "needed": needed})]


def _rows(subject: Subject) -> int:
    """From the header of local weights, or else from config.json, so that no weights are downloaded."""
    from hf_ext.embedding.checkpoint import locate_table

    source = subject.place()
    if source and os.path.isdir(source.name) and source.files("*.safetensors"):
        try:
            path, key = locate_table(source)
        except (FileNotFoundError, ValueError) as error:
            raise NotApplicable(str(error)) from None
        with safe_open(path, framework="numpy") as file:
            return file.get_slice(key).get_shape()[0]
    if (rows := model_vocab_size(subject.model_config())) is None:
        raise NotApplicable("there are no weights, and no config.json with a vocab_size")
    return rows
