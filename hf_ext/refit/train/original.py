"""The model as it was before training, which is the teacher whose hidden states are matched."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch


class Original:
    """Keeps a frozen copy of just the weights that `learn`: LoRA's factors, or the whole body, or none."""

    def __init__(self, learn: Iterable[torch.Tensor] = ()) -> None:
        self._frozen = {value: value.detach().clone() for value in learn}

    @contextmanager
    def in_place(self) -> Iterator[None]:
        """Inside the block, the model answers old ids as the original did, without gradients."""
        learned = [(value, value.data, value.requires_grad) for value in self._frozen]
        try:
            for value, frozen in self._frozen.items():
                value.requires_grad_(False).data = frozen
            with torch.no_grad():
                yield
        finally:
            for value, data, learns in learned:
                value.requires_grad_(learns).data = data
