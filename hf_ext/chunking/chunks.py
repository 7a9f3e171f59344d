"""`hf_ext.chunk`: cutting a text into chunks that fit a model, and lose nothing."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple, overload

from hf_ext.chunking.limits import limit_of
from hf_ext.chunking.rulers import as_tokenizer, ruler_of
from hf_ext.core.chunk.cutter import Sizes, cut
from hf_ext.corpus.documents import check_text
from hf_ext.tokenizer import Tokenizer, engine_of
from hf_ext.tokenizer.arguments import whole_number

_MOST_TOKENS = 1 << 40  # more than any text has


class Chunk(NamedTuple):
    """`text` is `document[start:end]`. `tokens` counts it with the prefix and the special tokens."""

    text: str
    start: int
    end: int
    tokens: int


_as_chunk = partial(tuple.__new__, Chunk)  # `Chunk._make` without its Python frame


class Chunker:
    """`Chunker(tokenizer, 256)(text)` is `chunk(tokenizer, text, 256)`, with the settings checked once."""

    def __init__(
        self, tokenizer: Any, max_tokens: int | None = None, *, overlap: int = 0, prefix: str = ""
    ) -> None:
        self.tokenizer = as_tokenizer(tokenizer)
        if max_tokens is None:  # a SentenceTransformer knows its own
            max_tokens = getattr(tokenizer, "max_seq_length", None) or limit_of(self.tokenizer)
        self.max_tokens = whole_number(max_tokens, "max_tokens")
        self.overlap, self.prefix = whole_number(overlap, "overlap"), check_text(prefix, "prefix")

        self._ruler = ruler_of(self.tokenizer)
        special = self.tokenizer.num_special_tokens_to_add()
        limit = min(self.max_tokens, _MOST_TOKENS) - special
        room = limit - (self._ruler.count_tokens(prefix) if prefix else 0)
        taken = f"the special tokens take {special}" + f" and the prefix {limit - room}" * bool(prefix)
        if room < 1:
            raise ValueError(f"max_tokens is {max_tokens}, which leaves no room for text: {taken}")
        if self.overlap >= room:
            raise ValueError(
                f"overlap is {overlap}, but must be below {room}: of max_tokens ({max_tokens}), {taken}"
            )
        self._sizes = Sizes(prefix, limit, room, self.overlap, special)

    def __call__(self, text: str, where: str = "text") -> list[Chunk]:
        """An error starts with `where`."""
        try:
            chunks = list(map(_as_chunk, cut(text, self._ruler, self._sizes)))
        except (TypeError, UnicodeError):
            check_text(text, where)
            raise
        if chunks and (last := chunks[-1]).tokens > self.max_tokens:
            raise ValueError(
                f"{where}: character {last.start} ({last.text!r}) alone makes {last.tokens} tokens, and "
                f"max_tokens is {self.max_tokens}; raise it"
            )
        return self._with_one_bos(chunks, text)

    def _with_one_bos(self, chunks: list[Chunk], document: str) -> list[Chunk]:
        """Our tokenizers may add no bos to a text that starts with one."""
        bos = isinstance(self.tokenizer, Tokenizer) and engine_of(self.tokenizer).opening_token
        if bos and bos[0] in (self.prefix or document):
            for index, (text, start, end, _) in enumerate(chunks):
                if (self.prefix or text)[0] == bos[0] and (self.prefix + text).startswith(bos):
                    tokens = self.tokenizer.count_tokens(self.prefix + text, add_special_tokens=True)
                    chunks[index] = Chunk(text, start, end, tokens)
        return chunks


@overload
def chunk(
    tokenizer: Any, text: str, max_tokens: int | None = None, *, overlap: int = 0, prefix: str = ""
) -> list[Chunk]: ...
@overload
def chunk(
    tokenizer: Any, text: Iterable[str], max_tokens: int | None = None, *, overlap: int = 0, prefix: str = ""
) -> list[list[Chunk]]: ...
def chunk(
    tokenizer: Any, text: Any, max_tokens: int | None = None, *, overlap: int = 0, prefix: str = ""
) -> Any:
    """`chunk("intfloat/e5-small-v2", text, prefix="passage: ")`: a text's chunks, or a list for each text.

    `tokenizer` is ours, a stock one, a SentenceTransformer, or a model's name or folder. With `prefix` before
    it and the special tokens around it, each chunk has at most `max_tokens`, by default the model's limit.
    A chunk repeats up to `overlap` tokens of the one before. Cuts fall at the strongest boundary that fits:
    a Markdown heading, a paragraph, a line, a sentence, a clause, a word.
    """
    chunker = Chunker(tokenizer, max_tokens, overlap=overlap, prefix=prefix)
    if isinstance(text, str):
        return chunker(text)
    if isinstance(text, bytes | Mapping) or not isinstance(text, Iterable) or hasattr(text, "columns"):
        raise TypeError(f"text is a str or a list of them, got {type(text).__name__}")
    return [chunker(item, f"row {row}") for row, item in enumerate(text)]
