"""`TokenEmbedding`: an embedding matrix (a table, for short) that knows its tokenizer."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import nn
from transformers import PreTrainedTokenizerBase

from hf_ext.embedding import geometry
from hf_ext.embedding.checkpoint import TABLE_FILE, TABLE_KEY, locate_table, read_table
from hf_ext.embedding.placement import read_weight
from hf_ext.embedding.static_folder import is_static, tokenizer_place
from hf_ext.storage import cards, uploading
from hf_ext.storage.downloading import Place, find
from hf_ext.storage.staging import save_staged
from hf_ext.tokenizer.kinds import load_pipeline


class Neighbour(NamedTuple):
    """A token near the one asked about."""

    id: int
    text: str
    cosine: float


class TokenEmbedding(nn.Embedding):
    """An `nn.Embedding` that can be asked about text. It computes and saves as an ordinary table.

    Wherever a method takes a token, pass an id or a text. A text stands for the mean of its tokens' rows.

    >>> table = TokenEmbedding.from_pretrained("HuggingFaceTB/SmolLM2-135M")
    >>> table.cosine(" cat", " dog") > table.cosine(" cat", " ship")
    True
    """

    tokenizer: PreTrainedTokenizerBase | None = None

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        *args: Any,
        tokenizer: PreTrainedTokenizerBase | None = None,
        **options: Any,
    ) -> None:
        check_fit(num_embeddings, tokenizer)
        super().__init__(num_embeddings, embedding_dim, *args, **options)
        self.tokenizer = tokenizer

    @classmethod
    def from_pretrained(  # type: ignore[override]
        cls,
        embeddings: torch.Tensor | str | os.PathLike[str],
        freeze: bool = True,
        *,
        tokenizer: PreTrainedTokenizerBase | None = None,
        **options: Any,
    ) -> Self:
        """Read only the table and the tokenizer of a folder or a Hub repository, or wrap a tensor.

        With a name, `options` go to the download (`revision`, `token`); with a tensor, to `nn.Embedding`.
        """
        if isinstance(embeddings, str | os.PathLike):
            place = find(embeddings, **options)
            embeddings, options = _read_tensor(place), {}
            if tokenizer is None:
                tokenizer = load_pipeline(tokenizer_place(place))
        if not isinstance(embeddings, torch.Tensor):
            raise TypeError(f"expected a model name, a folder or a tensor, not {type(embeddings).__name__}")
        if embeddings.dim() != 2:
            raise ValueError(f"a table has 2 dimensions, but this tensor has shape {tuple(embeddings.shape)}")
        rows, width = embeddings.shape
        return cls(rows, width, _weight=embeddings, _freeze=freeze, tokenizer=tokenizer, **options)

    def save_pretrained(self, save_directory: str | os.PathLike[str], **_: Any) -> None:
        """Write the table and the tokenizer, for `from_pretrained` to read."""
        tokenizer = self._require_tokenizer()

        def write(stage: Path) -> None:
            save_file({TABLE_KEY: self._table().contiguous()}, stage / TABLE_FILE, {"format": "pt"})
            tokenizer.save_pretrained(stage)

        save_staged(Path(save_directory), "", write)

    def push_to_hub(self, repo_id: str, **options: Any) -> str:
        """Upload the table, the tokenizer and a card: `table.push_to_hub("me/table", private=True)`."""

        def fill(folder: Path, name: str) -> None:
            self.save_pretrained(folder)
            cards.write_card(
                folder,
                "embedding.md",
                name,
                {"tags": ["embeddings"]},
                table=self._table(),
                tokens=len(self._require_tokenizer()),
            )

        return uploading.push(repo_id, fill, **options)

    def cosine(self, a: int | str, b: int | str) -> float:
        """The cosine between two tokens: `table.cosine(" cat", " dog")`."""
        first, second = self._vectors([a, b])
        return geometry.cosine(first, second)

    def neighbours(self, token: int | str, count: int = 10) -> list[Neighbour]:
        """The tokens with the highest cosine to this one, best first: `table.neighbours(" cat", 5)`."""
        tokenizer = self.tokenizer
        found = geometry.nearest(self._used_rows(), self._vectors([token])[0], count, self._ids(token))
        return [
            Neighbour(row, "" if tokenizer is None else str(tokenizer.decode([row])), cosine)
            for row, cosine in found
        ]

    def project(self, tokens: Iterable[int | str] | None = None) -> torch.Tensor:
        """One point in the plane for each token, or for the whole vocabulary: `table.project(words)`."""
        if isinstance(tokens, str):
            raise TypeError(f"expected a list of tokens, not the one text {tokens!r}")
        rows = self._used_rows() if tokens is None else self._vectors(tokens)
        return torch.from_numpy(geometry.project(rows))

    def _table(self) -> torch.Tensor:
        return read_weight(self)

    def _used_rows(self) -> geometry.Rows:
        """The table without the spare rows that no token owns."""
        used = self.num_embeddings if self.tokenizer is None else rows_needed(self.tokenizer)
        return self._table()[:used].float().cpu().numpy()

    def _vectors(self, tokens: Iterable[int | str]) -> geometry.Rows:
        table = self._table()
        means = [table[self._ids(token)].float().mean(0) for token in tokens]
        if not means:
            raise ValueError("the list of tokens is empty")
        return torch.stack(means).cpu().numpy()

    def _ids(self, token: int | str) -> list[int]:
        if isinstance(token, str):
            ids: list[int] = self._require_tokenizer().encode(token, add_special_tokens=False)
        elif hasattr(token, "__index__"):
            ids = [int(token)]
        else:
            raise TypeError(f"a token is an id or a text, not {type(token).__name__}")
        if not ids:
            raise ValueError(f"the text {token!r} has no tokens")
        for row in ids:
            if not 0 <= row < self.num_embeddings:
                raise ValueError(f"id {row} is outside the table, which has {self.num_embeddings} rows")
        return ids

    def _require_tokenizer(self) -> PreTrainedTokenizerBase:
        if self.tokenizer is None:
            raise ValueError("this table has no tokenizer; pass tokenizer= when you make or attach it")
        return self.tokenizer


def _read_tensor(place: Place) -> torch.Tensor:
    if is_static(place):
        return torch.from_numpy(read_table(place))
    path, key = locate_table(place)
    with safe_open(path, framework="pt") as file:
        return file.get_tensor(key)


def rows_needed(tokenizer: PreTrainedTokenizerBase) -> int:
    """One more than the highest id, which exceeds `len(tokenizer)` where ids have gaps."""
    if not isinstance(tokenizer, PreTrainedTokenizerBase):
        raise TypeError(f"expected a tokenizer, not {type(tokenizer).__name__}")
    return max(tokenizer.get_vocab().values(), default=-1) + 1


def check_fit(rows: int, tokenizer: PreTrainedTokenizerBase | None) -> None:
    """Refuse a tokenizer that can give an id which the table lacks.

    Some published models have special tokens past the end of their table, such as BART's <mask>. Those pass.
    """
    if tokenizer is None or (needed := rows_needed(tokenizer)) <= rows:
        return
    special = {id_ for id_, token in tokenizer.added_tokens_decoder.items() if token.special}
    if not special.issuperset(range(rows, needed)):
        raise ValueError(
            f"the tokenizer and the model do not match: the tokenizer needs {needed:,} rows and the table "
            f"has {rows:,}; load both from one place, or call hf_ext.grow_embeddings after adding tokens"
        )
