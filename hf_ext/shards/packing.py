"""Batches of packed windows in which no document attends to another."""

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import torch

_COLUMNS = ("input_ids", "position_ids", "labels")


class NeedsCollator(Sequence[int]):
    """A packed window's attention mask. Any other collator fails on it, where it would join the documents."""

    def _refuse(self, *_: Any) -> NoReturn:
        raise ValueError(
            "windows with separate_documents=True need hf_ext.PackingCollator(model): pass it to Trainer as "
            "data_collator, or to a DataLoader as collate_fn"
        )

    __len__ = __getitem__ = _refuse


class PackingCollator:
    """`Trainer(model, args, train_dataset=windows, data_collator=PackingCollator(model))`.

    transformers keeps documents apart by their positions, but only in a call with no attention mask and no
    cache, and not in every model. So this tries the model once, on its device, and refuses one that leaks.
    """

    def __init__(self, model: Any) -> None:
        if not isinstance(model, torch.nn.Module):
            raise TypeError(f"PackingCollator takes the model, got {type(model).__name__}")
        # Flash attention reads positions only in a batch of one row.
        for self._as_one_row in (False, True):
            if not self._leaks(model):
                return
        raise ValueError(
            f"{type(model).__name__} lets a packed document see the ones before it, whatever their "
            "positions; train it with separate_documents=False"
        )

    def __call__(self, windows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        if any("position_ids" not in window for window in windows):
            raise ValueError(
                "PackingCollator takes the windows of ShardDataset(..., separate_documents=True)"
            )
        batch = {name: torch.stack([window[name] for window in windows]) for name in _COLUMNS}
        if self._as_one_row:
            batch = {name: rows.view(1, -1) for name, rows in batch.items()}
        return batch | {"use_cache": False}

    def _leaks(self, model: Any) -> bool:
        """Whether the last document's logits have a gradient for an earlier token. It is exactly 0 if not."""
        table, vectors = model.get_input_embeddings(), []

        def watch(module: Any, inputs: Any, output: torch.Tensor) -> torch.Tensor:
            vectors.append(output.detach().requires_grad_())
            return vectors[-1].clone()

        device = table.weight.device if table.weight.device.type != "meta" else "cpu"
        ids = torch.arange(3, 11, device=device) % table.num_embeddings
        window = {"input_ids": ids, "position_ids": torch.arange(8, device=device) % 4, "labels": ids}
        batch = self([window, window])
        del batch["labels"]
        modes = {module: module.training for module in model.modules()}
        try:
            with table.register_forward_hook(watch), torch.enable_grad():
                logits = model.eval()(**batch).logits
                (gradient,) = torch.autograd.grad(logits[-1, -4:].float().square().sum(), vectors[0])
        except (TypeError, ValueError, RuntimeError) as error:
            raise ValueError(
                f"{type(model).__name__} fails on packed documents ({error}); put it on its device first, or "
                "train it with separate_documents=False"
            ) from error
        finally:
            for module, training in modes.items():
                module.training = training
        return bool(gradient.flatten(0, 1)[:-4].any())
