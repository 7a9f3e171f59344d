"""What `extend` asks of each kind of model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import torch
from accelerate import Accelerator
from transformers import PreTrainedModel

from hf_ext.corpus.rows import Chat
from hf_ext.refit.extend_report import Measures
from hf_ext.refit.train.loop import Budget, Learner
from hf_ext.storage.origin import Origin
from hf_ext.tokenizer import Tokenizer


@dataclass(frozen=True)
class Corpus:
    """The texts of a run, and the tokens that were learned from them."""

    chunks: Sequence[str]
    aside: Sequence[str]  # for the report
    own: Sequence[str]  # the user's text of another kind, if any
    kept: Sequence[str | Chat]
    extended: Tokenizer
    stream: torch.Tensor  # the chunks, in its ids
    pieces: list[list[int]]  # the old ids that spell each new token


@dataclass
class Task(ABC):
    """One model and its tokenizer, which change in place. Making it refuses what cannot be done."""

    model: PreTrainedModel
    tokenizer: Tokenizer
    origin: Origin
    accelerator: Accelerator
    train_body: bool
    freeze_body: bool
    keep_tied: bool
    adapts_body: bool = False  # by LoRA
    why_frozen: str | None = None

    @abstractmethod
    def study(self, corpus: Corpus, budget: Budget) -> None:
        """Measure the original, and note whatever else is needed of it."""

    @abstractmethod
    def learning(self, corpus: Corpus, first_new_id: int) -> AbstractContextManager[Learner]:
        """The table has grown by now. When the block ends, the model holds what was learned."""

    @abstractmethod
    def compare(self, corpus: Corpus) -> tuple[Measures, Measures]:
        """The figures before and after."""


def is_causal(model: object, origin: Origin) -> bool:
    """A decoder inside a sentence-transformers folder serves as an encoder."""
    writes = (
        isinstance(model, PreTrainedModel) and model.can_generate() and not model.config.is_encoder_decoder
    )
    return writes and not origin.sentence_files
