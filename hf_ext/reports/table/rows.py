"""Reading the embedding matrix that goes with a tokenizer."""

from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from hf_ext.embedding.geometry import Rows
from hf_ext.reports.subject import Model, Subject, open_subject

if TYPE_CHECKING:
    from hf_ext.embedding.table import TokenEmbedding

WithTable: TypeAlias = "Model | TokenEmbedding"


def open_table(model: WithTable, revision: str | None = None) -> tuple[Subject, Rows]:
    """Without the padding rows past the vocabulary. A tokenizer's weights are sought where it was loaded."""
    if hasattr(model, "_used_rows"):
        subject = open_subject(model._require_tokenizer(), revision)  # type: ignore[union-attr]
        return subject, _checked(subject, model._used_rows())
    subject = open_subject(model, revision)
    return subject, table_of(subject)


def table_of(subject: Subject) -> Rows:
    from hf_ext.embedding.checkpoint import read_table

    if (place := subject.place()) is None:
        raise ValueError(f"{subject.name}: a tokenizer alone has no table; give a model's folder or Hub name")
    return _checked(subject, read_table(place))


def _checked(subject: Subject, rows: Rows) -> Rows:
    needed = subject.engine.id_limit
    if rows.ndim != 2 or len(rows) < needed:
        raise ValueError(
            f"{subject.name}: the tokenizer needs {needed:,} rows, but the table's shape is {rows.shape}"
        )
    if not np.isfinite(rows[:needed]).all():
        raise ValueError(f"{subject.name}: the table holds NaN or infinity, so it has no cosines")
    return rows[:needed]
