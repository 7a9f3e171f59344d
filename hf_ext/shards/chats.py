"""How a chat becomes ids, with a mask of the assistant's replies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hf_ext.corpus.chats import RAW, Chat
from hf_ext.forks import lazy


@dataclass(frozen=True)
class EncodedChat:
    ids: list[int]
    mask: list[int]

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True)
class ChatEncoder:
    """Renders with the tokenizer's template. Nothing that a row holds becomes a control token."""

    load: Callable[[], Any]  # called at the first chat, as a tokenizer's class takes seconds to import
    append_eos: bool = False
    needs_reply: bool = True

    @lazy
    def _tokenizer(self) -> Any:
        return self.load()

    def __call__(self, chat: Chat) -> list[EncodedChat]:
        tokenizer = self._tokenizer
        if not (chat.get(RAW) or tokenizer.chat_template):
            # Not a ValueError, which would be the row's fault and could be skipped.
            raise FileNotFoundError(
                f"{tokenizer.name_or_path}: the corpus holds chats, and this tokenizer has no chat template; "
                "train it with --chat-template, or give it one with hf_ext.set_chat_template"
            )
        ids, mask = tokenizer._encode_example(chat)
        if self.needs_reply and not any(mask):
            raise ValueError("the chat has no assistant reply to learn from")
        if self.append_eos and ids[-1:] != [tokenizer.eos_token_id]:
            ids, mask = [*ids, tokenizer.eos_token_id], [*mask, 0]
        return [EncodedChat(ids, mask)]
