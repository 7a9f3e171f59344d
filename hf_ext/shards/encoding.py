"""How a document becomes the ids that `hf-ext encode` prints or stores."""

import os
import secrets
from dataclasses import dataclass
from typing import Any

import numpy as np

from hf_ext.chat.controls import find_controls
from hf_ext.engine import lost_text
from hf_ext.engine.engine import Engine, FlatIds
from hf_ext.engine.options import EncodeOptions
from hf_ext.engine.renaming import renamed
from hf_ext.storage import settings
from hf_ext.storage.downloading import Place, find


@dataclass(frozen=True)
class DocumentEncoder:
    engine: Engine
    options: EncodeOptions
    end_id: int | None = None  # goes after each document
    runner: Engine | None = None  # in the engine's place, to keep control tokens as text

    @classmethod
    def load(
        cls, name: str | os.PathLike[str] | Place, options: EncodeOptions, append_eos: bool | None
    ) -> "DocumentEncoder":
        """With `append_eos=None`, an eos parts documents that the tokenizer's own special tokens do not."""
        engine, config = settings.load(place := find(name))
        wrapping = engine.encode(("",), options)[0]["input_ids"][0]
        if append_eos is None:
            append_eos = options.add_special_tokens and not engine.special_token_count(pair=False)
        if append_eos and not config.get("eos_token"):
            raise ValueError(
                f"{place.name}: the tokenizer names no eos token to end documents with. Give it one, or pass "
                "--no-append-eos (append_eos=False) to let them run together"
            )
        end_id = engine.token_to_id(config["eos_token"]) if append_eos else None
        if config.get("split_special_tokens"):
            options = options._replace(split_special_tokens=True)
        runner = _without_controls(engine, config) if options.split_special_tokens else None
        return cls(engine, options, None if wrapping[-1:] == [end_id] else end_id, runner)

    def encode(self, texts: tuple[str, ...]) -> FlatIds:
        ids, bounds = (self.runner or self.engine).encode_flat(texts, self.options)
        if self.end_id is None:
            return FlatIds(ids, bounds)
        return FlatIds(np.insert(ids, bounds[1:], self.end_id), bounds + np.arange(len(bounds)))

    @property
    def may_refuse(self) -> bool:
        return self.options.missing_bytes == "raise" and self.engine.find_loss is not None

    def fault_of(self, text: str) -> str:
        """Why `encode` would refuse the text, if it would."""
        loss = self.engine.find_loss(text) if self.engine.find_loss else ""
        return loss and lost_text.refusal(loss)


def _without_controls(engine: Engine, config: dict[str, Any]) -> Engine:
    """Control tokens that `split_special_tokens` misses get names that no text spells.

    Those are the ones not flagged as special, and all of them in models that find their tokens in any text.
    """
    held = config.get("chat_template") or ""
    source = held if isinstance(held, str) else repr(held)
    tokens = [
        token
        for token in find_controls(engine, source, config.get("chat_control_tokens")).tokens
        if not engine.added[token]["special"] or engine.vocabulary.kind != "BPE"
        if engine.added[token]["id"] != engine.vocabulary.unknown_id
    ]
    prefix = "\ufdd2" + secrets.token_hex(8)
    return renamed(engine, {token: prefix + token for token in tokens}) if tokens else engine
