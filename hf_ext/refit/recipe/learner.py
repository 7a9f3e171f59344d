"""The recipe: what a training step does at each point of the run.

1. The input rows learn to stand in for their old pieces.
2. The head's rows are calibrated.
3. The head, the input rows and the body learn from the language model's loss, with a teacher's targets,
   while the states are still drawn to those of the old pieces.
4. The head is fitted once more, to the body as it ended.

A tied head skips the first stage and the last, as its rows are the input rows.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence

import torch
from accelerate import Accelerator
from transformers import PreTrainedModel

from hf_ext.embedding.extended import ExtendedEmbedding
from hf_ext.refit.recipe import lora as low_rank
from hf_ext.refit.recipe.head_fit import Texts, fit_head, taught_tokens
from hf_ext.refit.recipe.matching import InputRows
from hf_ext.refit.recipe.low_rank_steps import LowRankSteps
from hf_ext.refit.recipe.mentions import Mentions, with_rivals
from hf_ext.refit.recipe.head import OutputRows
from hf_ext.refit.recipe.replay import Rehearsal
from hf_ext.refit.recipe.windows import Windows, with_repeats
from hf_ext.refit.train.body import capping, final_states, output_head
from hf_ext.refit.train.device import runs_on_cpu

# Where the first stage ends, as a share of the run.
_INPUT_END = 0.25
_SHORT_WINDOW, _LONG_WINDOW = 32, 128
_CALIBRATION_TOKENS = 4096
_CPU_BATCH, _LARGEST_BATCH = 4, 32
_BODY_RATE, _LOW_RANK_RATE = 5e-5, 4e-4
_WHITENED_WINDOWS = 16
# The teacher's share of a target. It then fades, as more of it fits only the corpus's own kind of text.
_SOFTNESS, _TAUGHT_STEPS, _FADING_STEPS = 0.8, 150, 50
_DRIFT_EVERY, _DRIFT_WEIGHT = 2, 16.0
_MISMATCH_WEIGHT = 5.0
_MENTIONS_EVERY = 2
_MOMENTS = "step", "exp_avg", "exp_avg_sq"


class Learner:
    """Everything that learns in a run. It lives inside `train_new_rows`, and inside `low_rank`."""

    def __init__(
        self,
        model: PreTrainedModel,
        table: ExtendedEmbedding,
        factors: Mapping[str, torch.Tensor],
        pieces: Sequence[Sequence[int]],
        windows: Windows,
        rehearsal: Rehearsal,
        batch_size: int | None,
        accelerator: Accelerator,
    ) -> None:
        self.model, self.rows, self.windows, self.rehearsal = model, table.new_rows, windows, rehearsal
        self.accelerator, self.fits_batch = accelerator, batch_size is None
        self.batch_size = batch_size or (_CPU_BATCH if runs_on_cpu(model) else _LARGEST_BATCH)
        self.calibrated_on: torch.Tensor | None = None
        self.unfinished = False  # whether steps were taken, and `finish` has yet to follow them
        self.pieces = pieces

        head = output_head(model)
        tied = head.new_rows is table.new_rows
        self.inputs = None if tied else InputRows(model, table, pieces, windows.start)
        old_states = rehearsal.states.flatten(0, 1)
        self.outputs = OutputRows(
            head, pieces, table.first_new_id, windows.stream, old_states, capping(model), tied
        )
        new_ids = self.outputs.ids[self.outputs.old_count :]
        self.mentions = Mentions(windows.stream, new_ids, rehearsal.windows)
        self.factors = dict(factors)
        self.body = self.factors or {
            name: value
            for name, value in model.named_parameters()
            if value.requires_grad and not name.endswith(".new_rows")
        }
        self.body_rate = _LOW_RANK_RATE if factors else _BODY_RATE
        self.body_optimizer = (
            LowRankSteps(factors) if factors else torch.optim.Adam([{"params": [*self.body.values()]}])
        )

    @property
    def calibrated(self) -> bool:
        return self.calibrated_on is not None

    @property
    def body_learned(self) -> bool:
        return any(self.body_optimizer.state.values())

    def step(self, progress: float) -> None:
        """Take one step of the stage that `progress`, from 0 to 1, falls in.

        Unless the caller chose the batch size, it is halved until the step fits the device's memory.
        """
        self.unfinished = True
        while True:
            try:
                return self._step(progress)
            except torch.OutOfMemoryError:
                if not self.fits_batch or self.batch_size == 1:
                    raise
            self.batch_size //= 2
            for value in (self.rows, self.outputs.rows, *self.body.values()):
                value.grad = None

    def _step(self, progress: float) -> None:
        if self.calibrated:
            self._learn_from_loss(min(1.5 * (1 - progress) / (1 - _INPUT_END), 1))
        elif progress < _INPUT_END and self.inputs:
            self._learn_inputs(self.inputs, min(2 * (1 - progress / _INPUT_END), 1))
        else:
            self.calibrate()

    @torch.no_grad()
    def calibrate(self, states: torch.Tensor | None = None) -> None:
        """Start the head's rows, on the states that the input rows now give."""
        learned = self.inputs.recall_first_pieces() if self.inputs else None
        self.calibrated_on = self._calibration_states() if states is None else states
        if self.inputs and learned is not None:
            self.outputs.start_following(learned, self.calibrated_on)
            self.inputs.switch_to_loss()
        self.outputs.calibrate(self.calibrated_on)
        self._follow_head()

    def finish(self) -> Iterator[float]:
        """The last stage. It yields the share that is done, and changes no weight until its end."""
        if self.inputs:
            if not self.calibrated:
                self.calibrate()
            tokens = max(taught_tokens(self.windows.tokens_seen, self.outputs), _CALIBRATION_TOKENS)
            corpus = self.windows.take(
                math.ceil(tokens / min(_LONG_WINDOW, self.windows.longest)), _LONG_WINDOW
            )
            practised = with_rivals(self.mentions.tokens, self.windows.stream)
            lists, foretold = Mentions(self.windows.stream, practised, self.rehearsal.windows).take_all()
            texts = Texts(corpus, lists, foretold, self.rehearsal.windows)
            yield from fit_head(self.outputs, texts, self._states, self.batch_size)
            self.windows.tokens_seen += int(foretold.sum())
        self.unfinished = False

    def state(self) -> dict[str, torch.Tensor]:
        """All that `restore` needs for the run to go on as if it had never stopped."""
        state = dict(self._learned()) | {"random": torch.get_rng_state()}
        state["tokens_seen"] = torch.tensor(self.windows.tokens_seen)
        state["unfinished"] = torch.tensor(self.unfinished)
        state["batch_size"] = torch.tensor(self.batch_size)
        state |= {f"unread.{length}": starts for length, starts in self.windows.unread.items()}
        if self.calibrated_on is not None:
            state["calibrated_on"] = self.calibrated_on
        for name, value in self.body.items():
            state |= {f"adam.{name}.{part}": kept for part, kept in self.body_optimizer.state[value].items()}
        return {name: value.detach().contiguous() for name, value in state.items()}

    @torch.no_grad()
    def restore(self, state: dict[str, torch.Tensor]) -> None:
        """Go on from the `state` of a run on the same model and corpus. 0.1.0 saved only the weights."""
        if any(name.startswith(low_rank.PREFIX) and name not in self.body for name in state):
            raise ValueError(
                "the unfinished run was training the model's layers; resume it without --freeze-body"
            )
        self.rows.copy_(state["input_rows"])
        if "output_rows" in state:
            self.calibrate(state.get("calibrated_on"))
        if "powers" in state:  # some saved states hold two more, of experts that the teacher does not ask
            state["powers"] = state["powers"][: len(self.outputs.teacher.powers)]
        for name, value in self._learned():
            value.copy_(state.get(name, value))
        moments = {
            at: {part: state[key] for part in _MOMENTS if (key := f"adam.{name}.{part}") in state}
            for at, name in enumerate(self.body)
            if f"adam.{name}.step" in state
        }
        self.body_optimizer.load_state_dict(self.body_optimizer.state_dict() | {"state": moments})
        if moments:
            self._start_low_rank()
        if self.fits_batch:
            self.batch_size = min(self.batch_size, int(state.get("batch_size", self.batch_size)))
        self.unfinished = bool(state.get("unfinished", False))
        self.windows.tokens_seen = int(state["tokens_seen"])
        self.windows.unread = {
            int(name[7:]): value for name, value in state.items() if name.startswith("unread.")
        }
        torch.set_rng_state(state.get("random", torch.get_rng_state()))

    def _learned(self) -> Iterator[tuple[str, torch.Tensor]]:
        """The tensors that a step changes in place."""
        yield "input_rows", self.rows
        yield from self.body.items()
        if self.inputs:
            yield from self.inputs.optimizer.moments("input_rows")
        if self.calibrated:
            yield "output_rows", self.outputs.rows
            yield "input_share", self.outputs.input_share
            yield "guide", self.outputs.guide
            yield "powers", self.outputs.teacher.powers
            yield from self.outputs.optimizer.moments("output_rows")

    def _learn_from_loss(self, scale: float) -> None:
        steps = int(self.outputs.optimizer.steps)
        self._start_low_rank()
        windows, copied = with_repeats(self.windows.take(self.batch_size, _LONG_WINDOW))
        softness = _SOFTNESS * min(max(1 - (steps - _TAUGHT_STEPS) / _FADING_STEPS, 0), 1)
        states, mismatch = self._states_and_mismatch(windows)
        loss = self.outputs.loss(states, windows, copied, softness)
        self.accelerator.backward(loss + _MISMATCH_WEIGHT * mismatch.to(loss.device))
        if steps % _MENTIONS_EVERY == 0:
            self._practise_names()
        if self.body:
            self._step_body(scale, rehearse=steps % _DRIFT_EVERY == 0)
        if self.inputs:
            before = self.rows.detach().clone()
            self.outputs.pass_gradient(self.rows)
            self.inputs.optimizer.step(scale)
            self.outputs.follow_inputs((self.rows.detach() - before)[: len(self.inputs.means)])
        else:
            self.outputs.take_gradient(self.rows)
        self.outputs.optimizer.step(scale)
        self._follow_head()

    def _start_low_rank(self) -> None:
        """Switch LoRA on. The original model gives the whitening, so a resumed run gets the same."""
        if not isinstance(self.body_optimizer, LowRankSteps) or self.body_optimizer.whitenings:
            return
        layers, old = low_rank.to_train(self.model, self.factors), self.rehearsal.windows
        new = self.windows.spelled(
            min(_WHITENED_WINDOWS, len(old)), old.shape[1], self.pieces, self.rehearsal.first_new_id
        )
        self.body_optimizer.whiten(layers, lambda: self._states(new), lambda: self._states(old[: len(new)]))
        for pair in layers.values():
            for factor in pair:
                factor.requires_grad_()

    def _practise_names(self) -> None:
        windows, foretold = self.mentions.take(max(self.batch_size // 4, 1))
        if foretold.any():
            cost = self.outputs.cost(self._states(windows)[foretold], windows[:, 1:][foretold])
            self.accelerator.backward(cost)
            self.windows.tokens_seen += int(foretold.sum())

    def _learn_inputs(self, inputs: InputRows, scale: float) -> None:
        with self.rehearsal.precision():
            mismatch = inputs.mismatch(self.windows.take(self.batch_size * 3 // 2, _SHORT_WINDOW))
        self.accelerator.backward(mismatch, inputs=[self.rows])
        inputs.optimizer.step(scale)

    def _states_and_mismatch(self, windows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """A body that trains in full cannot be switched back to the original, so has nothing to match."""
        if not self.inputs or (self.body and not self.factors):
            return self._states(windows), torch.zeros(())
        with self.rehearsal.precision():
            return self.inputs.states_and_mismatch(windows[:, :-1], self.factors.values())

    def _step_body(self, scale: float, rehearse: bool) -> None:
        if rehearse:
            drift = self.rehearsal.drift(max(self.batch_size // 4, 1), self.outputs.new_logits)
            learning = [value for value in self.body.values() if value.requires_grad]
            self.accelerator.backward(_DRIFT_WEIGHT * drift, inputs=learning)
        torch.nn.utils.clip_grad_norm_(self.body.values(), 1.0)
        self.body_optimizer.param_groups[0]["lr"] = self.body_rate * scale
        self.body_optimizer.step()
        self.body_optimizer.zero_grad()

    @torch.no_grad()
    def _follow_head(self) -> None:
        if not self.inputs:
            new = self.outputs.rows[self.outputs.old_count :]
            self.rows[: len(new)] = new

    def _calibration_states(self) -> torch.Tensor:
        states: list[torch.Tensor] = []
        count = 2 * min(self.batch_size, _CPU_BATCH)
        while sum(map(len, states)) < _CALIBRATION_TOKENS:
            states.append(self._states(self.windows.take(count, _LONG_WINDOW)).flatten(0, 1))
        return torch.cat(states)[:_CALIBRATION_TOKENS]

    def _states(self, windows: torch.Tensor) -> torch.Tensor:
        """The final states after all but the last token of each window."""
        with self.rehearsal.precision():
            return final_states(self.model, windows[:, :-1])
