"""Replay data, which holds the model to what it could do: its own writing and chats, and text to keep."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import cycle

import torch
from torch.nn import functional
from transformers import PreTrainedModel

from hf_ext.corpus.rows import MESSAGES, Chat
from hf_ext.model.generate import generate
from hf_ext.refit import texts
from hf_ext.refit.recipe import constants
from hf_ext.refit.train.body import context_length, final_states, old_logits, sample, start_id
from hf_ext.tokenizer import Tokenizer

_REQUESTS = (
    'Repeat this exactly: "{}"',
    'What is this about? Be brief. "{}"',
    'Which names are in this text? "{}"',
    'Ask one question about this: "{}"',
)


class Replay:
    """Made before the model or the tokenizer changes. `uses` counts the corpus's tokens, by old id.

    A long run would learn one round of writing by heart, so it asks for more `rounds`.
    """

    @torch.no_grad()
    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: Tokenizer,
        uses: torch.Tensor,
        kept: Sequence[str | Chat],
        chats: bool,
        rounds: int = 1,
    ) -> None:
        self.model, self.first_new_id = model, len(uses)
        length, count = (
            min(constants.WINDOW, context_length(model)),
            constants.SAMPLE_TOKENS // constants.WINDOW,
        )
        # Each text goes on from a token that the corpus does not use, which spreads them over other subjects.
        unused = (uses == uses.min()).nonzero()
        prompts = functional.pad(
            unused[torch.randint(len(unused), (2 * count * rounds,))], (1, 0), value=start_id(tokenizer)
        )
        written = torch.cat(
            [sample(model, part, length // 2, len(uses)).ids for part in prompts.split(2 * count)]
        )
        writings = torch.cat([prompts, written], dim=1).tolist()
        rows = _kept_rows(tokenizer, kept, count // 2)
        rows += _chat_rows(model, tokenizer, writings[: count // 2]) if chats else []
        # A long row keeps its end, where a chat stops, and its first token, which is an attention sink.
        rows, fillers = (
            [row[:1] + row[1:][1 - length :] for row in rows] + writings[::2],
            cycle(writings[1::2]),
        )
        for row in rows:
            while len(row) < length:
                row += next(fillers)
        self.windows = torch.tensor([row[:length] for row in rows])
        self.states = torch.cat([final_states(model, part) for part in self.windows.split(8)])

    def drift(
        self,
        count: int,
        read: Callable[[torch.Tensor], torch.Tensor],
        new_logits: Callable[[torch.Tensor], torch.Tensor],
    ) -> torch.Tensor:
        """The KL divergence from the original's predictions, in which new tokens have no share."""
        drawn = torch.randint(len(self.windows), (count,))
        states = read(self.windows[drawn]).flatten(0, 1)
        now = torch.cat([old_logits(self.model, states, self.first_new_id), new_logits(states)], 1)
        before = old_logits(self.model, self.states[drawn], self.first_new_id).log_softmax(1)
        return functional.kl_div(
            now.log_softmax(1)[:, : self.first_new_id], before, reduction="batchmean", log_target=True
        )


def _chat_rows(model: PreTrainedModel, tokenizer: Tokenizer, writings: list[list[int]]) -> list[list[int]]:
    quotes = tokenizer.batch_decode([row[-len(row) // 3 :] for row in writings], skip_special_tokens=True)
    chats = [[{"role": "user", "content": ask.format(quote)}] for ask, quote in zip(cycle(_REQUESTS), quotes)]
    replies = generate(model, tokenizer, chats, max_new_tokens=len(writings[0]), do_sample=False)
    prompts = tokenizer.apply_chat_template(chats, add_generation_prompt=True, return_dict=False)
    return [prompt + reply.ids for prompt, reply in zip(prompts, replies, strict=True)]


def _kept_rows(tokenizer: Tokenizer, kept: Sequence[str | Chat], count: int) -> list[list[int]]:
    """A few chats, and a few chunks of the rest. Without a template, a chat is what its messages say."""
    chats = [item for item in kept if not isinstance(item, str) and tokenizer.chat_template]
    prose = [item for item in kept if isinstance(item, str) or not tokenizer.chat_template]
    chunks = texts.chunked(text for item in prose for text in texts.said(item))
    rows = [[start_id(tokenizer), *ids] for ids in texts.encode(tokenizer, texts.spread(chunks, count))]
    return rows + [
        tokenizer.apply_chat_template(chat[MESSAGES], tools=chat.get("tools"), return_dict=False)
        for chat in texts.spread(chats, count)
    ]
