"""From texts to the ids that a static model pools, and to their vectors. Nothing here needs torch."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from hf_ext.core.pool.pooling import Table, Vectors, pool_flat, pool_texts
from hf_ext.corpus.documents import check_text
from hf_ext.embedding.static_folder import MODEL2VEC, Pooling
from hf_ext.engine.engine import Engine, FlatIds
from hf_ext.engine.options import EncodeOptions, Truncation
from hf_ext.forks import lazy


class TextEncoder:
    """A tokenizer's engine, run by the rules of one static model."""

    def __init__(self, engine: Engine, pooling: Pooling) -> None:
        self.engine, self.pooling = engine, pooling
        self.skipped = engine.vocabulary.unknown_id if pooling.rules == MODEL2VEC else None
        limit, side = pooling.max_length, pooling.truncation_side
        self._options = EncodeOptions(
            add_special_tokens=False,
            truncation=None if limit is None else Truncation(limit, direction=side),
            missing_bytes="ignore",
        )

    def ids(self, texts: Iterable[str], prompt_name: str | None = None) -> FlatIds:
        """The unknown token is still among them."""
        return self.engine.encode_flat(self._prepared(texts, prompt_name)[0], self._options)

    def vectors(self, table: Table, texts: Iterable[str], prompt_name: str | None = None) -> Vectors:
        table = table._replace(skipped=self.skipped, normalize=self.pooling.normalize)
        texts, lengths = self._prepared(texts, prompt_name)
        if not (native := self.engine.native):
            return pool_flat(table, *self.engine.encode_flat(texts, self._options))
        limit = -1 if self.pooling.max_length is None else self.pooling.max_length
        keep_last = self.pooling.truncation_side == "left"
        try:
            vectors, refused = pool_texts(
                table, native.model.encoder, native.pretokenizer, texts, lengths, limit, keep_last
            )
        except (TypeError, UnicodeError):
            _check_texts(texts)
            raise
        if refused:
            others = self.engine.encode_flat(tuple(texts[row] for row in refused), self._options)
            vectors[refused] = pool_flat(table, *others)
        return vectors

    def _prepared(
        self, given: Iterable[str], prompt_name: str | None
    ) -> tuple[tuple[str, ...], NDArray[np.int64]]:
        """The texts as they are tokenized, and their lengths."""
        texts, prompt = tuple(given), self._prompt(prompt_name)
        try:
            texts = tuple(prompt + text for text in texts) if prompt else texts
            lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        except TypeError:
            _check_texts(texts)
            raise
        if (most := self._most_characters) is not None and lengths.max(initial=0) > most:
            return tuple(text[:most] for text in texts), lengths.clip(max=most)
        return texts, lengths

    def _prompt(self, name: str | None) -> str:
        prompts, name = self.pooling.prompts, name or self.pooling.default_prompt_name
        # sentence-transformers gives every model these two, empty unless the model defines them.
        if name not in (None, "query", "document", *prompts):
            raise ValueError(f"the model has no prompt named {name!r}; its prompts are {list(prompts)}")
        return prompts.get(name or "", "")

    @lazy
    def _most_characters(self) -> int | None:
        if self.pooling.rules != MODEL2VEC or self.pooling.max_length is None:
            return None
        tokens = self.engine.vocabulary.ids.keys() | self.engine.added.keys()
        return self.pooling.max_length * int(np.median(list(map(len, tokens))))


def _check_texts(texts: Iterable[object]) -> None:
    for row, text in enumerate(texts):
        check_text(text, f"row {row}")
