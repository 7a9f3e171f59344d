"""The part of a tokenizer that looks tokens up and adds them."""

from collections.abc import Iterable, Sequence
from typing import Any

import tokenizers
from tokenizers import AddedToken
from transformers.tokenization_python import PreTrainedTokenizer

from hf_ext.engine.added import Added, added_token
from hf_ext.engine.engine import Engine


def as_added(token: str | AddedToken, special: bool) -> Added:
    if isinstance(token, str):
        return added_token(token, special)
    if not isinstance(token, AddedToken):
        raise TypeError(f"a token is a str or an AddedToken, got {type(token).__name__}")
    if special:
        # An AddedToken that was not told whether it is normalized decides by whether it is special.
        token.special = True
    return added_token(**token.__getstate__())


class VocabularyMethods(PreTrainedTokenizer):
    """All that a tokenizer knows is in `_engine`, which a change replaces whole."""

    _engine: Engine

    def __len__(self) -> int:
        return len(self._engine)

    def __bool__(self) -> bool:
        return True

    @property
    def vocab_size(self) -> int:
        """Without the tokens added afterwards, as in transformers. `len(tokenizer)` counts them."""
        return len(self._engine.vocabulary.tokens)

    def get_vocab(self) -> dict[str, int]:
        vocab = self._engine.vocabulary.ids | self.get_added_vocab()
        return (
            {self._engine.shown(token): id_ for token, id_ in vocab.items()}
            if self._engine.marks_word_ends
            else vocab
        )

    vocab = property(get_vocab)

    def get_added_vocab(self) -> dict[str, int]:
        return {token.content: id_ for id_, token in self.added_tokens_decoder.items()}

    added_tokens_encoder = _added_tokens_encoder = property(get_added_vocab)

    @property
    def added_tokens_decoder(self) -> dict[int, AddedToken]:
        tokens = sorted(self._engine.added.values(), key=lambda token: token["id"])
        return {token["id"]: AddedToken(**added_token(**token)) for token in tokens}

    _added_tokens_decoder = added_tokens_decoder

    @property
    def backend_tokenizer(self) -> tokenizers.Tokenizer:
        """The same file in the `tokenizers` library, to read. Editing it does not change this tokenizer."""
        return self._engine.backend

    _tokenizer = backend_tokenizer

    @property
    def decoder(self) -> Any:
        return self._engine.backend.decoder

    def _convert_token_to_id(self, token: str) -> int | None:
        if token is None:
            return None
        id_ = self._engine.token_to_id(self._engine.stored(token))
        return self._engine.token_to_id(self.unk_token) if id_ is None and self.unk_token else id_

    _convert_token_to_id_with_added_voc = _convert_token_to_id

    def _convert_id_to_token(self, index: int) -> str | None:
        token = self._engine.id_to_token(int(index))
        return token and self._engine.shown(token)

    def convert_ids_to_tokens(self, ids: Any, skip_special_tokens: bool = False) -> Any:
        """An id outside the vocabulary gives None."""
        ids = ids.tolist() if hasattr(ids, "tolist") else ids
        if isinstance(ids, int):
            return self._convert_id_to_token(ids)
        skipped = set(self.all_special_ids) if skip_special_tokens else ()
        return [self._convert_id_to_token(id_) for id_ in map(int, ids) if id_ not in skipped]

    def convert_tokens_to_string(self, tokens: Iterable[str]) -> str:
        return self._engine.join_tokens([self._engine.stored(token) for token in tokens])

    def _add_tokens(self, new_tokens: Sequence[str | AddedToken], special_tokens: bool = False) -> int:
        """Returns how many tokens are new, or have new flags."""
        before = self._engine.added
        tokens = [as_added(token, special_tokens) for token in new_tokens]
        # Naming a special token again must not make it ordinary: the library would go on skipping it.
        tokens = [t for t in tokens if t["special"] or not before.get(t["content"], t)["special"]]
        self._engine = self._engine.with_tokens(tokens)
        return sum(before.get(content) != token for content, token in self._engine.added.items())

    def add_special_tokens(self, special_tokens_dict: dict[str, Any], *args: Any, **kwargs: Any) -> int:
        roles = dict(self._special_tokens_map), list(self._extra_special_tokens)  # type: ignore[has-type]
        try:
            return super().add_special_tokens(special_tokens_dict, *args, **kwargs)
        except ValueError:
            self._special_tokens_map, self._extra_special_tokens = roles
            raise
