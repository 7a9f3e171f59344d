"""Shards as a torch dataset of windows of one length."""

import operator
import os
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from hf_ext.engine.engine import IGNORED_LABEL
from hf_ext.shards.packing import NeedsCollator
from hf_ext.shards.reading import Shards


class ShardDataset(Dataset[dict[str, Any]]):
    """`Trainer(model, args, train_dataset=ShardDataset("shards", length=1024))`.

    Item k has the k-th `length` ids of the corpus as "input_ids", and as "labels", which the model shifts.
    Of a chat, only the replies have labels. Ids after the last whole window are left out.

    With `separate_documents`, "position_ids" start again at each document, so that no token attends to an
    earlier document or is predicted from one. Only a `PackingCollator` makes batches of such windows.
    """

    def __init__(
        self, folder: str | os.PathLike[str], length: int, *, separate_documents: bool = False
    ) -> None:
        if isinstance(length, bool) or not hasattr(length, "__index__"):
            raise TypeError(f"length must be a whole number, not {length!r}")
        if length < 1:
            raise ValueError(f"length must be at least 1, not {length}")
        self.length, self.separate_documents = operator.index(length), separate_documents
        self._shards = Shards(folder)
        if not len(self):
            raise ValueError(
                f"{folder}: its {self._shards.tokens:,} tokens do not fill one window of {length:,}"
            )

    def __len__(self) -> int:
        return self._shards.tokens // self.length

    def __getitem__(self, index: int) -> dict[str, Any]:
        index = operator.index(index)
        if not -len(self) <= index < len(self):
            raise IndexError(f"there is no window {index}; the shards hold {len(self)}")
        ids, starts, learned = self._shards.read(index % len(self) * self.length, self.length)
        item = {"input_ids": ids}
        if self.separate_documents:
            places = np.arange(self.length, dtype=np.int64)
            item["position_ids"] = places - np.maximum.accumulate(places * starts)
            learned = learned & (item["position_ids"] > 0)
        item["labels"] = np.where(learned, ids, IGNORED_LABEL)
        window: dict[str, Any] = {name: torch.from_numpy(values) for name, values in item.items()}
        return window | {"attention_mask": NeedsCollator()} if self.separate_documents else window
