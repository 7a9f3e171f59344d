"""The report of a distillation: what the static model keeps of its teacher, and what it costs."""

from dataclasses import dataclass

from hf_ext.refit.report import Figure, Report

NEIGHBOURS = 5


@dataclass(frozen=True)
class Cost:
    tokens: int
    dim: int
    megabytes: float
    passages_per_second: float


@dataclass(frozen=True)
class DistillReport(Report):
    """`print(report)`, or `report.to_dict()`.

    Of the passages set aside, `nearest_found` is the share whose nearest other, by the teacher, is among the
    static model's five nearest. `neighbours_found` is the share of the teacher's five that are.
    """

    tag = "static-embeddings"

    teacher: Cost
    static: Cost
    nearest_found: float
    neighbours_found: float
    passages: int
    passages_aside: int
    spans: int
    tokens_estimated: int  # whose first rows come from the teacher's input embeddings
    prompts: dict[str, str]
    scripts: list[str] | None  # that stayed, if it was trimmed
    read_whole_corpus: bool
    seconds: float

    @property
    def title(self) -> str:
        return f"distilled to a static model of {self.static.dim:,} dimensions"

    @property
    def method(self) -> str:
        return (
            "hf-ext fitted a table so that the mean of a text's rows imitates the teacher on one corpus. "
            f"The figures are from {self.passages_aside:,} passages of that corpus that it was not fitted to."
        )

    @property
    def summary(self) -> str:
        return (
            f"Fitted a static model to {self.passages:,} passages, and to the teacher's vectors for "
            f"{self.spans:,} spans of them, in "
            f"{self.seconds:,.0f} seconds. Before is the teacher, and after is the static model."
        )

    @property
    def figures(self) -> list[Figure]:
        teacher, static = self.teacher, self.static
        return [
            Figure("Passages a second", teacher.passages_per_second, static.passages_per_second, ",.0f"),
            Figure("Megabytes", teacher.megabytes, static.megabytes, ",.1f"),
            Figure("Dimensions", teacher.dim, static.dim, ","),
            Figure("Tokens", teacher.tokens, static.tokens, ","),
        ]

    @property
    def notes(self) -> list[str]:
        notes = [
            f"Among {self.passages_aside:,} passages set aside, the static model's {NEIGHBOURS} nearest "
            f"neighbours of a passage include the teacher's nearest {self.nearest_found:.0%} of the time, "
            f"and {self.neighbours_found:.0%} of the teacher's {NEIGHBOURS} nearest. Chance would give "
            f"{NEIGHBOURS / (self.passages_aside - 1):.0%}. Expect less among more passages.",
            'Word order is lost: "the dog bit the man" and "the man bit the dog" get the same vector.',
            "The two models' vectors cannot be mixed. Embed queries and documents with the same model.",
        ]
        if any(self.prompts.values()):
            notes.append(
                f"The teacher read {self.prompts['query']!r} before queries and {self.prompts['document']!r} "
                "before documents. The static model needs no prompt."
            )
        if self.scripts is not None:
            notes.append(f"Only these scripts were kept: {', '.join(self.scripts) or 'none'}.")
        if self.tokens_estimated:
            notes.append(
                f"There was no time to run the {self.tokens_estimated:,} least used tokens through the "
                "teacher, so their rows are estimates. More minutes, or trimming, would leave fewer."
            )
        if not self.read_whole_corpus:
            notes.append("There was no time to read the whole corpus, so the passages are from its start.")
        return notes
