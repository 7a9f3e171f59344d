"""The recipe: what a training step does at each point of the run.

1. The input rows learn to stand in for their old pieces.
2. The head's rows are calibrated.
3. The head and the input rows learn from the language model's loss.
4. The body learns with them.
5. The head's new rows are drilled in copying, and a text opens as it did before.

A tied head skips the first stage and the last, as its rows are the input rows.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import torch
from accelerate import Accelerator
from transformers import PreTrainedModel

from hf_ext.embedding.extended import ExtendedEmbedding
from hf_ext.extending.body import capping, final_states, output_head
from hf_ext.extending.device import quick_body, runs_on_cpu
from hf_ext.extending.recipe import low_rank
from hf_ext.extending.recipe.drill import drill
from hf_ext.extending.recipe.input_rows import InputRows
from hf_ext.extending.recipe.mentions import Mentions
from hf_ext.extending.recipe.opening import restore_opening
from hf_ext.extending.recipe.output_rows import OutputRows
from hf_ext.extending.recipe.rehearsal import Rehearsal
from hf_ext.extending.recipe.windows import Windows, with_repeats

# Where the first stage ends, as a share of the run.
_INPUT_END = 0.25
_SHORT_WINDOW, _LONG_WINDOW = 32, 128
_CALIBRATION_TOKENS = 4096
_CPU_BATCH, _LARGEST_BATCH = 4, 32
_BODY_RATE, _LOW_RANK_RATE = 5e-5, 5e-4
# Over these steps the targets' guesses fade. Only then does LoRA start: the guesses are made from the model's
# own states, so layers that learned from them would chase their own errors. A body in full starts at once.
_STEPS_BEFORE_LOW_RANK = 100
_DRIFT_EVERY, _DRIFT_WEIGHT = 2, 8.0
_MISMATCH_EVERY, _MISMATCH_WEIGHT = 4, 16.0
_MENTIONS_EVERY, _MENTIONS_WEIGHT = 2, 1.0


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

        head = output_head(model)
        tied = head.new_rows is table.new_rows
        self.inputs = None if tied else InputRows(model, table, pieces, windows.start)
        old_states = rehearsal.states.flatten(0, 1)
        self.outputs = OutputRows(
            head, pieces, table.first_new_id, windows.stream, old_states, capping(model), tied
        )
        self.mentions = Mentions(windows.stream, table.first_new_id, rehearsal.windows)
        self.factors = [*factors.values()]
        self.body = dict(factors) or {
            name: value
            for name, value in model.named_parameters()
            if value.requires_grad and not name.endswith(".new_rows")
        }
        self.body_rate, self.body_start = (
            (_LOW_RANK_RATE, _STEPS_BEFORE_LOW_RANK) if factors else (_BODY_RATE, 0)
        )
        self.body_optimizer = torch.optim.Adam([{"params": [*self.body.values()]}])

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
            self.accelerator.backward(self._mismatch(self.inputs), inputs=[self.rows])
            self.inputs.optimizer.step(min(2 * (1 - progress / _INPUT_END), 1))
        else:
            self.calibrate()

    @torch.no_grad()
    def calibrate(self, states: torch.Tensor | None = None) -> None:
        """Start the head's rows, on the states that the input rows now give."""
        learned = self.inputs.recall_first_pieces() if self.inputs else None
        self.calibrated_on = self._sampled_states() if states is None else states
        if self.inputs and learned is not None:
            self.outputs.choose_input_share(learned, self.calibrated_on)
            self.outputs.follow_inputs(learned)
            self.inputs.switch_to_loss()
        self.outputs.calibrate(self.calibrated_on)
        self._follow_head()

    def finish(self) -> None:
        """The last stage, after all steps."""
        if not self.inputs:
            return
        if not self.calibrated:
            self.calibrate()
        windows, foretold = self.mentions.all_of(self.outputs.ids[self.outputs.old_count :])
        with torch.no_grad():
            batches = zip(windows.split(self.batch_size), foretold.split(self.batch_size), strict=True)
            states = torch.cat([self._states(batch)[marks] for batch, marks in batches])
            usual = self._sampled_states()
        drill(self.outputs, states, windows[:, 1:][foretold], usual)
        self.windows.tokens_seen += len(states)
        # The rehearsal's last window opens with the start token, as each window of the corpus does.
        before = self.outputs.old_predictions(torch.tensor([-self.rehearsal.windows.shape[1]]))
        restore_opening(self.outputs, before[0], usual)

    def state(self) -> dict[str, torch.Tensor]:
        """All that `restore` needs for the run to go on as if it had never stopped."""
        state = dict(self._learned()) | {"random": torch.get_rng_state()}
        state["tokens_seen"] = torch.tensor(self.windows.tokens_seen)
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
        for name, value in self._learned():
            value.copy_(state.get(name, value))
        moments = {
            at: {part: state[f"adam.{name}.{part}"] for part in ("step", "exp_avg", "exp_avg_sq")}
            for at, name in enumerate(self.body)
            if f"adam.{name}.step" in state
        }
        self.body_optimizer.load_state_dict(self.body_optimizer.state_dict() | {"state": moments})
        if self.fits_batch:
            self.batch_size = min(self.batch_size, int(state.get("batch_size", self.batch_size)))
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
            yield from self.outputs.optimizer.moments("output_rows")

    def _learn_from_loss(self, scale: float) -> None:
        steps = int(self.outputs.optimizer.steps)
        body_learns = bool(self.body) and steps >= self.body_start
        for value in self.body.values():
            value.requires_grad_(body_learns)
        guessing = (
            0 if body_learns or steps >= _STEPS_BEFORE_LOW_RANK else 1 - (steps / _STEPS_BEFORE_LOW_RANK) ** 2
        )
        windows, copied = with_repeats(self.windows.take(self.batch_size, _LONG_WINDOW))
        self.accelerator.backward(self.outputs.loss(self._states(windows), windows, copied, guessing))
        if steps % _MENTIONS_EVERY == 0:
            self._practise_names()
        # The loss alone would let the rows lose what their pieces meant. A body in full leaves no teacher.
        if self.inputs and (self.factors or not self.body) and (steps + 1) % _MISMATCH_EVERY == 0:
            self.accelerator.backward(_MISMATCH_WEIGHT * self._mismatch(self.inputs))
        if body_learns:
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

    def _practise_names(self) -> None:
        windows, foretold = self.mentions.take(max(self.batch_size // 4, 1))
        if foretold.any():
            cost = self.outputs.cost(self._states(windows)[foretold], windows[:, 1:][foretold])
            self.accelerator.backward(_MENTIONS_WEIGHT * cost)
            self.windows.tokens_seen += int(foretold.sum())

    def _mismatch(self, inputs: InputRows) -> torch.Tensor:
        with quick_body(self.model):
            return inputs.mismatch(self.windows.take(self.batch_size * 3 // 2, _SHORT_WINDOW), self.factors)

    def _step_body(self, scale: float, rehearse: bool) -> None:
        if rehearse:
            drift = self.rehearsal.drift(max(self.batch_size // 4, 1))
            self.accelerator.backward(_DRIFT_WEIGHT * drift, inputs=[*self.body.values()])
        torch.nn.utils.clip_grad_norm_(self.body.values(), 1.0)
        self.body_optimizer.param_groups[0]["lr"] = self.body_rate * scale
        self.body_optimizer.step()
        self.body_optimizer.zero_grad()

    @torch.no_grad()
    def _follow_head(self) -> None:
        if not self.inputs:
            new = self.outputs.rows[self.outputs.old_count :]
            self.rows[: len(new)] = new

    def _sampled_states(self) -> torch.Tensor:
        states: list[torch.Tensor] = []
        count = 2 * min(self.batch_size, _CPU_BATCH)
        while sum(map(len, states)) < _CALIBRATION_TOKENS:
            states.append(self._states(self.windows.take(count, _LONG_WINDOW)).flatten(0, 1))
        return torch.cat(states)[:_CALIBRATION_TOKENS]

    def _states(self, windows: torch.Tensor) -> torch.Tensor:
        """The final states after all but the last token of each window."""
        with quick_body(self.model):
            return final_states(self.model, windows[:, :-1])
