"""Replay data, which holds the model to what it could do: its own writing and chats, and text to keep."""

from collections.abc import Callable, Sequence
from itertools import cycle

import torch
from torch import Tensor
from torch.nn.functional import kl_div, pad
from transformers import PreTrainedModel

from hf_ext.corpus.rows import MESSAGES, Chat
from hf_ext.model.generate import generate
from hf_ext.refit import texts
from hf_ext.refit.recipe import constants
from hf_ext.refit.train.body import context_length, final_states, old_logits, sample, start_id
from hf_ext.tokenizer import Tokenizer

Kept = Sequence[str | Chat]
Read = Callable[[Tensor], Tensor]


class Replay:
    """Made before the model or the tokenizer changes. `uses` counts the corpus's tokens, by old id."""

    @torch.no_grad()
    def __init__(
        self, model: PreTrainedModel, tokenizer: Tokenizer, uses: Tensor, kept: Kept, chats: bool, rounds: int
    ) -> None:
        self.model, self.uses, length = model, uses, min(constants.WINDOW, context_length(model))
        count, unused = constants.SAMPLE_TOKENS // constants.WINDOW, (uses == uses.min()).nonzero()
        # Each text goes on from a token that the corpus does not use, which spreads them over other subjects.
        drawn = unused[torch.randint(len(unused), (rounds, 2 * count))]
        prompts = pad(drawn, (1, 0), value=start_id(tokenizer))
        written = [torch.cat([part, sample(model, part, length // 2, len(uses)).ids], 1) for part in prompts]
        writings, rows = torch.cat(written).tolist(), _kept_rows(tokenizer, kept, count // 2)
        rows += _chat_rows(model, tokenizer, writings[: count // 2]) if chats else []
        # A long row keeps its end, where a chat stops, and its first token, which is an attention sink.
        rows = [row[:1] + row[1:][1 - length :] for row in rows] + writings[::2]
        fillers = cycle(writings[1::2])
        self.windows = torch.tensor([[*row, *next(fillers), *next(fillers)][:length] for row in rows])
        self.states = torch.cat([final_states(model, part) for part in self.windows.split(8)])

    def drift(self, count: int, read: Read, new_logits: Read) -> Tensor:
        """The KL divergence from the original's predictions, in which new tokens have no share."""
        drawn, size = torch.randint(len(self.windows), (count,)), len(self.uses)
        states = read(self.windows[drawn]).flatten(0, 1)
        now = torch.cat([old_logits(self.model, states, size), new_logits(states)], 1).log_softmax(1)
        before = old_logits(self.model, self.states[drawn], size).log_softmax(1)
        return kl_div(now[:, :size], before, reduction="batchmean", log_target=True)


def _chat_rows(model: PreTrainedModel, tokenizer: Tokenizer, writings: list[list[int]]) -> list[list[int]]:
    chats = texts.asking_about([tokenizer.decode(row[-len(row) // 3 :], True) for row in writings])
    replies = generate(model, tokenizer, chats, max_new_tokens=len(writings[0]), do_sample=False)
    prompts = tokenizer.apply_chat_template(chats, add_generation_prompt=True, return_dict=False)
    return [prompt + reply.ids for prompt, reply in zip(prompts, replies, strict=True)]


def _kept_rows(tokenizer: Tokenizer, kept: Kept, count: int) -> list[list[int]]:
    """A few chats, and a few chunks of the rest. Without a template, a chat is what its messages say."""
    chats = [item for item in kept if not isinstance(item, str) and tokenizer.chat_template]
    prose = [item for item in kept if isinstance(item, str) or not tokenizer.chat_template]
    chunks = texts.chunked(text for item in prose for text in texts.said(item))
    rows = [[start_id(tokenizer), *ids] for ids in texts.encode(tokenizer, texts.spread(chunks, count))]
    return rows + [
        tokenizer.apply_chat_template(chat[MESSAGES], tools=chat.get("tools"), return_dict=False)
        for chat in texts.spread(chats, count)
    ]
