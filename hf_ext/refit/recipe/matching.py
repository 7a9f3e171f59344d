"""Teaches the new input rows to leave the model in the state that their old pieces left it in."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import chain, groupby

import torch
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedModel

from hf_ext.embedding.extended import ExtendedEmbedding
from hf_ext.refit.recipe.lora import switched_off
from hf_ext.refit.recipe.optimizer import SharedRows, standardized, token_features
from hf_ext.refit.recipe.windows import spell
from hf_ext.refit.train.body import block_states, context_length, final_states, recorded_blocks

# Depths are shares of the model's blocks. Stopping half way learns nearly as much a token, at half the cost.
_EARLY_DEPTHS = (1 / 6, 1 / 3, 1 / 2)
_LATE_DEPTHS = (1 / 3, 1 / 2, 2 / 3, 5 / 6, 0.97)
_MATCHED_PIECES = 192  # of a window, so that a step takes as long in every language
_DESCRIBED_DEPTHS = (0.1, 0.2, 1 / 3)
_DESCRIBED_PIECES = 16
_FEATURES = 512
_FIRST_PIECE = 0.35  # as a share of how far the rows have moved
# Step sizes, in units of the old rows' root mean square.
_OWN_RATE = 0.02
_SHARED_RATE = 2.3
_LATE_OWN_RATE = 0.045
_LATE_SHARED_RATE = 1.2


class InputRows:
    """The new rows of the input table, and their optimizer."""

    def __init__(
        self, model: PreTrainedModel, table: ExtendedEmbedding, pieces: Sequence[Sequence[int]], start: int
    ) -> None:
        self.model, self.rows, self.first_new_id, self.pieces = (
            model,
            table.new_rows,
            table.first_new_id,
            pieces,
        )
        weight = table.weight.detach()
        self.means = torch.stack([weight[list(ids)].float().mean(0) for ids in pieces])
        parts = [self.means]
        parts += [weight[[ids[index % len(ids)] for ids in pieces]].float() for index in (0, -2, -1)]
        self.firsts = parts[1]
        parts += self._read(start).unbind()
        features = token_features([standardized(part.cpu()) for part in parts], _FEATURES)
        self.unit = weight[: self.first_new_id].std().item()
        self.optimizer = SharedRows(self.rows, features, _OWN_RATE * self.unit, _SHARED_RATE * self.unit)

    @torch.no_grad()
    def recall_first_pieces(self) -> torch.Tensor:
        """Add each token's first piece to its row, and return what the rows had learned until then.

        A row that stands in for the state after its last piece makes the model copy that piece alone.
        """
        rows = self.rows[: len(self.means)]
        learned, firsts = rows - self.means, self.firsts - self.firsts.mean(0)
        rows += firsts * (_FIRST_PIECE * learned.norm() / firsts.norm().clamp(min=1e-12))
        return learned

    def switch_to_loss(self) -> None:
        """Start the optimizer afresh: the language model's loss is noisier, and on another scale."""
        rates = _LATE_OWN_RATE * self.unit, _LATE_SHARED_RATE * self.unit
        self.optimizer = SharedRows(self.rows, self.optimizer.features, *rates)

    def mismatch(self, windows: torch.Tensor) -> torch.Tensor:
        """How far the early states after each token lie from those after the same text in old tokens."""
        return self._distance(block_states(self.model, windows, _EARLY_DEPTHS), windows, _EARLY_DEPTHS)

    def states_and_mismatch(
        self, windows: torch.Tensor, factors: Collection[torch.Tensor]
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The final states, and the mismatch down to the last blocks, with the original: `factors` off."""
        with recorded_blocks(self.model, _LATE_DEPTHS) as found:
            states = final_states(self.model, windows)
        with switched_off(factors):
            return states, self._distance(torch.stack(found), windows, _LATE_DEPTHS)

    def _distance(self, states: torch.Tensor, windows: torch.Tensor, depths: Sequence[float]) -> torch.Tensor:
        spelled = [spell(window, self.pieces, self.first_new_id) for window in windows.tolist()]
        old = pad_sequence([torch.tensor([*chain(*window)]) for window in spelled], batch_first=True)
        old = old[:, : min(_MATCHED_PIECES, context_length(self.model))]
        ends = torch.tensor([[len(ids) for ids in window] for window in spelled]).cumsum(1) - 1
        rows, columns = (ends < old.shape[1]).nonzero().T
        with torch.no_grad():
            wanted = block_states(self.model, old, depths)[:, rows, ends[rows, columns]]
        return functional.mse_loss(states[:, rows, columns], wanted)

    @torch.no_grad()
    def _read(self, start: int) -> torch.Tensor:
        """The early states after each token's pieces, where the model has already put them together."""
        texts = [[start, *ids[-_DESCRIBED_PIECES:]] for ids in self.pieces]
        order = sorted(range(len(texts)), key=lambda token: len(texts[token]))
        states = [
            block_states(self.model, batch, _DESCRIBED_DEPTHS)[:, :, -1].cpu().clone()
            for length, same in groupby((texts[token] for token in order), key=len)
            for batch in torch.tensor(list(same)).split(1024 // length)
        ]
        return torch.cat(states, dim=1)[:, torch.tensor(order).argsort()]
