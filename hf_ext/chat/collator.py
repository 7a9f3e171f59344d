"""Batches of chats for `Trainer`: padded ids, and labels on just the replies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from hf_ext.chat.messages.data import parsed, without_nulls
from hf_ext.engine.engine import IGNORED_LABEL, Engine

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class ChatCollator:
    """`Trainer(model, args, data_collator=ChatCollator(tokenizer), train_dataset=chats)`.

    An example is a list of messages, or a row with "messages" and perhaps "tools", "documents" and
    "chat_template_kwargs". Labels come from the assistant mask, so the stop token is learned even where
    it is also the pad token. A chat over `max_length` loses its oldest turns.
    """

    tokenizer: Any
    max_length: int | None = None
    pad_to_multiple_of: int | None = None
    sanitize_control_tokens: bool = True

    def __post_init__(self) -> None:
        if not isinstance(getattr(self.tokenizer, "_engine", None), Engine):
            raise TypeError(f"expected a tokenizer from hf_ext.load, got {type(self.tokenizer).__name__}")

    def __call__(self, examples: Sequence[Any]) -> dict[str, "torch.Tensor"]:
        import torch

        rows = []
        for example in examples:
            try:
                rows.append(self._encode(example))
            except (TypeError, ValueError) as error:
                raise type(error)(f"chat {len(rows)} of the batch: {error}") from None
        width = max((len(ids) for ids, _ in rows), default=0)
        width += -width % (self.pad_to_multiple_of or 1)
        # Padding is neither attended to nor learned, so any id serves where there is no pad token.
        input_ids = np.full((len(rows), width), self.tokenizer.pad_token_id or 0, np.int64)
        attention_mask, labels = np.zeros_like(input_ids), np.full_like(input_ids, IGNORED_LABEL)
        for row, (ids, mask) in enumerate(rows):
            input_ids[row, : len(ids)], attention_mask[row, : len(ids)] = ids, 1
            labels[row, : len(ids)] = np.where(mask, ids, IGNORED_LABEL)
        columns = {"input_ids": input_ids, "attention_mask": attention_mask, "labels": labels}
        return {name: torch.from_numpy(values) for name, values in columns.items()}

    def _encode(self, example: Any) -> tuple[list[int], list[int]]:
        row = example if isinstance(example, Mapping) else {"messages": example}
        if "messages" not in row:
            raise ValueError('it has no "messages"; with Trainer, set remove_unused_columns=False')
        encoded = self.tokenizer.apply_chat_template(
            parsed(row["messages"], "messages"),
            tools=row.get("tools"),
            documents=row.get("documents"),
            sanitize_control_tokens=self.sanitize_control_tokens,
            return_assistant_tokens_mask=True,
            truncation="turns",
            max_length=self.max_length,
            **without_nulls(parsed(row.get("chat_template_kwargs"), "chat_template_kwargs") or {}),
        )
        if not any(encoded["assistant_masks"]):
            raise ValueError("it has no assistant reply to learn from")
        return encoded["input_ids"], encoded["assistant_masks"]
