"""How a document becomes the ids that `hf-ext encode` prints or stores."""

import os
import warnings
from dataclasses import dataclass

import numpy as np

from hf_ext.engine.engine import Engine, FlatIds
from hf_ext.engine.options import EncodeOptions
from hf_ext.engine.renaming import renamed
from hf_ext.forks import lazy
from hf_ext.storage import settings
from hf_ext.storage.downloading import Place, find

# Starts a name that no text will spell. Unicode sets these characters aside for a program's own use.
_NO_TEXT = "\ufdd2\ufdd3\ufdd4"


@dataclass(frozen=True)
class DocumentEncoder:
    engine: Engine
    options: EncodeOptions
    end_id: int | None = None  # goes after each document

    @classmethod
    def load(
        cls, name: str | os.PathLike[str] | Place, options: EncodeOptions, append_eos: bool
    ) -> "DocumentEncoder":
        engine, config = settings.load(place := find(name))
        if append_eos and not config.get("eos_token"):
            raise ValueError(
                f"{place.name}: --append-eos (append_eos) needs an eos token, and this tokenizer names none"
            )
        end_id = engine.token_to_id(config["eos_token"]) if append_eos else None
        if config.get("split_special_tokens"):
            options = options._replace(split_special_tokens=True)
        appends_it = engine.encode(("",), options)[0]["input_ids"][0][-1:] == [end_id]
        return cls(engine, options, None if appends_it else end_id)

    def encode(self, texts: tuple[str, ...], warn: bool = False) -> FlatIds:
        """`warn` reports a text that spells a special token."""
        ids, bounds = self._runner.encode_flat(texts, self.options)
        if warn and not self.options.split_special_tokens:
            self._warn_of_special_tokens(ids, texts)
        if self.end_id is None:
            return FlatIds(ids, bounds)
        return FlatIds(np.insert(ids, bounds[1:], self.end_id), bounds + np.arange(len(bounds)))

    @lazy
    def _special(self) -> dict[int, str]:
        """Without the unknown token, which also stands for other text."""
        ids = self.engine.special_ids - {self.engine.vocabulary.unknown_id}
        return {id_: self.engine.id_to_token(id_) or "" for id_ in ids}

    @lazy
    def _runner(self) -> Engine:
        """Models other than BPE find a special token of their vocabulary in any text, until renamed."""
        if not self.options.split_special_tokens or self.engine.vocabulary.kind == "BPE":
            return self.engine
        return renamed(self.engine, {token: _NO_TEXT + token for token in self._special.values()})

    def _warn_of_special_tokens(self, ids: np.ndarray, texts: tuple[str, ...]) -> None:
        if not self._special:
            return
        suspects = ids[(ids >= min(self._special)) & (ids <= max(self._special))]
        wrapping = self.engine.encode(("",), self.options)[0]["input_ids"][0]
        for id_ in self._special.keys() & set(np.flatnonzero(counts := np.bincount(suspects)).tolist()):
            if counts[id_] > wrapping.count(id_) * len(texts):
                warnings.warn(
                    f"a document holds {self._special[id_]}, which became that special token; "
                    "--split-special-tokens (split_special_tokens=True) keeps it as text",
                    stacklevel=2,
                )
