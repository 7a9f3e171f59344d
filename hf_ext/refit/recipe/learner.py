"""The recipe's stages. A head that stays tied skips the first and the last, as its rows are the input rows.

1. The new input rows learn to give the hidden states that their old pieces gave.
2. The head is calibrated.
3. The head, the input rows and the body learn from the language model's loss, while the states still match.
4. The head is fitted once more, to the body as it ended.
"""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import mse_loss
from torch.optim import Adam, Muon

from hf_ext.embedding.extended import ExtendedEmbedding
from hf_ext.refit.recipe import constants, lora, matching
from hf_ext.refit.recipe.head import Head
from hf_ext.refit.recipe.head_fit import fit_head
from hf_ext.refit.recipe.replay import Replay
from hf_ext.refit.recipe.windows import Windows
from hf_ext.refit.train.body import block_states, final_states, output_head, recorded_blocks
from hf_ext.refit.train.checkpoints import Tensors, fill, load_moments, moments
from hf_ext.refit.train.device import quickest_precision
from hf_ext.refit.train.loop import Learner, decay
from hf_ext.refit.train.original import Original


class CausalLearner(Learner):
    """It lives inside `train_new_rows`, and inside `lora`, which gives the `factors`."""

    def __init__(self, replay: Replay, windows: Windows, pieces: matching.Pieces, factors: Tensors) -> None:
        self.model, self.replay, self.windows, self.pieces = (model := replay.model), replay, windows, pieces
        self.table: ExtendedEmbedding = model.get_input_embeddings()
        self.precision = quickest_precision(model, replay.windows[-1:])
        self.head = Head(replay, pieces, windows.stream, output_head(model).new_rows is self.table.new_rows)
        with self.precision():
            described = () if self.head.tied else matching.states_after(model, pieces, windows.start)
        self.inputs = matching.input_optimizer(self.table, pieces, *described)
        self.calibrated_on: Tensor | None = None
        weights = (item for item in model.named_parameters() if not item[0].endswith(".new_rows"))
        self.body = factors or {name: value for name, value in weights if value.requires_grad}
        self.original, group = Original(self.body.values()), [{"params": [*self.body.values()]}]
        self.body_optimizer: Adam | Muon = Adam(group, constants.BODY_RATE)
        if factors:
            self.body_optimizer = Muon(group, constants.LORA_RATE, 0, adjust_lr_fn="match_rms_adamw")

    @property
    def tokens_seen(self) -> int:
        return self.windows.tokens_seen

    def step(self, progress: float) -> None:
        share = constants.MATCHING_SHARE
        if self.calibrated_on is not None:
            self._learn_from_loss(decay((progress - share) / (1 - share)))
        elif progress < share and not self.head.tied:
            windows = self.windows.take(2 * self.batch_size, max(self.windows.length // 4, 1))
            wanted, rows, columns = self._old_states(windows, matching.EARLY_DEPTHS)
            with self.precision():
                states = block_states(self.model, windows, matching.EARLY_DEPTHS)
            mse_loss(states[:, rows, columns], wanted).backward(inputs=[self.table.new_rows])
            self.inputs.step(decay(progress / share))
        else:
            self.settle()

    @torch.no_grad()
    def settle(self, states: Tensor | None = None) -> None:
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
            yield from fit_head(self.head, self.windows, self.replay.windows, self._read, self.batch_size)

    def state(self) -> Tensors:
        state = self._learned() | moments(self.body_optimizer, self.body)
        return state | {f"unread.{length}": starts for length, starts in self.windows.unread.items()}

    def restore(self, state: Tensors) -> None:
        if any(name.startswith(lora.PREFIX) for name in state) and not state.keys() & self.body.keys():
            raise ValueError("the unfinished run was training the layers; resume it without --freeze-body")
        if "output_rows" in state:
            fill(self._learned(), state)
            self.settle(state.get("calibrated_on"))
        fill(self._learned(), state)
        load_moments(self.body_optimizer, self.body, state)
        self.windows.tokens_seen = int(state["tokens_seen"])
        self.windows.unread = {int(name[7:]): state[name] for name in state if name.startswith("unread.")}

    def drop_gradients(self) -> None:
        for value in (self.table.new_rows, self.head.rows, *self.body.values()):
            value.grad = None

    def _learned(self) -> Tensors:
        learned = self.inputs.tensors("input_rows") | self.body
        if self.calibrated_on is not None:
            learned |= {"guide": self.head.calibrated, "calibrated_on": self.calibrated_on}
            learned |= self.head.optimizer.tensors("output_rows")
        return learned

    def _learn_from_loss(self, scale: float) -> None:
        head, windows, few = self.head, self.windows.take(self.batch_size), max(self.batch_size // 4, 1)
        wanted, rows, columns = self._old_states(windows[:, :-1], matching.DEPTHS)
        with recorded_blocks(self.model, matching.DEPTHS) as found:
            states = self._read(windows[:, :-1])
        mismatch = mse_loss(torch.stack(found)[:, rows, columns], wanted).to(head.device)
        loss = head.loss(states[:, 1:], windows[:, 2:]) + head.replay_loss(2 * constants.WINDOW)
        (loss + constants.MATCHING_WEIGHT * mismatch).backward()
        if head.optimizer.steps % 2:
            lists, mask = self.windows.lists(few)
            loss = head.loss(self._read(lists[:, :-1])[mask], lists[:, 1:][mask])
            (2 * constants.COPY_WEIGHT * loss).backward()
        elif self.body:
            loss = self.replay.drift(few, self._read, head.new_logits)
            (constants.DRIFT_WEIGHT * loss).backward(inputs=[*self.body.values()])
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

    def _tie(self) -> None:
        if self.head.tied:
            self.table.new_rows.data[: len(self.pieces)] = self.head.rows.data[self.head.new]

    def _old_states(self, windows: Tensor, depths: list[float]) -> list[Tensor]:
        with self.original.in_place(), self.precision():
            return matching.old_states(self.model, windows, self.pieces, depths)

    def _read(self, ids: Tensor) -> Tensor:
        with self.precision():
            return final_states(self.model, ids)
