"""Text that stands for what the model could do, with the original's predictions for it.

That is the model's own writing, chats that it answered, and what the user asked to keep.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import cycle
from typing import Any

import torch
from torch.nn import functional
from transformers import PreTrainedModel

from hf_ext.corpus.rows import MESSAGES, Chat
from hf_ext.model.generate import generate
from hf_ext.refit import texts
from hf_ext.refit.train.body import capping, context_length, final_states, output_head, sample, start_id
from hf_ext.refit.train.device import quick_body
from hf_ext.tokenizer import Tokenizer

_WRITINGS, _WRITTEN_TOKENS = 64, 63
_ROUNDS_FOR_A_LONG_RUN = 4  # of writing; a long run would learn a single round by heart
_WINDOW = 128
_CHATS, _QUOTED_TOKENS, _REPLY_TOKENS = 16, 20, 48
_KEPT = 16
_HARMLESS_ROUNDING = 0.003  # nats a token; bfloat16 costs SmolLM2 a tenth of that, and Pythia ten times it
_REQUESTS = (
    'Repeat this exactly: "{}"',
    'What is this about? Be brief. "{}"',
    'Which names are in this text? "{}"',
    'Ask one question about this: "{}"',
)


class Rehearsal:
    """Made from the model and the tokenizer before either changes. `stream` is the corpus, in new ids."""

    @torch.no_grad()
    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: Tokenizer,
        first_new_id: int,
        stream: torch.Tensor,
        kept: Sequence[str | Chat],
        chats: bool,
        long_run: bool = False,
    ) -> None:
        self.model, self.first_new_id = model, first_new_id
        rounds = range(_ROUNDS_FOR_A_LONG_RUN if long_run else 1)
        writings = [row for _ in rounds for row in _writings(model, tokenizer, first_new_id, stream)]
        rows = _kept_rows(tokenizer, kept) + (_chat_rows(model, tokenizer, writings) if chats else [])
        length = min(_WINDOW, context_length(model))
        # A long row keeps its end, where a chat stops, and its first token, on which attention rests.
        rows = [row[:1] + row[1:][1 - length :] for row in rows] + writings[::2]
        fillers = cycle(writings[1::2])
        for row in rows:
            while len(row) < length:
                row += next(fillers)
        self.windows = torch.tensor([row[:length] for row in rows])
        self.states = torch.cat([final_states(model, part) for part in self.windows.split(8)])
        with quick_body(model):
            rounded = final_states(model, self.windows[-1:])
        rounding = _divergence(self._old_logits(rounded), self._old_logits(self.states[-1]))
        self.bears_rounding = bool(rounding < _HARMLESS_ROUNDING)

    def precision(self) -> AbstractContextManager[None]:
        """`quick_body`, unless its errors are so large that training would learn to offset them."""
        return quick_body(self.model) if self.bears_rounding else nullcontext()

    def drift(self, count: int, new_logits: Callable[[torch.Tensor], torch.Tensor]) -> torch.Tensor:
        """How far the body has moved the predictions for some of the windows, as a KL divergence.

        What the new tokens take counts too, or the body could move the old language towards them for free.
        """
        drawn = torch.randint(len(self.windows), (count,))
        with self.precision():
            states = final_states(self.model, self.windows[drawn]).flatten(0, 1)
        now = torch.cat([self._old_logits(states), new_logits(states)], 1)
        return _divergence(now, self._old_logits(self.states[drawn]))

    def _old_logits(self, states: torch.Tensor) -> torch.Tensor:
        head = output_head(self.model)
        logits = head(states.flatten(0, -2).to(head.weight.dtype))[:, : self.first_new_id]
        return capping(self.model)(logits).float()


def _divergence(now: torch.Tensor, before: torch.Tensor) -> torch.Tensor:
    """Of logits, where those of `now` may go on to more tokens."""
    now = now.log_softmax(1)[:, : before.shape[1]]
    return functional.kl_div(now, before.log_softmax(1), reduction="batchmean", log_target=True)


def _writings(
    model: PreTrainedModel, tokenizer: Tokenizer, first_new_id: int, stream: torch.Tensor
) -> list[list[int]]:
    """Each goes on from a token that the corpus does not use, which spreads them over other subjects."""
    uses = torch.bincount(stream, minlength=first_new_id)[:first_new_id]
    unused = (uses == uses.min()).nonzero()
    prompts = functional.pad(
        unused[torch.randint(len(unused), (_WRITINGS,))], (1, 0), value=start_id(tokenizer)
    )
    written = sample(model, prompts, _WRITTEN_TOKENS - 1, first_new_id).ids
    return torch.cat([prompts, written], dim=1).tolist()


def _chat_rows(model: PreTrainedModel, tokenizer: Tokenizer, writings: list[list[int]]) -> list[list[int]]:
    quotes = tokenizer.batch_decode(
        [row[-_QUOTED_TOKENS:] for row in writings[:_CHATS]], skip_special_tokens=True
    )
    chats = [
        [{"role": "user", "content": request.format(quote)}]
        for request, quote in zip(cycle(_REQUESTS), quotes)
    ]
    replies = generate(model, tokenizer, chats, max_new_tokens=_REPLY_TOKENS, do_sample=False)
    return [
        _rendered(tokenizer, chat, add_generation_prompt=True) + reply.ids
        for chat, reply in zip(chats, replies, strict=True)
    ]


def _kept_rows(tokenizer: Tokenizer, kept: Sequence[str | Chat]) -> list[list[int]]:
    """A few chats, and a few chunks of the rest. Without a template, a chat is what its messages say."""
    chats = [item for item in kept if not isinstance(item, str) and tokenizer.chat_template]
    prose = [item for item in kept if isinstance(item, str) or not tokenizer.chat_template]
    chunks = texts.chunked(text for item in prose for text in texts.said(item))
    rows = [[start_id(tokenizer), *ids] for ids in texts.encode(tokenizer, texts.spread(chunks, _KEPT))]
    return rows + [
        _rendered(tokenizer, chat[MESSAGES], tools=chat.get("tools")) for chat in texts.spread(chats, _KEPT)
    ]


def _rendered(tokenizer: Tokenizer, messages: list[dict[str, str]], **options: Any) -> list[int]:
    return tokenizer.apply_chat_template(messages, sanitize_control_tokens=True, return_dict=False, **options)
