"""`similar`: a word's nearest neighbours in the embedding matrix, by cosine similarity."""

from dataclasses import dataclass

from rich.console import Group, RenderableType
from rich.text import Text

from hf_ext.corpus.documents import check_text
from hf_ext.embedding.geometry import Rows, nearest
from hf_ext.engine.engine import Engine
from hf_ext.reports.report import Report
from hf_ext.reports.subject import plain_ids
from hf_ext.reports.table.rows import WithTable, open_table
from hf_ext.reports.terminal import styled, table
from hf_ext.reports.wording import Sentence, counted, listed, prose, say, spaced, token_labels

LONGEST_WORD = 1000  # characters


@dataclass(frozen=True)
class Match:
    id: int
    token: str  # as the vocabulary writes it
    text: str  # decoded, with `<D7>` for a byte that is no character
    cosine: float


@dataclass(frozen=True, repr=False)
class Similar(Report):
    model: str
    word: str
    ids: list[int]
    notes: list[Sentence]
    neighbours: list[Match]

    _view = "similar"

    def __rich__(self) -> RenderableType:
        rows = ((f"{match.cosine:.3f}", str(match.id), spaced(match.text)) for match in self.neighbours)
        return Group(*map(styled, self.notes), Text(), table(("cosine", "id", "token"), rows, right=(0, 1)))


def similar(model: WithTable, word: str, count: int = 10, *, revision: str | None = None) -> Similar:
    """The nearest tokens by cosine: `similar("HuggingFaceTB/SmolLM2-135M", " Monday")`.

    `model` is a name, a folder, a tokenizer loaded from one, or a `TokenEmbedding`. A word of several
    tokens stands for the mean of their embeddings.
    """
    if not 0 < len(check_text(word, "the word")) <= LONGEST_WORD:
        raise ValueError(f"the word must have 1 to {LONGEST_WORD:,} characters, and has {len(word):,}")
    subject, rows = open_table(model, revision)
    engine = subject.engine
    ids = plain_ids(engine, word)
    if not set(ids) - {engine.vocabulary.unknown_id} and word not in engine.added:
        raise ValueError(f"{subject.name} has no token for {word!r}")
    return Similar(
        subject.name, word, ids, _notes(engine, word, ids), nearest_tokens(engine, rows, ids, count)
    )


def nearest_tokens(engine: Engine, rows: Rows, ids: list[int], count: int) -> list[Match]:
    found = nearest(rows, rows[ids].mean(axis=0), count, ids)
    labels = token_labels(engine, [id_ for id_, _ in found])
    return [
        Match(id_, engine.shown(engine.id_to_token(id_) or ""), label.replace("␣", " "), cosine)
        for (id_, cosine), label in zip(found, labels, strict=True)
    ]


def _notes(engine: Engine, word: str, ids: list[int]) -> list[Sentence]:
    labels = listed(token_labels(engine, ids), " ")
    if len(ids) == 1:
        notes = [
            say(
                "Nearest to {}, id {}, by the cosine between rows of the input table.",
                labels,
                prose(str(ids[0])),
            )
        ]
    else:
        notes = [say("Nearest to the mean of the rows of {}: {}.", counted(len(ids), "token"), labels)]
    if (
        word[0].isalpha()
        and engine.spelling.byte_level
        and len(inner := plain_ids(engine, " " + word)) == 1
        and inner != ids
    ):
        notes.append(
            say(
                "Inside a sentence the word has a space before it, and is another token: {}.",
                *token_labels(engine, inner),
            )
        )
    return notes
