"""The before-and-after report of an extension, as data and in plain words."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from typing import Any

from hf_ext.refit.tasks.scoring import Score

# The sampled texts are short, so a smaller change is not worth a warning.
_ENGLISH_TOLERANCE = 0.005
_COPYING_TOLERANCE = 1.5
_MOST_PASSES = 4
_OWN_KIND = (
    "Bits per byte is on text of the corpus's own kind, which flatters: the model also learned that style. "
    "To see the cost on other text, pass --eval FILE."
)


@dataclass(frozen=True)
class Answer:
    """A chat model's greedy reply."""

    question: str
    text: str
    stopped: bool  # by itself, within the tokens allowed


@dataclass(frozen=True)
class Measures:
    """A model's figures on text set aside from the corpus, and on English."""

    corpus: Score
    english: Score
    generated_bytes_per_second: float
    parameters: int
    copying: float | None = None  # bits per byte of a line just read; of the `eval` text, if there is one
    eval: Score | None = None
    answers: tuple[Answer, ...] = ()


@dataclass(frozen=True)
class ExtendReport:
    """What `extend` did. Print it, or read its fields: `report.after.corpus.bits_per_byte`."""

    first_new_id: int
    new_tokens: int
    choosing_seconds: float
    training_seconds: float
    steps: int
    tokens_seen: int
    trained_body: bool
    interrupted: bool
    before: Measures
    after: Measures
    adapted_body: bool = False  # by LoRA; `trained_body` is in full
    why_frozen: str | None = None  # if the layers were to take LoRA, and could not
    passes: float = 0.0  # over the corpus

    def to_dict(self) -> dict[str, Any]:
        """The fields and the `notes`, ready for JSON."""
        return json.loads(json.dumps({**asdict(self), "notes": self.notes}))

    as_dict = to_dict

    @property
    def notes(self) -> list[str]:
        """What a reader must not miss, each as a sentence or two."""
        before, after, notes = self.before, self.after, []
        if self.interrupted:
            notes.append("Training was interrupted. The model keeps what it had learned.")
        if self.why_frozen:
            notes.append(f"Only the new rows were trained: {self.why_frozen} to train its layers too.")
        if reread := self.passes > _MOST_PASSES:
            notes.append(
                f"The corpus was read {self.passes:.0f} times, so the model may have learned it by heart. "
                "A shorter run may do better on other text."
            )
        old, new = (measures.eval or measures.corpus for measures in (before, after))
        if (loss := new.bits_per_byte / old.bits_per_byte - 1) > 0:
            remedies = [] if reread else ["train for longer" if self.steps else "train it (--minutes 10)"]
            remedies += ["add fewer tokens", "use a larger corpus"]
            if not self.trained_body:
                remedies.append("train the whole model on a GPU (--train-body)")
            notes.append(
                f"The model got worse at this language: it needs {loss:.1%} more bits per byte. "
                f"What would help: {', '.join(remedies[:-1])}, or {remedies[-1]}."
            )
        if (loss := after.english.bits_per_byte / before.english.bits_per_byte - 1) > _ENGLISH_TOLERANCE:
            remedy = "leave out --train-body" if self.trained_body else "take English text out of the corpus"
            notes.append(
                f"The model got worse at English: it needs {loss:.1%} more bits per byte. "
                f"What would help: {remedy}, or name English text with --keep."
            )
        if (
            before.copying
            and after.copying
            and (ratio := after.copying / before.copying) > _COPYING_TOLERANCE
        ):
            notes.append(
                f"The model got worse at copying: a line that it has just read costs {ratio:.1f} times the "
                "bits. It may misspell names from its prompt. What would help: train for longer, or add "
                "fewer tokens."
            )
        if lost := sum(
            old.stopped > new.stopped for old, new in zip(before.answers, after.answers, strict=False)
        ):
            notes.append(f"The model no longer stops in time in {lost} of {len(after.answers)} replies.")
        return notes

    def __str__(self) -> str:
        layers = "learned in full" if self.trained_body else "are as they were"
        lines = [
            f"Added {self.new_tokens:,} tokens, from id {self.first_new_id:,}. Trained for "
            f"{self.training_seconds / 60:.1f} minutes: {self.steps:,} steps, {self.tokens_seen:,} tokens. "
            f"The layers {'learned by LoRA' if self.adapted_body else layers}.",
            "",
            f"{'':<28}{'before':>10}{'after':>10}{'change':>10}",
        ]
        before, after = _figures(self.before), _figures(self.after)
        for name, (old, digits) in before.items():
            if old and (new := after[name][0]) is not None:
                lines.append(f"{name:<28}{old:>10.{digits}f}{new:>10.{digits}f}{new / old - 1:>+10.1%}")
        if not self.after.eval:
            lines += ["", _OWN_KIND]
        for answers in zip(self.before.answers, self.after.answers, strict=False):
            lines += ["", answers[0].question]
            for label, answer in zip(("before", "after"), answers, strict=True):
                lines.append(f"  {label:<8}{answer.text!r}{'' if answer.stopped else ' (did not stop)'}")
        return "\n".join([*lines, "", *self.notes]).rstrip()


def _figures(measures: Measures) -> dict[str, tuple[float | None, int]]:
    return {
        "Tokens per byte": (measures.corpus.tokens_per_byte, 3),
        "Bits per byte": (measures.corpus.bits_per_byte, 3),
        "Your text: tokens per byte": (measures.eval.tokens_per_byte if measures.eval else None, 3),
        "Your text: bits per byte": (measures.eval.bits_per_byte if measures.eval else None, 3),
        "Copying, bits per byte": (measures.copying, 3),
        "English tokens per byte": (measures.english.tokens_per_byte, 3),
        "English bits per byte": (measures.english.bits_per_byte, 3),
        "Generated bytes per second": (measures.generated_bytes_per_second, 1),
        "Parameters, in millions": (measures.parameters / 1e6, 1),
    }
