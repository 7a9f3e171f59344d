"""`OneHotEmbedding`: the table lookup, written as the matrix product that it stands for."""

from __future__ import annotations

import torch
from torch.nn import functional

from hf_ext.embedding.table import TokenEmbedding


class OneHotEmbedding(TokenEmbedding):
    """Multiplies one-hot rows by the table. Values and gradients equal those of the lookup.

    It also takes the rows themselves, as floats, so a gradient can reach a soft choice of tokens.

    >>> table = OneHotEmbedding(103, 8)
    >>> table(torch.tensor([[14, 13]])).shape
    torch.Size([1, 2, 8])
    """

    def one_hot(self, ids: torch.Tensor) -> torch.Tensor:
        """Turn `b x t` ids into `b x t x |V|` rows that hold a single 1."""
        return functional.one_hot(ids.long(), self.num_embeddings).to(self.weight.dtype)

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        choices = input if input.is_floating_point() else self.one_hot(input)
        # Looking up every row gives the table with padding_idx and max_norm applied, as nn.Embedding does.
        return choices @ super().forward(torch.arange(self.num_embeddings, device=input.device))
