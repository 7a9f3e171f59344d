"""Teaches a new token to leave the model in the hidden state that its old pieces left it in."""

from itertools import chain, groupby

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedModel

from hf_ext.embedding.extended import ExtendedEmbedding
from hf_ext.refit.recipe import constants
from hf_ext.refit.recipe.optimizer import SharedRows, token_features
from hf_ext.refit.train.body import block_states, context_length

DEPTHS = [step / constants.DEPTHS for step in range(1, constants.DEPTHS + 1)]
EARLY_DEPTHS = DEPTHS[: len(DEPTHS) // 2]
Pieces = list[list[int]]  # the old ids that spell each new token


def input_optimizer(table: ExtendedEmbedding, pieces: Pieces, *described: Tensor) -> SharedRows:
    """For the new input rows. A token's features are its pieces' rows, and how else it is `described`."""
    weight, unit = table.weight.data, table.weight.data[: table.first_new_id].std().item()
    parts = [weight[[ids[at % len(ids)] for ids in pieces]] for at in (0, -2, -1)]
    means = torch.stack([weight[ids].float().mean(0) for ids in pieces])
    rates = constants.INPUT_RATE * unit, constants.INPUT_SHARED_RATE * unit
    return SharedRows(table.new_rows, token_features([means, *parts, *described]), *rates)


@torch.no_grad()
def states_after(model: PreTrainedModel, pieces: Pieces, start: int) -> Tensor:
    """For each early depth, the state after each token's pieces, where the model has put them together."""
    texts = [[start, *ids[1 - context_length(model) :]] for ids in pieces]
    order = sorted(range(len(texts)), key=lambda token: len(texts[token]))
    states = [
        block_states(model, batch, EARLY_DEPTHS[:-1])[:, :, -1].cpu().clone()
        for length, same in groupby((texts[token] for token in order), key=len)
        for batch in torch.tensor(list(same)).split(constants.SAMPLE_TOKENS // length + 1)
    ]
    return torch.cat(states, dim=1)[:, torch.tensor(order).argsort()]


def add_first_pieces(table: ExtendedEmbedding, pieces: Pieces) -> None:
    """A row that only gives the state after its last piece makes the model copy that piece alone."""
    rows, weight = table.new_rows.data[: len(pieces)], table.weight.data
    moved = rows - torch.stack([weight[ids].float().mean(0) for ids in pieces])
    firsts = (firsts := weight[[ids[0] for ids in pieces]].float()) - firsts.mean(0)
    rows += firsts * (constants.FIRST_PIECE * moved.norm() / firsts.norm().clamp(min=1e-12))


def old_states(model: PreTrainedModel, windows: Tensor, pieces: Pieces, depths: list[float]) -> list[Tensor]:
    """Reads the windows in old tokens. Gives the state after each token, and that token's row and column."""
    first = model.get_input_embeddings().first_new_id
    spelled = [[[id_] if id_ < first else pieces[id_ - first] for id_ in row] for row in windows.tolist()]
    longest = min(constants.MATCHED_PIECES, context_length(model))
    old = pad_sequence([torch.tensor([*chain(*row)][:longest]) for row in spelled], batch_first=True)
    ends = torch.tensor([[len(ids) for ids in row] for row in spelled]).cumsum(1) - 1
    rows, columns = (ends < old.shape[1]).nonzero().T
    return [block_states(model, old, depths)[:, rows, ends[rows, columns]], rows, columns]
