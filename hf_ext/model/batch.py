"""One call of `model.generate`: from prompts to its arguments, and from its output to replies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from transformers import LogitsProcessorList, PreTrainedModel, StoppingCriteriaList, StopStringCriteria

from hf_ext.chat.conversation import Conversation
from hf_ext.chat.turns import TurnTooLong
from hf_ext.embedding.placement import input_device
from hf_ext.model.caches import TurnCache, can_reuse
from hf_ext.model.healing import NewText, Prompt, back_off, constrained, is_continuation
from hf_ext.model.prompts import chat_ids, context_of, left_padded, text_ids
from hf_ext.tokenizer import Tokenizer, engine_of

MAX_NEW_TOKENS = 256


@dataclass(frozen=True)
class Reply:
    text: str  # only what is new
    ids: list[
        int
    ]  # with the stop token. After token healing, the first may start with the prompt's last bytes
    stop_token: str | None  # None if the reply was cut short
    prompt_tokens: int  # how many ids come before `ids`
    # With return_dict_in_generate, what `model.generate` returned for the whole batch.
    output: Any = field(default=None, init=False, compare=False, repr=False)


class Batch:
    """Tokens that only repeat the end of a healed prompt count towards no limit, and stop nothing."""

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: Tokenizer,
        prompts: Sequence[Any],
        *,
        max_new_tokens: int = MAX_NEW_TOKENS,
        seed: int | None = None,
        token_healing: bool = True,
        sanitize_control_tokens: bool = True,
        template_kwargs: dict[str, Any] | None = None,
        return_dict_in_generate: bool = False,
        **options: Any,
    ) -> None:
        if not isinstance(tokenizer, Tokenizer):
            raise TypeError(f"expected a tokenizer from hf_ext.load, got {type(tokenizer).__name__}")
        check_causal(model)
        if not isinstance(max_new_tokens, int) or max_new_tokens < 1:
            raise ValueError(f"max_new_tokens must be a whole number, 1 or more, not {max_new_tokens!r}")
        if options.get("num_return_sequences", 1) != 1:
            raise ValueError("there is one reply for each prompt; repeat a prompt to get several")
        self.model, self.tokenizer, self.prompts, self.seed = model, tokenizer, prompts, seed
        self.wants_output = return_dict_in_generate
        context = context_of(model, tokenizer)
        self.rows: list[Prompt] = []
        self.budgets: list[int] = []  # of new tokens
        self.lengths: dict[int, int] = {}  # how many ids each row had when a stopping criterion ended it
        for prompt in prompts:
            if isinstance(prompt, Conversation):
                self._check_conversation(prompt, sanitize_control_tokens, template_kwargs)
                ids, room = prompt.ids, prompt.room(context)
            elif isinstance(prompt, str):
                room = context - len(ids := text_ids(tokenizer, prompt, sanitize_control_tokens))
            else:
                arguments = (context, max_new_tokens, sanitize_control_tokens, template_kwargs or {})
                room = context - len(ids := chat_ids(tokenizer, prompt, *arguments))
            if room < 1:
                limit = min(context, getattr(prompt, "max_length", context))
                holder = "the model's context" if limit == context else "its max_length"
                raise TurnTooLong(f"the prompt has {len(ids):,} tokens, and {holder} holds {limit:,}")
            heals = token_healing and isinstance(prompt, str)
            self.rows.append(back_off(tokenizer, ids, prompt) if heals else Prompt(ids, [], []))
            self.budgets.append(min(max_new_tokens, room))
        self.ids, self.mask = left_padded([row.kept for row in self.rows])
        steps = max(len(row.removed) + budget for row, budget in zip(self.rows, self.budgets, strict=True))
        self._configure(options, min(steps, context - self.ids.shape[1]))

    def _check_conversation(self, talk: Conversation, safe: bool, template_kwargs: Any) -> None:
        talk.check_awaits_reply()
        if template_kwargs or not safe:
            raise ValueError(
                "give tools, template variables and sanitize_control_tokens to the Conversation itself"
            )
        if talk.tokenizer is not self.tokenizer and len(talk.tokenizer) != len(self.tokenizer):
            raise ValueError("the conversation was made with another tokenizer than this one")

    def _configure(self, options: dict[str, Any], steps: int) -> None:
        table_rows = self.model.get_input_embeddings().num_embeddings
        if (highest := max(max(row.kept + row.removed) for row in self.rows)) >= table_rows:
            raise ValueError(
                f"the prompt has id {highest}, and the model only {table_rows} rows; "
                "call hf_ext.grow_embeddings after adding tokens"
            )
        config = options.get("generation_config") or self.model.generation_config
        given = _ids(options.pop("eos_token_id", None))
        settings = vars(config) | options
        talks = [prompt for prompt in self.prompts if isinstance(prompt, Conversation)]
        usual = _ids(config.eos_token_id) + _ids(self.tokenizer.eos_token_id)
        self.stops = given or list(dict.fromkeys(usual + [id_ for talk in talks for id_ in talk.stop_ids]))
        strings = settings.get("stop_strings")
        self.criteria: list[Any] = [StopStringCriteria(self.tokenizer, strings)] if strings else []
        self.criteria += options.pop("stopping_criteria", None) or ()
        self.processors = list(options.pop("logits_processor", None) or ())
        self.min_new_tokens = settings.get("min_new_tokens") or 0
        self.cache: TurnCache | None = None
        self.reuses_cache = len(self.prompts) == len(talks) == 1 and can_reuse(settings)
        suppressed = [
            *_ids(settings.get("suppress_tokens")),
            *engine_of(self.tokenizer).spare_ids(table_rows),
        ]
        self.options = options | {
            "max_new_tokens": steps,
            "eos_token_id": self.stops or None,
            "pad_token_id": self.stops[0] if self.stops else 0,
            "suppress_tokens": suppressed or None,
            "stop_strings": None,
            "token_healing": False,
            "return_dict_in_generate": True,
            "tokenizer": self.tokenizer,
        }

    def run(self, *criteria: Callable[..., torch.Tensor], **hooks: Any) -> Any:
        """The output of `model.generate`."""
        if self.reuses_cache:
            self.cache = TurnCache(self.model, self.prompts[0])
            hooks |= self.cache.argument
        heals = any(row.removed for row in self.rows)
        hooks["logits_processor"] = LogitsProcessorList([*self.processors, *[self._healed] * heals])
        hooks["stopping_criteria"] = StoppingCriteriaList([self._is_done, *criteria])
        ids, mask = (tensor.to(input_device(self.model)) for tensor in (self.ids, self.mask))
        with torch.random.fork_rng(enabled=self.seed is not None):
            if self.seed is not None:
                torch.manual_seed(self.seed)
            return self.model.generate(input_ids=ids, attention_mask=mask, **self.options | hooks)

    def _counts(self, ids: torch.Tensor) -> list[tuple[int, int]]:
        """For each sequence, which may be a beam: its prompt's row, and how many new tokens it has."""
        width, most = self.ids.shape[1], max(len(row.removed) for row in self.rows)
        rows = (at * len(self.rows) // len(ids) for at in range(len(ids)))
        starts = zip(rows, ids[:, width : width + most].tolist(), strict=True)
        return [(row, ids.shape[1] - width - self.rows[row].repeated(start)) for row, start in starts]

    def _healed(self, ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        if not is_continuation(ids, self.ids):  # the draft of an assistant model, in its own vocabulary
            return scores
        scores = constrained(self.rows, ids[:, self.ids.shape[1] :], scores)
        for at, (_, count) in enumerate(self._counts(ids) if self.min_new_tokens else ()):
            if count < self.min_new_tokens:
                scores[at, [id_ for id_ in self.stops if id_ < scores.shape[1]]] = -torch.inf
        return scores

    def _is_done(self, ids: torch.Tensor, scores: Any, **others: Any) -> torch.Tensor:
        counts = self._counts(ids)
        done = ids.new_tensor([count >= self.budgets[row] for row, count in counts], dtype=torch.bool)
        for criterion in self.criteria:
            has_new = ids.new_tensor([count > 0 for _, count in counts], dtype=torch.bool)
            done |= has_new & criterion(ids, scores, **others)
        if (
            len(ids) == len(self.rows) > 1
        ):  # a row that is done is padded with a stop token that it did not write
            for row in done.nonzero().flatten().tolist():
                self.lengths.setdefault(row, ids.shape[1] - self.ids.shape[1])
        return done

    def trimmed(self, row: int, written: list[int]) -> list[int]:
        """Through the row's stop token or its last allowed token, without the padding after that."""
        first = self.rows[row].repeated(written)
        written = written[: min(first + self.budgets[row], self.lengths.get(row, len(written)))]
        end = next((at for at in range(first, len(written)) if written[at] in self.stops), len(written))
        return written[: end + 1]

    def without_stop(self, row: int, written: list[int]) -> list[int]:
        is_stopped = len(written) > self.rows[row].repeated(written) and written[-1] in self.stops
        return written[:-1] if is_stopped else written

    def decoder(self, row: int) -> NewText:
        """A continued text needs the space before its first word, and a reply does not."""
        is_text = isinstance(self.prompts[row], str)
        return NewText(self.tokenizer, self.rows[row] if is_text else Prompt([], [], []))

    def add_to_conversation(self, row: int, written: list[int]) -> None:
        if isinstance(self.prompts[row], Conversation):
            self.prompts[row].add_reply(written)

    def replies(self, output: Any) -> list[Reply]:
        """Also adds each to its conversation."""
        replies = []
        for row, padded in enumerate(output.sequences[:, self.ids.shape[1] :].tolist()):
            written, decoder = self.trimmed(row, padded), self.decoder(row)
            words, first = self.without_stop(row, written), self.rows[row].repeated(written)
            stop_token = self.tokenizer.convert_ids_to_tokens(written[-1]) if words != written else None
            text = decoder.step(words) + decoder.flush()
            replies.append(Reply(text, written[first:], stop_token, len(self.rows[row].kept) + first))
            if self.wants_output:
                object.__setattr__(replies[-1], "output", output)
            self.add_to_conversation(row, written)
            # A cache that the caller gets must not grow behind their back.
            if self.cache and written == padded and not self.wants_output:
                self.cache.keep(output)
        return replies


def check_causal(model: PreTrainedModel) -> None:
    if not model.can_generate() or model.config.is_encoder_decoder:
        raise TypeError(f"{type(model).__name__} does not continue text; that needs a causal language model")


def _ids(value: int | Sequence[int] | None) -> list[int]:
    return [] if value is None else [value] if isinstance(value, int) else list(value)
