"""Extending an encoder. Only the new input rows learn, so a text without a new token keeps its vector.

They learn to give the original's pooled vector, and for each token the mean state of the old tokens there.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import mean
from typing import Any

import torch
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from hf_ext.embedding.extended import ExtendedEmbedding, train_new_rows
from hf_ext.embedding.placement import input_table
from hf_ext.refit import checks, texts
from hf_ext.refit.extend_report import Measures, Score
from hf_ext.refit.recipe import constants
from hf_ext.refit.recipe.matching import input_optimizer
from hf_ext.refit.report import weights_of
from hf_ext.refit.tasks.task import Corpus, Task
from hf_ext.refit.tasks.vectors import cosines, encoded, longest_input
from hf_ext.refit.train.checkpoints import Tensors, fill
from hf_ext.refit.train.device import quick_body, quick_products, ready_to_run
from hf_ext.refit.train.loop import Budget, Learner, decay
from hf_ext.tokenizer import Tokenizer


@dataclass
class EncoderTask(Task):
    def __post_init__(self) -> None:
        model, name = self.model, type(self.model).__name__
        if model.config.is_encoder_decoder:
            raise TypeError(f"{name} is an encoder-decoder, which extend cannot train; {checks.BY_HAND}")
        if self.train_body:
            raise ValueError(
                "an encoder's layers stay as they are; leave out train_body, and fine-tune the result"
            )
        reads: list[None] = []
        with (
            ready_to_run(model, self.accelerator),
            torch.no_grad(),
            input_table(model).register_forward_hook(lambda *_: reads.append(None)),
        ):
            encoded(model, texts.encode(self.tokenizer, ["a b"], wrapped=True), None)
        if not reads:
            raise TypeError(f"{name} reads a copy of its table, which extend cannot train; {checks.BY_HAND}")

    def study(self, corpus: Corpus, budget: Budget) -> None:
        self.old_tokenizer, self._parameters = copy.copy(self.tokenizer), weights_of(self.model)[0]

    @contextmanager
    def learning(self, corpus: Corpus, first_new_id: int) -> Iterator[Learner]:
        with (
            ready_to_run(self.model, self.accelerator),
            quick_products(),
            train_new_rows(self.model, first_new_id) as table,
        ):
            yield EncoderLearner(self, table, corpus)

    def compare(self, corpus: Corpus) -> tuple[Measures, Measures]:
        with ready_to_run(self.model, self.accelerator):
            aside, english = self._scores(corpus.aside), self._scores(texts.english())
            own = self._scores(corpus.own) if corpus.own else (None, None)
        before = Measures(aside[0], english[0], None, self._parameters, eval=own[0])
        return before, Measures(aside[1], english[1], None, weights_of(self.model)[0], eval=own[1])

    def _scores(self, chunks: Sequence[str]) -> tuple[Score, Score]:
        """The old rows have not changed, so the model still reads old ids as the original did."""
        passages, pair = texts.passages(chunks) or ["."], (self.old_tokenizer, self.tokenizer)
        size = len("".join(passages).encode())
        before, after = (sum(map(len, texts.encode(each, passages))) / size for each in pair)
        old, new = (texts.encode(each, passages, wrapped=True) for each in pair)
        found = cosines(self.model, old, new, self.origin.pooled_position)
        return Score(before), Score(after, None, mean(found), min(found))


class EncoderLearner(Learner):
    def __init__(self, task: EncoderTask, table: ExtendedEmbedding, corpus: Corpus) -> None:
        self.task, self.optimizer, self._seen = task, input_optimizer(table, corpus.pieces), 0
        passages = texts.passages(texts.spread(corpus.chunks, texts.STREAM_CHUNKS))
        pairs = zip(passages, texts.encode(task.tokenizer, passages), strict=True)
        sized = [(len(ids), text) for text, ids in pairs if max(ids, default=0) >= table.first_new_id]
        # In order of length, so that a batch has little padding.
        self.passages = [text for _, text in sorted(sized, key=lambda item: item[0])] or passages
        self.usual_length = sum(size for size, _ in sized) // len(self.passages) + 1

    @property
    def tokens_seen(self) -> int:
        return self._seen

    def step(self, progress: float) -> None:
        task, count = self.task, self.batch_size * constants.WINDOW // self.usual_length + 1
        first = int(torch.randint(len(self.passages), ()))
        near = self.passages[max(first - len(self.passages) // 20, 0) : first + len(self.passages) // 20 + 1]
        batch = [near[at] for at in torch.randint(len(near), (count,)).tolist()]
        (old, old_spans), (new, spans) = (
            self._tokenized(each, batch) for each in (task.old_tokenizer, task.tokenizer)
        )
        with torch.no_grad(), quick_body(task.model):
            old_states, wanted = encoded(task.model, old, task.origin.pooled_position)
        with quick_body(task.model):
            states, vectors = encoded(task.model, new, task.origin.pooled_position)
        overlap = (spans[:, :, None, 0] < old_spans[:, None, :, 1]) & (
            old_spans[:, None, :, 0] < spans[:, :, None, 1]
        )
        matched = functional.cosine_similarity(states, overlap.to(states) @ old_states, dim=2)[overlap.any(2)]
        (-functional.cosine_similarity(vectors, wanted).mean() - matched.mean()).backward()
        self.optimizer.step(decay(progress))
        self._seen += sum(map(len, new))

    def drop_gradients(self) -> None:
        self.optimizer.rows.grad = None

    def state(self) -> Tensors:
        return self.optimizer.tensors("input_rows")

    def restore(self, state: Tensors) -> None:
        fill(self.state(), state)
        self._seen = int(state["tokens_seen"])

    def _tokenized(self, tokenizer: Tokenizer, batch: list[str]) -> tuple[list[list[int]], torch.Tensor]:
        """The ids, and the span of each. A special token gets one of its own, before the text or after it."""
        options: dict[str, Any] = {
            "truncation": True,
            "max_length": longest_input(self.task.model),
            "missing_bytes": "ignore",
        }
        found = tokenizer(batch, return_offsets_mapping=True, return_special_tokens_mask=True, **options)
        spans = []
        for offsets, special in zip(found["offset_mapping"], found["special_tokens_mask"], strict=True):
            marks = torch.tensor(special)
            own = -2 * marks.cumsum(0)[:, None] + torch.tensor([0, 1])
            spans.append(torch.where(marks[:, None] > 0, own, torch.tensor(offsets)))
        return found["input_ids"], pad_sequence(spans, batch_first=True)
