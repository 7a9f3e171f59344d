"""Taking the report's figures, of the original model and of the extended one."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

from accelerate import Accelerator
from transformers import PreTrainedModel

from hf_ext.adapters.transformers import tied_weights
from hf_ext.model.generate import generate
from hf_ext.refit import texts
from hf_ext.refit.extend_report import Answer, Measures
from hf_ext.refit.tasks.scoring import bytes_per_token, copying, score, seconds_per_token
from hf_ext.refit.train.device import ready_to_run
from hf_ext.refit.undo import Snapshot
from hf_ext.tokenizer import Tokenizer

_QUESTIONS = (
    "What is the capital of Japan? Answer in one sentence.",
    "Constança Guimarães met Oluwaseun Przybylski in Trondheim. Who did Constança meet, and where?",
)
_REPLY_TOKENS = 64
_QUOTED_CHARACTERS = 24
_TURNS = 3


@dataclass(frozen=True)
class Bench:
    """One model and tokenizer, which change in place, and the texts that they are measured on."""

    model: PreTrainedModel
    tokenizer: Tokenizer
    aside: Sequence[str]
    own: Sequence[str]  # the user's text of another kind, if any
    accelerator: Accelerator

    def measure(self) -> Measures:
        """The speed is in bytes a token, until `timed_in_turns` has had it."""
        model, tokenizer = self.model, self.tokenizer
        # Offloading leaves a tied table and head as two Parameters, so count by name.
        named = model.named_parameters(remove_duplicate=False)
        parameters = sum(value.numel() for name, value in named if name not in tied_weights(model))
        with ready_to_run(model, self.accelerator):
            return Measures(
                score(model, tokenizer, self.aside),
                score(model, tokenizer, texts.english()),
                bytes_per_token(model, tokenizer, self.aside),
                parameters,
                copying(model, tokenizer, self.own or self.aside),
                score(model, tokenizer, self.own) if self.own else None,
                self._answers() if tokenizer.chat_template else (),
            )

    def timed_in_turns(self, original: Snapshot, before: Measures, after: Measures) -> list[Measures]:
        """A machine's speed drifts over a run by as much as the gain, so the two take turns at its end."""
        times: dict[Snapshot, list[float]] = {original: [], Snapshot(self.model, self.tokenizer): []}
        for snapshot in [*times] * _TURNS:
            snapshot.restore()
            with ready_to_run(self.model, self.accelerator):
                times[snapshot].append(seconds_per_token(self.model, self.tokenizer))
        return [
            replace(measures, generated_bytes_per_second=measures.generated_bytes_per_second / median(turns))
            for measures, turns in zip((before, after), times.values(), strict=True)
        ]

    def _answers(self) -> tuple[Answer, ...]:
        quote = max((self.own or self.aside)[0].splitlines(), key=len)[:_QUOTED_CHARACTERS].strip()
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
