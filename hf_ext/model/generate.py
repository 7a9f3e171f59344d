"""Generating replies: for a batch at once, or for one prompt as a stream of text."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from queue import SimpleQueue
from threading import Event
from typing import Any

import torch
from transformers import PreTrainedModel, StoppingCriteriaList

from hf_ext.embedding.placement import input_device
from hf_ext.model.prompts import prompt_ids
from hf_ext.tokenizer import Tokenizer

MAX_NEW_TOKENS = 256


@dataclass(frozen=True)
class Reply:
    text: str
    ids: list[int]  # with the stop token
    stop_token: str | None  # None if the reply was cut short
    prompt_tokens: int


def generate(
    model: PreTrainedModel, tokenizer: Tokenizer, prompts: Sequence[Any], **options: Any
) -> list[Reply]:
    """`generate(model, tokenizer, ["Once upon a", [{"role": "user", "content": "Hi"}]])`.

    A str is continued, and a conversation is answered. Rows are padded on the left, so greedy replies are
    those of one prompt at a time. Options are `max_new_tokens`, `seed`, `sanitize_control_tokens` (on by
    default), `template_kwargs` for `apply_chat_template`, and those of `model.generate`.
    """
    if isinstance(prompts, str | dict) or any(isinstance(prompt, dict) for prompt in prompts):
        raise TypeError("generate takes a list of prompts; for one text or conversation, pass [prompt]")
    return _Job(model, tokenizer, prompts, **options).run() if len(prompts) else []


def stream(model: PreTrainedModel, tokenizer: Tokenizer, prompt: Any, **options: Any) -> Iterator[str]:
    """`for piece in stream(model, tokenizer, messages): print(piece, end="")`.

    The pieces join to the text that `generate` gives. Closing the iterator stops the model.
    """
    return _pieces(_Job(model, tokenizer, [prompt], **options))


class _Job:
    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: Tokenizer,
        prompts: Sequence[Any],
        *,
        max_new_tokens: int = MAX_NEW_TOKENS,
        seed: int | None = None,
        sanitize_control_tokens: bool = True,
        template_kwargs: dict[str, Any] | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(tokenizer, Tokenizer):
            raise TypeError(f"expected a tokenizer from hf_ext.load, got {type(tokenizer).__name__}")
        if not isinstance(max_new_tokens, int) or max_new_tokens < 1:
            raise ValueError(f"max_new_tokens must be a whole number, 1 or more, not {max_new_tokens!r}")
        if options.get("num_return_sequences", 1) != 1:
            raise ValueError("there is one reply for each prompt; repeat a prompt to get several")
        config = model.config.get_text_config()
        context = getattr(config, "max_position_embeddings", None) or tokenizer.model_max_length
        self.model, self.tokenizer, self.prompts, self.seed = model, tokenizer, prompts, seed
        self.rows = [
            prompt_ids(
                tokenizer, prompt, context, max_new_tokens, sanitize_control_tokens, template_kwargs or {}
            )
            for prompt in prompts
        ]
        table_rows = model.get_input_embeddings().num_embeddings
        if (highest := max(map(max, self.rows))) >= table_rows:
            raise ValueError(
                f"the prompt has id {highest}, and the model only {table_rows} rows; "
                "call hf_ext.grow_embeddings after adding tokens"
            )
        defaults, given = model.generation_config, options.pop("eos_token_id", None)
        self.stops = _ids(given) or _ids(defaults.eos_token_id) + _ids(tokenizer.eos_token_id)
        spare_rows = tokenizer._engine.spare_ids(table_rows)
        suppressed = [*_ids(options.pop("suppress_tokens", defaults.suppress_tokens)), *spare_rows]
        self.options = {
            "max_new_tokens": min(max_new_tokens, context - max(map(len, self.rows))),
            "eos_token_id": self.stops or None,
            "pad_token_id": self.stops[0] if self.stops else 0,
            "suppress_tokens": suppressed or None,
            "return_dict_in_generate": False,
        } | options

    def run(self, **hooks: Any) -> list[Reply]:
        width = max(map(len, self.rows))
        # Padding repeats the row's first id. A pad token would count towards the repetition penalty.
        ids = torch.tensor(
            [row[:1] * (width - len(row)) + row for row in self.rows], device=input_device(self.model)
        )
        mask = ids.new_tensor([[0] * (width - len(row)) + [1] * len(row) for row in self.rows])
        with torch.random.fork_rng(enabled=self.seed is not None):
            if self.seed is not None:
                torch.manual_seed(self.seed)
            output = self.model.generate(input_ids=ids, attention_mask=mask, **self.options | hooks)
        return [self._reply(row, new) for row, new in enumerate(output[:, width:].tolist())]

    def decoder(self, row: int) -> Any:
        """A continued text needs the space before its first word, and a reply does not."""
        context = self.rows[row] if isinstance(self.prompts[row], str) else []
        return self.tokenizer.stream_decoder(context, skip_special_tokens=True)

    def _reply(self, row: int, new: list[int]) -> Reply:
        end = next((at for at, id_ in enumerate(new) if id_ in self.stops), len(new))
        decoder = self.decoder(row)
        stop_token = self.tokenizer.convert_ids_to_tokens(new[end]) if end < len(new) else None
        return Reply(
            decoder.step(new[:end]) + decoder.flush(), new[: end + 1], stop_token, len(self.rows[row])
        )


def _ids(value: int | Sequence[int] | None) -> list[int]:
    return [] if value is None else [value] if isinstance(value, int) else list(value)


class _Streamer:
    """Takes ids from `model.generate`, which sends the prompt first."""

    def __init__(self) -> None:
        self.queue: SimpleQueue[list[int] | None] = SimpleQueue()

    def put(self, ids: torch.Tensor) -> None:
        self.queue.put(ids.flatten().tolist())

    def end(self, *_: Any) -> None:
        self.queue.put(None)


def _pieces(job: _Job) -> Iterator[str]:
    streamer, closed, decoder = _Streamer(), Event(), job.decoder(0)

    def is_closed(ids: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
        return ids.new_full((len(ids),), closed.is_set(), dtype=torch.bool)

    criteria = StoppingCriteriaList([is_closed, *job.options.get("stopping_criteria", ())])
    with ThreadPoolExecutor(1) as worker:
        running = worker.submit(job.run, streamer=streamer, stopping_criteria=criteria)
        running.add_done_callback(streamer.end)
        try:
            for step, ids in enumerate(iter(streamer.queue.get, None)):
                if step and (piece := decoder.step([id_ for id_ in ids if id_ not in job.stops])):
                    yield piece
        finally:
            closed.set()
        running.result()
    if piece := decoder.flush():
        yield piece
