"""The recipe's stages.

1. The new input rows learn to give the hidden states that their old pieces gave.
2. The head is calibrated.
3. The head, the input rows and the body learn from the language model's loss, while the states still match.
4. The head is fitted once more, to the body as it ended.

A head that stays tied skips the first stage and the last, as its rows are the input rows.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import torch
from torch.nn import functional
from transformers import PreTrainedModel

from hf_ext.embedding.extended import ExtendedEmbedding
from hf_ext.refit.recipe import constants, lora, matching
from hf_ext.refit.recipe.head import Head
from hf_ext.refit.recipe.head_fit import fit_head
from hf_ext.refit.recipe.optimizer import decay
from hf_ext.refit.recipe.replay import Replay
from hf_ext.refit.recipe.windows import Windows
from hf_ext.refit.train.body import block_states, final_states, output_head, recorded_blocks
from hf_ext.refit.train.checkpoints import Tensors, fill, load_moments, moments
from hf_ext.refit.train.device import quickest_precision
from hf_ext.refit.train.loop import Learner
from hf_ext.refit.train.original import Original


class CausalLearner(Learner):
    """It lives inside `train_new_rows`, and inside `lora`, which gives the `factors`."""

    def __init__(
        self,
        model: PreTrainedModel,
        table: ExtendedEmbedding,
        factors: Mapping[str, torch.Tensor],
        pieces: matching.Pieces,
        windows: Windows,
        replay: Replay,
    ) -> None:
        self.model, self.table, self.pieces, self.windows, self.replay = model, table, pieces, windows, replay
        self.precision = quickest_precision(model, replay.windows[-1:])
        self.head = Head(
            model, pieces, windows.stream, replay, tied=output_head(model).new_rows is table.new_rows
        )
        with self.precision():
            described = () if self.head.tied else matching.states_after(model, pieces, windows.start)
        self.inputs = matching.input_optimizer(table, pieces, *described)
        self.calibrated_on: torch.Tensor | None = None
        # A head that practises copying new tokens alone learns to put one in place of a similar old one.
        new, old = self.head.ids[self.head.new], windows.stream[windows.stream < table.first_new_id]
        rivals, uses = old.unique(return_counts=True)
        self.practised = torch.cat([new, new, rivals[uses.argsort(stable=True)[-len(new) :]]])
        named = model.named_parameters()
        self.body = dict(factors) or {
            name: value for name, value in named if value.requires_grad and not name.endswith(".new_rows")
        }
        self.original, group = Original(self.body.values()), [{"params": [*self.body.values()]}]
        self.body_optimizer = (
            torch.optim.Muon(group, constants.LORA_RATE, weight_decay=0, adjust_lr_fn="match_rms_adamw")
            if factors
            else torch.optim.Adam(group, constants.BODY_RATE)
        )

    @property
    def tokens_seen(self) -> int:
        return self.windows.tokens_seen

    def step(self, progress: float) -> None:
        if self.calibrated_on is not None:
            self._learn_from_loss(
                decay((progress - constants.MATCHING_SHARE) / (1 - constants.MATCHING_SHARE))
            )
        elif progress < constants.MATCHING_SHARE and not self.head.tied:
            windows = self.windows.take(2 * self.batch_size, max(self.windows.length // 4, 1))
            wanted, rows, columns = self._old_states(windows, matching.EARLY_DEPTHS)
            with self.precision():
                states = block_states(self.model, windows, matching.EARLY_DEPTHS)
            functional.mse_loss(states[:, rows, columns], wanted).backward(inputs=[self.table.new_rows])
            self.inputs.step(decay(progress / constants.MATCHING_SHARE))
        else:
            self.settle()

    @torch.no_grad()
    def settle(self, states: torch.Tensor | None = None) -> None:
        """Calibrate the head, once, on the states that the input rows now give."""
        if self.calibrated_on is not None:
            return
        if not self.head.tied:
            matching.add_first_pieces(self.table, self.pieces)
        if states is None:
            windows = self.windows.take(-(-constants.SAMPLE_TOKENS // self.windows.length))[:, :-1]
            states = torch.cat([self._read(part) for part in windows.split(self.batch_size)]).flatten(0, 1)
        self.head.calibrate(states)
        self.calibrated_on = states
        self.inputs.forget()  # the next loss is on another scale
        self._tie()
        for value in self.body.values():
            value.requires_grad_()

    def finish(self) -> Iterator[float]:
        self.settle()
        if not self.head.tied:
            yield from fit_head(
                self.head, self.windows, self.replay.windows, self.practised, self._read, self.batch_size
            )

    def state(self) -> Tensors:
        state = self._learned() | moments(self.body_optimizer, self.body)
        return state | {f"unread.{length}": starts for length, starts in self.windows.unread.items()}

    def restore(self, state: Tensors) -> None:
        if any(name.startswith(lora.PREFIX) for name in state) and not state.keys() & self.body.keys():
            raise ValueError(
                "the unfinished run was training the model's layers; resume it without --freeze-body"
            )
        fill(self._learned(), state)
        if "output_rows" in state:
            self.settle(state.get("calibrated_on"))
            fill(self._learned(), state)
        load_moments(self.body_optimizer, self.body, state)
        self.windows.tokens_seen = int(state["tokens_seen"])
        self.windows.unread = {
            int(name[7:]): starts for name, starts in state.items() if name.startswith("unread.")
        }

    def drop_gradients(self) -> None:
        for value in (self.table.new_rows, self.head.rows, *self.body.values()):
            value.grad = None

    def _learned(self) -> Tensors:
        learned = self.inputs.tensors("input_rows") | self.body
        if self.calibrated_on is not None:
            learned |= self.head.optimizer.tensors("output_rows")
            learned |= {"guide": self.head.calibrated, "calibrated_on": self.calibrated_on}
        return learned

    def _learn_from_loss(self, scale: float) -> None:
        head, windows, few = self.head, self.windows.take(self.batch_size), max(self.batch_size // 4, 1)
        wanted, rows, columns = self._old_states(windows[:, :-1], matching.DEPTHS)
        with recorded_blocks(self.model, matching.DEPTHS) as found:
            states = self._read(windows[:, :-1])
        mismatch = functional.mse_loss(torch.stack(found)[:, rows, columns], wanted).to(head.device)
        loss = head.loss(states[:, 1:], windows[:, 2:]) + head.replay_loss(2 * constants.WINDOW)
        (loss + constants.MATCHING_WEIGHT * mismatch).backward()
        if head.optimizer.steps % 2:
            lists, mask = self.windows.lists(self.practised, few)
            (
                2 * constants.COPY_WEIGHT * head.loss(self._read(lists[:, :-1])[mask], lists[:, 1:][mask])
            ).backward()
        elif self.body:
            drift = self.replay.drift(few, self._read, head.new_logits)
            (constants.DRIFT_WEIGHT * drift).backward(inputs=[*self.body.values()])
        self.body_optimizer.param_groups[0]["lr"] = self.body_optimizer.defaults["lr"] * scale
        self.body_optimizer.step()
        if head.tied:  # with tied weights, the input embedding's gradient is added to the head's
            assert head.rows.grad is not None and self.table.new_rows.grad is not None
            head.rows.grad[head.new] += self.table.new_rows.grad[: len(self.pieces)]
        else:
            self.inputs.step(scale)
        head.optimizer.step(scale)
        self.drop_gradients()
        self._tie()

    @torch.no_grad()
    def _tie(self) -> None:
        if self.head.tied:
            self.table.new_rows[: len(self.pieces)] = self.head.rows[self.head.new]

    def _old_states(self, windows: torch.Tensor, depths: list[float]) -> tuple[torch.Tensor, ...]:
        with self.original.in_place(), self.precision():
            return matching.old_states(self.model, windows, self.pieces, self.table.first_new_id, depths)

    def _read(self, ids: torch.Tensor) -> torch.Tensor:
        with self.precision():
            return final_states(self.model, ids)
