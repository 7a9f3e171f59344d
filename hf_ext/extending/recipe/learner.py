"""The recipe: what a training step does at each point of the run.

1. The input rows learn to stand in for their old pieces.
2. The head's rows are calibrated.
3. The head and the input rows (and the body, if asked) learn from the language model's loss.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from accelerate import Accelerator
from torch.nn import functional
from transformers import PreTrainedModel

from hf_ext.embedding.extended import ExtendedEmbedding
from hf_ext.extending.body import capping, context_length, final_states, output_head, sample
from hf_ext.extending.device import quick_body
from hf_ext.extending.recipe.input_rows import InputRows
from hf_ext.extending.recipe.output_rows import OutputRows

# Where the first stage ends, as a share of the run.
_INPUT_END = 0.25
_SHORT_WINDOW, _LONG_WINDOW = 32, 128
_CALIBRATION_TOKENS = 4096
_OLD_WINDOWS, _OLD_WINDOW = 64, 64
_BODY_RATE = 5e-5


class Learner:
    """Everything that learns in a run. It lives inside `train_new_rows`."""

    def __init__(
        self,
        model: PreTrainedModel,
        table: ExtendedEmbedding,
        pieces: Sequence[Sequence[int]],
        stream: torch.Tensor,
        start: int,
        batch_size: int,
        accelerator: Accelerator,
    ) -> None:
        self.model, self.stream, self.start = model, stream, start
        self.batch_size, self.accelerator = batch_size, accelerator
        self.tokens_seen = 0
        self.calibrated = False
        self._unread: dict[int, torch.Tensor] = {}

        # The model's own writing stands for its old language, whichever that is.
        prompts = torch.full((_OLD_WINDOWS, 1), start)
        old_ids, self.old_states, _ = sample(model, prompts, _OLD_WINDOW, table.first_new_id)
        self.old_windows = torch.cat([prompts, old_ids[:, :-1]], dim=1)

        self.inputs = InputRows(model, table, pieces, start)
        head = output_head(model)
        self.outputs = OutputRows(
            head, pieces, table.first_new_id, stream, self.old_states.flatten(0, 1), capping(model)
        )
        self.body = {
            name: value
            for name, value in model.named_parameters()
            if value.requires_grad and not name.endswith(".new_rows")
        }
        self.body_optimizer = torch.optim.Adam(self.body.values(), _BODY_RATE) if self.body else None

    def step(self, progress: float) -> None:
        """Take one step of the stage that `progress`, from 0 to 1, falls in."""
        if progress < _INPUT_END and not self.calibrated:
            windows = self._windows(self.batch_size * 3 // 2, _SHORT_WINDOW)
            with quick_body(self.model):
                mismatch = self.inputs.mismatch(windows)
            self.accelerator.backward(mismatch, inputs=[self.inputs.rows])
            self.inputs.optimizer.step(min(2 * (1 - progress / _INPUT_END), 1))
        elif not self.calibrated:
            self.calibrate()
        else:
            self._learn_from_loss(min(1.5 * (1 - progress) / (1 - _INPUT_END), 1))

    @torch.no_grad()
    def calibrate(self) -> None:
        """Start the head's rows, on the states that the input rows now give."""
        states: list[torch.Tensor] = []
        while sum(map(len, states)) < _CALIBRATION_TOKENS:
            windows = self._windows(2 * self.batch_size, _LONG_WINDOW)
            states.append(self._states(windows).flatten(0, 1))
        self.outputs.calibrate(torch.cat(states)[:_CALIBRATION_TOKENS])
        self.inputs.switch_to_loss()
        self.calibrated = True

    def state(self) -> dict[str, torch.Tensor]:
        """What `restore` needs. The optimizers' moments are left out, as a few steps bring them back."""
        state = {"tokens_seen": torch.tensor(self.tokens_seen), "input_rows": self.inputs.rows, **self.body}
        state |= {f"unread.{length}": starts for length, starts in self._unread.items()}
        if self.calibrated:
            state["output_rows"] = self.outputs.rows
        return {name: value.detach().contiguous() for name, value in state.items()}

    @torch.no_grad()
    def restore(self, state: dict[str, torch.Tensor]) -> None:
        """Go on from the `state` of a run on the same model and corpus."""
        for name, value in {"input_rows": self.inputs.rows, **self.body}.items():
            value.copy_(state[name])
        if "output_rows" in state:
            self.calibrate()
            self.outputs.rows.copy_(state["output_rows"])
        self.tokens_seen = int(state["tokens_seen"])
        self._unread = {int(name[7:]): value for name, value in state.items() if name.startswith("unread.")}

    def _learn_from_loss(self, scale: float) -> None:
        windows = self._windows(self.batch_size, _LONG_WINDOW)
        self.accelerator.backward(self.outputs.loss(self._states(windows), windows))
        if self.body_optimizer is not None:
            self.accelerator.backward(self._drift())
            torch.nn.utils.clip_grad_norm_(self.body.values(), 1.0)
            self.body_optimizer.param_groups[0]["lr"] = _BODY_RATE * scale
            self.body_optimizer.step()
            self.body_optimizer.zero_grad()
        self.inputs.optimizer.step(scale)
        self.outputs.optimizer.step(scale)

    def _states(self, windows: torch.Tensor) -> torch.Tensor:
        """The final states after all but the last token of each window."""
        with quick_body(self.model):
            return final_states(self.model, windows[:, :-1])

    def _drift(self) -> torch.Tensor:
        """How far the body has moved its predictions for the old language, as a KL divergence."""
        drawn = torch.randint(len(self.old_windows), (self.batch_size,))
        old_rows = self.outputs.head.weight.detach()[: self.inputs.first_new_id].float()
        now, before = (
            self.outputs.capped(states.flatten(0, 1).to(old_rows.device) @ old_rows.T).log_softmax(1)
            for states in (final_states(self.model, self.old_windows[drawn]), self.old_states[drawn])
        )
        return functional.kl_div(now, before, reduction="batchmean", log_target=True)

    def _windows(self, count: int, length: int) -> torch.Tensor:
        """Runs of the corpus after a start token. None comes twice until all have come."""
        length = min(length, len(self.stream), context_length(self.model) - 1)
        starts = self._unread.get(length, torch.empty(0, dtype=torch.long))
        while len(starts) < count:
            starts = torch.cat([starts, torch.randperm(len(self.stream) // length) * length])
        self._unread[length] = starts[count:]
        self.tokens_seen += count * length
        return functional.pad(
            self.stream[starts[:count, None] + torch.arange(length)], (1, 0), value=self.start
        )
