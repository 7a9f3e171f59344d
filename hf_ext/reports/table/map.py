"""`token_map`: the embedding matrix laid out in the plane by t-SNE, as a page to explore."""

import base64
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray
from rich.console import RenderableType
from rich.text import Text

from hf_ext.embedding.geometry import Rows
from hf_ext.reports.report import Report
from hf_ext.reports.table.colours import KINDS, kinds_of
from hf_ext.reports.table.layout import lay_out
from hf_ext.reports.table.neighbours import all_nearest
from hf_ext.reports.table.rows import WithTable, open_table
from hf_ext.reports.wording import token_labels, visible

DEFAULT_TOKENS = 1 << 16  # the time grows with the square of this
FEWEST_TOKENS = 4
_LAYOUT_NEIGHBOURS = 15
_SHOWN_NEIGHBOURS = 10
_EXTRA = ("bokeh", "openTSNE", "scipy")


@dataclass(frozen=True, repr=False, eq=False)
class TokenMap(Report):
    """Row i of each array belongs to id i."""

    model: str
    vocabulary_size: int
    labels: list[str]
    points: Rows
    neighbours: NDArray[np.int64]
    cosines: Rows
    kinds: list[int]  # which of the KINDS colours it
    # These two go on past the mapped ids, so that a search can say where any token is.
    all_labels: list[str]
    forms: list[str]  # as the vocabulary writes them

    _view = "token_map"

    def is_whole(self) -> bool:
        return len(self.labels) == self.vocabulary_size

    def summary(self) -> str:
        if self.is_whole():
            return f"all {self.vocabulary_size:,} tokens"
        return f"the first {len(self.labels):,} of {self.vocabulary_size:,} tokens"

    def to_dict(self) -> dict[str, Any]:
        points = np.round(self.points.astype(float), 3).tolist()
        rows = zip(self.labels, points, self.neighbours.tolist(), strict=True)
        tokens = [
            {"id": id_, "text": label.replace("␣", " "), "x": x, "y": y, "neighbours": near}
            for id_, (label, (x, y), near) in enumerate(rows)
        ]
        return {"model": self.model, "vocabulary_size": self.vocabulary_size, "tokens": tokens}

    def __rich__(self) -> RenderableType:
        among = "" if self.is_whole() else "; neighbours are among those alone"
        return Text(f"{visible(self.model)}: a map of {self.summary()}{among}")

    def _repr_html_(self) -> str:
        """In a frame, because the page has scripts of its own."""
        frame = (
            '<iframe srcdoc="{}" sandbox="allow-scripts" style="width:100%;height:640px;border:0"></iframe>'
        )
        return str(Markup(frame).format(self.to_html()))

    def _payload(self) -> dict[str, Any]:
        def packed(array: NDArray[Any], kind: str) -> str:
            return base64.b64encode(array.astype(kind).tobytes()).decode()

        return {
            "labels": self.all_labels,
            # The search reads Ġ and ▁ as a space anyway.
            "forms": {
                id_: form
                for id_, (form, label) in enumerate(zip(self.forms, self.all_labels, strict=True))
                if form.replace("Ġ", "␣").replace("▁", "␣") != label
            },
            "legend": KINDS,
            "kinds": packed(np.array(self.kinds), "u1"),
            "x": packed(self.points[:, 0], "<f4"),
            "y": packed(self.points[:, 1], "<f4"),
            "neighbours": packed(self.neighbours, "<u4"),
            "hundredths": packed(np.round(self.cosines * 100), "i1"),
        }

    def _bokeh(self) -> Markup:
        from bokeh.resources import Resources

        return Markup(Resources("inline", components=["bokeh", "bokeh-api"], log_level="warn").render_js())


def token_map(
    model: WithTable,
    max_tokens: int = DEFAULT_TOKENS,
    *,
    on_progress: Callable[[float], None] | None = None,
    revision: str | None = None,
) -> TokenMap:
    """A 2-D map of the embeddings: `token_map("HuggingFaceTB/SmolLM2-135M").save_html("map.html")`.

    `model` is as for `similar`. Of a larger vocabulary it takes the first `max_tokens` ids, which in BPE are
    the commonest tokens, and looks for neighbours among those. `on_progress` gets the share that is done.
    """
    if missing := [name for name in _EXTRA if not find_spec(name)]:
        raise OSError(f'the map needs {", ".join(missing)}, of the extra "map": pip install "hf-ext[map]"')
    if max_tokens < FEWEST_TOKENS:
        raise ValueError(f"a map needs at least {FEWEST_TOKENS} tokens, and max_tokens is {max_tokens}")
    subject, table = open_table(model, revision)
    rows = table[:max_tokens]
    if len(rows) < FEWEST_TOKENS:
        raise ValueError(
            f"{subject.name}: a map needs at least {FEWEST_TOKENS} tokens, and it has {len(rows)}"
        )
    tell = on_progress or (lambda share: None)
    ids, cosines = all_nearest(rows, min(_LAYOUT_NEIGHBOURS, len(rows) - 1), lambda share: tell(share / 2))
    points = lay_out(rows, ids, cosines, lambda share: tell((1 + share) / 2))
    engine, shown = subject.engine, slice(_SHOWN_NEIGHBOURS)
    labels = token_labels(engine, range(len(table)))
    return TokenMap(
        model=subject.name,
        vocabulary_size=len(table),
        labels=labels[: len(rows)],
        points=points,
        neighbours=ids[:, shown],
        cosines=cosines[:, shown],
        kinds=kinds_of(engine, len(rows)),
        all_labels=labels,
        forms=[engine.shown(engine.id_to_token(id_) or "") for id_ in range(len(table))],
    )
