"""Generating replies: for a batch at once, or for one prompt as a stream of text."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from threading import Event
from typing import Any

import torch
from transformers import PreTrainedModel

from hf_ext.chat.conversation import Conversation
from hf_ext.model.batch import Batch
from hf_ext.model.batch import Reply as Reply
from hf_ext.tokenizer import Tokenizer


def generate(
    model: PreTrainedModel, tokenizer: Tokenizer, prompts: Sequence[Any] | Conversation, **options: Any
) -> list[Reply]:
    """`generate(model, tokenizer, ["Once upon a", [{"role": "user", "content": "Hi"}]])`.

    A str is continued, with token healing, and a list of messages is answered. A `Conversation` is answered
    too, and the reply is added to it. Rows are padded on the left, so greedy replies are those of one prompt
    at a time. Options are `max_new_tokens`, `seed`, `token_healing` and `sanitize_control_tokens` (both on
    by default), `template_kwargs` for `apply_chat_template`, and those of `model.generate`.
    """
    prompts = [prompts] if isinstance(prompts, Conversation) else prompts
    if isinstance(prompts, str | dict) or any(isinstance(prompt, dict) for prompt in prompts):
        raise TypeError("generate takes a list of prompts; for one text or conversation, pass [prompt]")
    talks = [prompt for prompt in prompts if isinstance(prompt, Conversation)]
    if len(set(talks)) < len(talks):
        raise ValueError(
            "a Conversation is in the batch twice; for several replies, pass talk.copy() for each"
        )
    # transformers drafts tokens for one prompt at a time.
    drafts = options.get("assistant_model") is not None or options.get("prompt_lookup_num_tokens")
    groups = [[prompt] for prompt in prompts] if drafts or not len(prompts) else [list(prompts)]
    batches = [Batch(model, tokenizer, group, **options) for group in groups]
    outputs = [batch.run() for batch in batches]
    return [reply for batch, output in zip(batches, outputs, strict=True) for reply in batch.replies(output)]


def stream(model: PreTrainedModel, tokenizer: Tokenizer, prompt: Any, **options: Any) -> Iterator[str]:
    """`for piece in stream(model, tokenizer, messages): print(piece, end="")`.

    The pieces join to the text that `generate` gives. Closing the iterator stops the model. A `Conversation`
    gets the reply when the stream ends, or as much as was read when it is closed.
    """
    if options.get("return_dict_in_generate"):
        raise ValueError("a stream yields only text; for return_dict_in_generate, call generate")
    return _pieces(Batch(model, tokenizer, [prompt], **options))


class _Streamer:
    """Takes ids from `model.generate`, which sends the prompt first."""

    def __init__(self) -> None:
        self.queue: SimpleQueue[list[int] | None] = SimpleQueue()

    def put(self, ids: torch.Tensor) -> None:
        self.queue.put(ids.flatten().tolist())

    def end(self, *_: Any) -> None:
        self.queue.put(None)


def _pieces(batch: Batch) -> Iterator[str]:
    streamer, closed, decoder = _Streamer(), Event(), batch.decoder(0)
    written: list[int] = []

    def is_closed(ids: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        return ids.new_full((len(ids),), closed.is_set(), dtype=torch.bool)

    with ThreadPoolExecutor(1) as worker:
        running = worker.submit(batch.run, is_closed, streamer=streamer)
        running.add_done_callback(streamer.end)
        try:
            for step, ids in enumerate(iter(streamer.queue.get, None)):
                read, written = len(written), batch.trimmed(0, written + ids) if step else []
                if piece := decoder.step(batch.without_stop(0, written)[read:]):
                    yield piece
        except GeneratorExit:
            batch.add_to_conversation(0, written)
            raise
        finally:
            closed.set()
        batch.replies(running.result())
    if piece := decoder.flush():
        yield piece
