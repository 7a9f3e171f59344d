"""Extending a causal language model: its recipe, and its figures."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from statistics import median

import torch

from hf_ext.embedding.extended import train_new_rows
from hf_ext.embedding.placement import input_device, untie_head
from hf_ext.embedding.table import rows_needed
from hf_ext.model.generate import generate
from hf_ext.refit import checks, texts
from hf_ext.refit.extend_report import Answer, Measures
from hf_ext.refit.recipe.learner import CausalLearner
from hf_ext.refit.recipe.lora import adaptable_layers, lora
from hf_ext.refit.recipe.replay import Replay
from hf_ext.refit.recipe.windows import Windows
from hf_ext.refit.report import weights_of
from hf_ext.refit.tasks.scoring import bytes_per_token, copying, score, seconds_per_token
from hf_ext.refit.tasks.task import Corpus, Task
from hf_ext.refit.train.body import blocks, context_length, final_states, old_logits, start_id
from hf_ext.refit.train.device import quick_products, ready_to_run, runs_on_cpu
from hf_ext.refit.train.loop import Budget, Learner
from hf_ext.refit.undo import Snapshot

_QUESTIONS = (
    "What is the capital of Japan? Answer in one sentence.",
    "Constança Guimarães met Oluwaseun Przybylski in Trondheim. Who did Constança meet, and where?",
)
_REPLY_TOKENS, _QUOTED_CHARACTERS, _TURNS = 64, 24, 3


@dataclass
class CausalTask(Task):
    def __post_init__(self) -> None:
        model = self.model
        blocks(model)
        obstacle = checks.why_frozen(model)
        if self.train_body and obstacle:
            raise ValueError(
                f"{obstacle} to train its body, or leave out train_body and train only the new rows"
            )
        with ready_to_run(model, self.accelerator), torch.no_grad():
            ids = torch.tensor([[start_id(self.tokenizer)]], device=input_device(model))
            logits = model(ids).logits[0].float()
            plain = old_logits(model, final_states(model, ids), logits.shape[1])
        if not torch.allclose(logits.cpu(), plain.cpu(), rtol=0.01, atol=0.01):
            raise TypeError(
                f"{type(model).__name__} scales its logits, which extend cannot follow; {checks.BY_HAND}"
            )
        if not (self.train_body or self.freeze_body):
            self.adapts_body = not obstacle and bool(adaptable_layers(model))
            no_layer = (
                None if self.adapts_body else "it has no plain linear layer for LoRA; pass --train-body"
            )
            self.why_frozen = obstacle or no_layer

    def study(self, corpus: Corpus, budget: Budget) -> None:
        self._unchanged, self._before = Snapshot(self.model, self.tokenizer), self._measure(corpus)
        size = rows_needed(self.tokenizer)
        uses, chats = torch.bincount(corpus.stream, minlength=size)[:size], bool(self._before.answers)
        with ready_to_run(self.model, self.accelerator), quick_products():
            rounds = budget.rounds(runs_on_cpu(self.model))
            self._replay = Replay(self.model, self.tokenizer, uses, corpus.kept, chats, rounds)

    @contextmanager
    def learning(self, corpus: Corpus, first_new_id: int) -> Iterator[Learner]:
        model = self.model
        if not self.keep_tied:
            untie_head(model)
        new = first_new_id + torch.arange(len(corpus.pieces))
        windows = Windows(corpus.stream, start_id(self.tokenizer), context_length(model), new)
        layers = adaptable_layers(model) if self.adapts_body else {}
        with ready_to_run(model, self.accelerator, self.train_body), quick_products():
            with (
                train_new_rows(model, first_new_id, train_body=self.train_body),
                lora(layers, lambda: layers and final_states(model, self._replay.windows[::2])) as factors,
            ):
                yield (learner := CausalLearner(self._replay, windows, corpus.pieces, factors))
            learner.head.write()
        self.adapts_body = any(
            name.endswith(".up") and bool(factor.any()) for name, factor in factors.items()
        )

    def compare(self, corpus: Corpus) -> tuple[Measures, Measures]:
        """A machine's speed drifts over a run by as much as the gain, so the two are timed in turns."""
        measures = self._before, self._measure(corpus)
        times: dict[Snapshot, list[float]] = {self._unchanged: [], Snapshot(self.model, self.tokenizer): []}
        for snapshot in [*times] * _TURNS:
            snapshot.restore()
            with ready_to_run(self.model, self.accelerator):
                times[snapshot].append(seconds_per_token(self.model, self.tokenizer))
        before, after = (
            replace(each, generated_bytes_per_second=(each.generated_bytes_per_second or 0) / median(turns))
            for each, turns in zip(measures, times.values(), strict=True)
        )
        return before, after

    def _measure(self, corpus: Corpus) -> Measures:
        """The speed is in bytes a token, until `compare` has timed one."""
        model, tokenizer = self.model, self.tokenizer
        with ready_to_run(model, self.accelerator):
            return Measures(
                score(model, tokenizer, corpus.aside),
                score(model, tokenizer, texts.english()),
                bytes_per_token(model, tokenizer, corpus.aside),
                weights_of(model)[0],
                copying(model, tokenizer, corpus.own or corpus.aside),
                score(model, tokenizer, corpus.own) if corpus.own else None,
                self._answers(corpus) if tokenizer.chat_template else (),
            )

    def _answers(self, corpus: Corpus) -> tuple[Answer, ...]:
        quote = max((corpus.own or corpus.aside)[0].splitlines(), key=len)[:_QUOTED_CHARACTERS].strip()
        questions = [*_QUESTIONS, f'Repeat this exactly: "{quote}"']
        chats = [[{"role": "user", "content": question}] for question in questions]
        try:
            replies = generate(
                self.model, self.tokenizer, chats, max_new_tokens=_REPLY_TOKENS, do_sample=False
            )
        except ValueError as error:
            warnings.warn(f"the report shows no replies: {error}", stacklevel=2)
            return ()
        pairs = zip(questions, replies, strict=True)
        return tuple(Answer(question, reply.text, reply.stop_token is not None) for question, reply in pairs)
