"""From ids to text."""

from collections.abc import Sequence
from typing import Any

from hf_ext.chat.stream import StreamDecoder
from hf_ext.storage import files
from hf_ext.tokenizer.arguments import as_id_list
from hf_ext.tokenizer.methods.tokens import TokenMethods, saved_setting

# In place of the size of a table, for a tokenizer that must decode whatever its stock original did.
_ANY_ROWS = 2**32


class DecodingMethods(TokenMethods):
    model_vocab_size = saved_setting("model_vocab_size", None)

    def decode(self, token_ids: Any, skip_special_tokens: bool = False, **kwargs: Any) -> Any:
        """The text of a row of ids, or a list of texts for a batch.

        The label -100 is skipped. So is, with a warning, an id below `model_vocab_size` that no token has.
        Any other id that is not in the vocabulary is an error.
        """
        ids = as_id_list(token_ids)
        if (
            ids
            and type(ids[0]) is not int
            and (isinstance(ids[0], list | tuple) or getattr(ids[0], "ndim", None))
        ):
            return self.batch_decode(ids, skip_special_tokens, **kwargs)
        return self._decode(ids, skip_special_tokens, **kwargs)

    def batch_decode(
        self,
        sequences: Any,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        **kwargs: Any,
    ) -> list[str]:
        rows = as_id_list(sequences)
        if rows and not isinstance(rows[0], list | tuple) and not getattr(rows[0], "ndim", 0):
            rows = [rows]
        # Rows of plain, known ids need none of the steps below, which take an eighth of the time.
        if not self._tidies(clean_up_tokenization_spaces) and (
            plain := self._engine.decode_plain(rows, skip_special_tokens)
        ):
            return plain
        texts: list[str] = []
        try:
            for row in rows:
                texts.append(self._decode(row, skip_special_tokens, clean_up_tokenization_spaces))
        except (TypeError, ValueError) as error:
            raise type(error)(f"row {len(texts)}, {error}") from None
        return texts

    def _decode(
        self,
        token_ids: Any,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        **kwargs: Any,
    ) -> str:
        text = self._engine.decode(as_id_list(token_ids), skip_special_tokens, self._rows)
        return self.clean_up_tokenization(text) if self._tidies(clean_up_tokenization_spaces) else text

    @property
    def _rows(self) -> int:
        """Below this, an id that no token has is skipped with a warning."""
        return _ANY_ROWS if self._is_from_stock else self.model_vocab_size or 0

    def _tidies(self, asked: bool | None = None) -> bool:
        """As in transformers, BPE is spared: its spaces are the text's own."""
        return (self.clean_up_tokenization_spaces if asked is None else asked) and (
            self._engine.vocabulary.kind != "BPE" or self.init_kwargs.get(files.TIDY_BPE, False)
        )

    def stream_decoder(
        self, prompt_ids: Sequence[int] = (), skip_special_tokens: bool = False
    ) -> StreamDecoder:
        """`decoder.step(id)` gives the next piece of text, and `decoder.flush()` the last.

        `prompt_ids` are not printed. They decide the first space, and may end inside a character.
        """
        tidy = self.clean_up_tokenization if self._tidies() else None
        return StreamDecoder(self._engine, prompt_ids, skip_special_tokens, tidy, self._rows)
