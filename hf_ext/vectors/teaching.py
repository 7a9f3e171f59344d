"""Asks the teacher for vectors, of single tokens and of spans, for as long as there is time."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from hf_ext.chunking.chunks import Chunk
from hf_ext.tokenizer.base import Tokenizer
from hf_ext.vectors.sentence_model import Role, SentenceModel

Item = TypeVar("Item")

_TOKENS_IN_A_BATCH = 256
_RIDGE = 1e-3  # of the inputs' mean variance


class TokenVectors:
    """The teacher's vector for each of `ids` as a text of its own. The most used tokens are asked first."""

    def __init__(
        self, teacher: SentenceModel, tokenizer: Tokenizer, ids: list[int], counts: NDArray[np.int64]
    ) -> None:
        self._teacher, self._ids = teacher, torch.tensor(ids)
        self._before, self._after = _around_a_text(tokenizer, teacher.prompts["document"])
        # Vocabularies list their commoner tokens first, so ties go by id.
        self._order = torch.from_numpy(np.argsort(-counts, kind="stable"))
        self._vectors = torch.zeros(len(ids), teacher.width)
        self.asked = 0

    def ask(self, has_time: Callable[[], bool]) -> None:
        while self.asked < len(self._ids) and (not self.asked or has_time()):
            rows = self._order[self.asked : self.asked + _TOKENS_IN_A_BATCH]
            parts = (
                self._before.expand(len(rows), -1),
                self._ids[rows, None],
                self._after.expand(len(rows), -1),
            )
            self._vectors[rows] = _unit(self._teacher.encode_ids(torch.cat(parts, 1)))
            self.asked += len(rows)

    def centered(self) -> torch.Tensor:
        """Those that there was no time for come from the teacher's input embeddings, by ridge regression."""
        known, others = self._order[: self.asked], self._order[self.asked :]
        vectors = self._vectors - self._vectors[known].mean(0)
        if len(others):
            inputs = self._teacher.input_rows()[self._ids]
            inputs -= inputs[known].mean(0)
            gram = inputs[known].T @ inputs[known]
            gram += _RIDGE * gram.diag().mean() * torch.eye(len(gram))
            vectors[others] = inputs[others] @ torch.linalg.solve(gram, inputs[known].T @ vectors[known])
        return vectors


class SpanVectors(NamedTuple):
    texts: list[str]
    vectors: torch.Tensor


def ask_spans(
    teacher: SentenceModel, rounds: Iterable[tuple[list[Chunk], Role]], has_time: Callable[[], bool]
) -> SpanVectors:
    """Each role's vectors are centered apart, since a static model has no prompt to tell them apart by."""
    texts: dict[Role, list[str]] = {}
    vectors: dict[Role, list[torch.Tensor]] = {}
    for spans, role in in_time(rounds, has_time):
        some = [span.text for span in spans]
        found = teacher.encode(some, [span.tokens for span in spans], role)
        texts.setdefault(role, []).extend(some)
        vectors.setdefault(role, []).append(_unit(torch.from_numpy(found)))
    by_role = [torch.cat(parts) for parts in vectors.values()]
    centered = torch.cat([part - part.mean(0) for part in by_role])
    return SpanVectors([text for some in texts.values() for text in some], centered)


def in_time(items: Iterable[Item], has_time: Callable[[], bool]) -> Iterator[Item]:
    """The first item, and more while there is time."""
    for item in items:
        yield item
        if not has_time():
            return


def _around_a_text(tokenizer: Tokenizer, prompt: str) -> tuple[torch.Tensor, torch.Tensor]:
    """The ids that the teacher reads before a text, and after it."""
    encoded = tokenizer("a", return_special_tokens_mask=True)
    ids, special = encoded["input_ids"], encoded["special_tokens_mask"]
    first, end = special.index(0), len(special) - special[::-1].index(0)
    before = ids[:first] + tokenizer.encode(prompt.rstrip(), add_special_tokens=False)
    return torch.tensor(before, dtype=torch.long), torch.tensor(ids[end:], dtype=torch.long)


def _unit(vectors: torch.Tensor) -> torch.Tensor:
    if not vectors.isfinite().all():
        raise ValueError("the teacher's vectors hold NaN or infinity; load it in float32")
    return torch.nn.functional.normalize(vectors)
