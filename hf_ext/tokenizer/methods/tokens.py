"""The vocabulary, added and special tokens, and what goes around a text."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import tokenizers
from tokenizers import AddedToken
from transformers.tokenization_python import PreTrainedTokenizer
from transformers.tokenization_utils_tokenizers import TokenizersBackend

from hf_ext.adapters.transformers import restore_roles, roles_of
from hf_ext.spec.added import added_token
from hf_ext.spec.wrapping import adds_prefix_space
from hf_ext.tokenizer import roles
from hf_ext.tokenizer.arguments import as_added
from hf_ext.tokenizer.backend import CHANGES, EngineSlot, adopt, lend


def saved_setting(name: str, default: Any) -> Any:
    """Kept among the constructor's arguments, which every release of transformers 5 saves and loads."""

    def write(tokenizer: Any, value: Any) -> None:
        tokenizer.init_kwargs.pop(name, None)
        if value is not None:
            tokenizer.init_kwargs[name] = value

    return property(lambda tokenizer: tokenizer.init_kwargs.get(name, default), write)


# The second base lends no logic. It is there for libraries that ask whether a tokenizer is a "fast" one.
class TokenMethods(PreTrainedTokenizer, TokenizersBackend):
    _engine = EngineSlot()  # all that the tokenizer knows; a change replaces it whole
    _is_from_stock = False
    _file_truncation: Sequence[bool] = ()  # see backend.FileTruncation
    chat_template: Any
    eos_token: Any

    def __len__(self) -> int:
        return len(self._engine)

    def __bool__(self) -> bool:
        return True

    @property
    def vocab_size(self) -> int:
        """Without the tokens added afterwards, as in transformers. `len(tokenizer)` counts them."""
        return len(self._engine.vocabulary.tokens)

    def get_vocab(self) -> dict[str, int]:
        engine = self._engine
        vocab = engine.vocabulary.ids | self.get_added_vocab()
        if engine.spelling.marks_word_ends:
            return {engine.shown(token): id_ for token, id_ in vocab.items()}
        return vocab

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
        """The same pipeline in the `tokenizers` library. An edit to it applies from the next call on."""
        return lend(self)

    @property
    def _tokenizer(self) -> tokenizers.Tokenizer:
        return lend(self)

    @_tokenizer.setter
    def _tokenizer(self, backend: tokenizers.Tokenizer) -> None:
        adopt(self, backend)

    @property
    def decoder(self) -> Any:
        return self.backend_tokenizer.decoder

    def _convert_token_to_id(self, token: str) -> int | None:
        if token is None:
            return None
        engine = self._engine
        id_ = engine.token_to_id(engine.stored(token))
        return engine.token_to_id(self.unk_token) if id_ is None and self.unk_token else id_

    _convert_token_to_id_with_added_voc = _convert_token_to_id

    def _convert_id_to_token(self, index: int) -> str | None:
        return self.convert_ids_to_tokens([index])[0]

    def convert_ids_to_tokens(self, ids: Any, skip_special_tokens: bool = False) -> Any:
        """An id outside the vocabulary gives None."""
        ids = ids.tolist() if hasattr(ids, "tolist") else ids
        if isinstance(ids, int):
            return self._convert_id_to_token(ids)
        skipped = set(self.all_special_ids) if skip_special_tokens else ()
        engine = self._engine
        tokens = (engine.id_to_token(id_) for id_ in map(int, ids) if id_ not in skipped)
        return [token and engine.shown(token) for token in tokens]

    def convert_tokens_to_string(self, tokens: Iterable[str]) -> str:
        engine = self._engine
        return engine.join_tokens([engine.stored(token) for token in tokens if token is not None])

    def _add_tokens(self, new_tokens: Sequence[str | AddedToken], special_tokens: bool = False) -> int:
        """Returns how many tokens are new, or have new flags."""
        tokens = [as_added(token, special_tokens) for token in new_tokens]
        with CHANGES.held:
            before = self._engine.added
            # Naming a special token again must not make it ordinary: the library would go on skipping it.
            tokens = [t for t in tokens if t["special"] or not before.get(t["content"], t)["special"]]
            self._engine = engine = self._engine.with_tokens(tokens)
        return sum(before.get(text) != engine.added.get(text) for text in {t["content"] for t in tokens})

    def add_special_tokens(self, special_tokens_dict: dict[str, Any], *args: Any, **kwargs: Any) -> int:
        with CHANGES.held:
            before, engine = roles_of(self), self._engine
            # transformers sets a role before it adds the token, and the wrapping needs the id.
            values = (
                value if isinstance(value, list | tuple) else [value]
                for value in special_tokens_dict.values()
            )
            tokens = [token for token in chain(*values) if isinstance(token, str | AddedToken)]
            try:
                count = self._add_tokens(
                    [t for t in tokens if str(t) not in engine.added], special_tokens=True
                )
                return count + super().add_special_tokens(special_tokens_dict, *args, **kwargs)
            except Exception:
                restore_roles(self, before)
                self._engine = engine
                raise

    def __setattr__(self, key: str, value: Any) -> None:
        role = key.removesuffix("_ids").removesuffix("_id")
        if role != "extra_special_tokens" and role not in self.SPECIAL_TOKENS_ATTRIBUTES:
            return super().__setattr__(key, value)
        with CHANGES.held:
            before, engine = self.special_tokens_map, self._engine
            super().__setattr__(key, value)
            if role == "extra_special_tokens":
                self._engine = roles.with_listed_special(engine, self.extra_special_tokens)
            else:
                self._engine = roles.with_role_set(engine, role, before, self.special_tokens_map.get(role))

    # What goes around a text

    def num_special_tokens_to_add(self, pair: bool = False) -> int:
        return self._engine.special_token_count(pair)

    def build_inputs_with_special_tokens(
        self, token_ids_0: list[int], token_ids_1: list[int] | None = None
    ) -> list[int]:
        return [id_ for id_, _, _ in roles.wrapped(self._engine, token_ids_0, token_ids_1)]

    def create_token_type_ids_from_sequences(
        self, token_ids_0: list[int], token_ids_1: list[int] | None = None
    ) -> list[int]:
        return [type_id for _, type_id, _ in roles.wrapped(self._engine, token_ids_0, token_ids_1)]

    def get_special_tokens_mask(
        self,
        token_ids_0: list[int],
        token_ids_1: list[int] | None = None,
        already_has_special_tokens: bool = False,
    ) -> list[int]:
        if already_has_special_tokens:
            return super().get_special_tokens_mask(token_ids_0, token_ids_1, True)
        return [special for _, _, special in roles.wrapped(self._engine, token_ids_0, token_ids_1)]

    @property
    def add_prefix_space(self) -> bool:
        """Whether the first word is read as if a space came before it. It can be set."""
        return adds_prefix_space(self._engine.spec)

    @add_prefix_space.setter
    def add_prefix_space(self, wanted: bool) -> None:
        with CHANGES.held:
            self._engine = roles.with_space_before(self._engine, bool(wanted))

    @property
    def add_bos_token(self) -> bool:
        """Whether `add_special_tokens=True` starts a text with `bos_token`. It can be set."""
        return roles.is_wrapped(self._engine, "bos_token", self.bos_token)

    @add_bos_token.setter
    def add_bos_token(self, wanted: bool) -> None:
        with CHANGES.held:
            self._engine = roles.with_role_wrapped(
                self._engine, "bos_token", self.special_tokens_map, bool(wanted)
            )

    @property
    def add_eos_token(self) -> bool:
        """Whether `add_special_tokens=True` ends a text with `eos_token`. It can be set."""
        return roles.is_wrapped(self._engine, "eos_token", self.eos_token)

    @add_eos_token.setter
    def add_eos_token(self, wanted: bool) -> None:
        with CHANGES.held:
            self._engine = roles.with_role_wrapped(
                self._engine, "eos_token", self.special_tokens_map, bool(wanted)
            )
