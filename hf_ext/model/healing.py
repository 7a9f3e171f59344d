"""Token healing: letting a model rewrite the last tokens of a prompt that ends in the middle of one."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import torch
from transformers import BatchEncoding, LogitsProcessor

from hf_ext.engine.engine import Engine
from hf_ext.model.prompts import left_padded, text_ids
from hf_ext.tokenizer import Tokenizer, engine_of


class TokenHealing(LogitsProcessor):
    """A logits processor for `model.generate`, which also makes the inputs.

        healing = TokenHealing(tokenizer, ["The capital of France is Par"])
        output = model.generate(**healing.inputs.to(model.device), logits_processor=[healing])
        healing.new_text(output)  # ["is. ..."]

    The inputs lack each prompt's last tokens. The model then writes either those, or a longer token that
    starts with the same bytes. The processor holds no state, so sampling and beam search work with it.
    """

    def __init__(
        self, tokenizer: Tokenizer, prompts: str | Sequence[str], sanitize_control_tokens: bool = True
    ) -> None:
        engine_of(tokenizer)
        texts = [prompts] if isinstance(prompts, str) else list(prompts)
        if not texts or not all(isinstance(text, str) for text in texts):
            raise TypeError(f"expected a str or a list of them, got {prompts!r:.60}")
        self.tokenizer = tokenizer
        self.rows = [
            back_off(tokenizer, text_ids(tokenizer, text, sanitize_control_tokens), text) for text in texts
        ]
        self._ids, self._mask = left_padded([row.kept for row in self.rows])

    @property
    def inputs(self) -> BatchEncoding:
        """`input_ids` and `attention_mask`, padded on the left."""
        return BatchEncoding({"input_ids": self._ids, "attention_mask": self._mask})

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> Any:
        if not is_continuation(input_ids, self._ids):
            raise ValueError(
                "TokenHealing was made for other inputs; pass **healing.inputs to model.generate"
            )
        return constrained(self.rows, input_ids[:, self._ids.shape[1] :], scores)

    def new_text(self, output: Any) -> list[str]:
        """What each sequence of `model.generate`'s output adds to its prompt, without special tokens."""
        written = getattr(output, "sequences", output)[:, self._ids.shape[1] :].tolist()
        texts = []
        for at, ids in enumerate(written):
            decoder = NewText(self.tokenizer, self.rows[at * len(self.rows) // len(written)])
            texts.append(decoder.step(ids) + decoder.flush())
        return texts


@dataclass(frozen=True)
class Prompt:
    """A prompt's ids, split where the model takes over."""

    kept: list[int]
    removed: list[int]
    # For each removed id, the tokens that may take its place: they hold the rest of the prompt, and more.
    longer: list[list[int]]

    def repeated(self, written: Sequence[int]) -> int:
        """How many of the written ids only repeat the removed ones."""
        pairs = enumerate(zip(written, self.removed, strict=False))
        return next((at for at, (id_, own) in pairs if id_ != own), min(len(written), len(self.removed)))

    def allowed(self, written: Sequence[int]) -> list[int] | None:
        """The ids that may come next, or None once any may.

        Shorter tokens would agree with the bytes too, but would spell the word as the tokenizer never does.
        """
        at = len(written)
        if at < len(self.removed) and self.repeated(written) == at:
            return [self.removed[at], *self.longer[at]]
        return None


def back_off(tokenizer: Tokenizer, ids: list[int], text: str) -> Prompt:
    """Removes the ids of `text` back to the earliest one at which a token could reach past its end."""
    engine = engine_of(tokenizer)
    if engine not in _INDEXES:
        _INDEXES[engine] = _Index(engine)
    index = _INDEXES[engine]
    # Many tokenizers put a space before the first word.
    ending, tail = f" {text[-index.longest :]}".encode(), b""
    longer: list[list[int]] = []
    for id_ in reversed(ids[1:]):  # a model needs one token to start from
        own = index.bytes_of.get(id_, b"")
        if not tail and not text[-1].isspace():
            own = own.removesuffix(b" ")  # a mark such as </w>, though the word may not have ended
        # Tokens that differ from the text, as after lowercasing, do not tell how the text may go on.
        if not own or not ending.endswith(tail := own + tail):
            break
        longer.insert(0, [other for other in index.extending(tail) if other != id_])
    longer = longer[next((at for at, others in enumerate(longer) if others), len(longer)) :]
    cut = len(ids) - len(longer)
    return Prompt(ids[:cut], ids[cut:], longer)


def is_continuation(input_ids: torch.Tensor, prompts: torch.Tensor) -> bool:
    """Whether the rows start with these prompts, each repeated for its beams or samples."""
    copies = len(input_ids) // len(prompts)
    expected = prompts.to(input_ids.device).repeat_interleave(copies, 0)
    return torch.equal(input_ids[:, : prompts.shape[1]], expected)


def constrained(prompts: Sequence[Prompt], written: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
    """The scores, with minus infinity for each token that would not agree with its row's prompt."""
    if written.shape[1] >= max(len(prompt.removed) for prompt in prompts):
        return scores
    scores = scores.clone()
    for row, ids in enumerate(written.tolist()):
        if allowed := prompts[row * len(prompts) // len(written)].allowed(ids):
            allowed = [id_ for id_ in allowed if id_ < scores.shape[1]]
            kept = scores[row, allowed]
            if kept.isneginf().all():  # another processor has banned them all, but the prompt must stand
                kept[:1] = 0
            scores[row] = -torch.inf
            scores[row, allowed] = kept
    return scores


class NewText:
    """Decodes the ids that a model writes after `prompt.kept`, without the text that the prompt had."""

    def __init__(self, tokenizer: Tokenizer, prompt: Prompt) -> None:
        self._decoder = tokenizer.stream_decoder(prompt.kept, skip_special_tokens=True)
        old = tokenizer.stream_decoder(prompt.kept, skip_special_tokens=True)
        self._to_skip = len(old.step(prompt.removed) + old.flush()) if prompt.removed else 0

    def step(self, ids: list[int]) -> str:
        return self._new(self._decoder.step(ids))

    def flush(self) -> str:
        return self._new(self._decoder.flush())

    def _new(self, piece: str) -> str:
        new, self._to_skip = piece[self._to_skip :], max(self._to_skip - len(piece), 0)
        return new


class _Index:
    """A vocabulary's tokens, sorted by their bytes. Special tokens are left out."""

    def __init__(self, engine: Engine) -> None:
        spelling = engine.spelling

        def spelled(token: str) -> bytes:
            starts_word = spelling.prefix and not token.startswith(spelling.prefix)
            ends_word = spelling.suffix and token.endswith(spelling.suffix)
            return b" " * bool(starts_word) + spelling.text_bytes(token) + b" " * bool(ends_word)

        self.bytes_of = {id_: spelled(token) for id_, token in engine.vocabulary.tokens.items()}
        self.bytes_of |= {token["id"]: text.encode() for text, token in engine.added.items()}
        for id_ in engine.special_ids:
            del self.bytes_of[id_]
        self._ids = sorted(self.bytes_of, key=self.bytes_of.__getitem__)
        self._sorted = [self.bytes_of[id_] for id_ in self._ids]
        self.longest = max(map(len, self._sorted), default=1)

    def extending(self, start: bytes) -> list[int]:
        """The tokens that start with these bytes, and have more."""
        first = bisect_left(self._sorted, start + b"\0")
        return self._ids[first : bisect_left(self._sorted, start + b"\xff" * self.longest, first)]


_INDEXES: WeakKeyDictionary[Engine, _Index] = WeakKeyDictionary()
