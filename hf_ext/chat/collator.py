"""Batches of chats for `Trainer`: padded ids, and labels on just the replies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from hf_ext.chat.conversation import Conversation
from hf_ext.chat.examples import encode_example
from hf_ext.chat.messages.data import plain
from hf_ext.corpus.chats import MESSAGES, chat_column, chat_of
from hf_ext.engine.engine import IGNORED_LABEL, Engine

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class ChatCollator:
    """`Trainer(model, args, data_collator=ChatCollator(tokenizer), train_dataset=chats)`.

    An example is a list of messages, a `Conversation`, or a row with "messages", ShareGPT's
    "conversations", or "prompt" and "completion". A row may also have "tools", "documents" and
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
        if isinstance(example, Conversation):
            ids, mask = self._as_sampled(example)
        else:
            row = (
                example if isinstance(example, Mapping) else {MESSAGES: getattr(example, "messages", example)}
            )
            if not (name := chat_column(row)):
                raise ValueError(
                    'it has no "messages", "conversations", or "prompt" and "completion"; with Trainer, set '
                    "remove_unused_columns=False"
                )
            limit = self.tokenizer.model_max_length if self.max_length is None else self.max_length
            chat = chat_of(row, name, plain(row[name]), name)
            ids, mask = encode_example(self.tokenizer, chat, limit, self.sanitize_control_tokens)
        if not any(mask):
            raise ValueError("it has no assistant reply to learn from")
        return ids, mask

    def _as_sampled(self, talk: Conversation) -> tuple[list[int], list[int]]:
        if talk.tokenizer is not self.tokenizer and len(talk.tokenizer) != len(self.tokenizer):
            raise ValueError("the conversation was made with another tokenizer than the collator's")
        if self.max_length is not None and len(talk) > self.max_length:
            raise ValueError(
                f"the conversation has {len(talk):,} tokens, and max_length is {self.max_length:,}. Dropping "
                "turns would change what its replies were sampled from; give Conversation that max_length"
            )
        return talk.ids, talk.mask
