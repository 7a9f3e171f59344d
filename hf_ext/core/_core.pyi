# The C core. Arrays are bytes: ids and offsets of uint32, bounds and counts of 64 bits.
from collections.abc import Callable
from typing import Any, NewType, TypeAlias

Pretokenizer = NewType("Pretokenizer", object)
Model = NewType("Model", object)
Queue = NewType("Queue", object)
Numbers = NewType("Numbers", object)
Counter = NewType("Counter", object)
Trainer = NewType("Trainer", object)

_Packed: TypeAlias = tuple[bytes, bytes]  # strings end to end, and their bounds
_RowOptions: TypeAlias = tuple[
    bytes, int, int, bool, bool, bytes, bool, int, int, bool, bool
]  # see encoder.RowOptions

def instruction_sets() -> tuple[str, ...]: ...
def new_pretokenizer(
    steps: tuple[tuple[int, int, bytes, bytes, bytes, bytes], ...],  # see text/steps/kinds.py
    normalizer_count: int,
    pattern: int,
    classes: bytes,
    glue: bytes,
    instructions: str,
    added: _Packed,
    ids_and_flags: bytes,
    /,
) -> Pretokenizer: ...
def split(pretokenizer: Pretokenizer, text: str, /) -> list[str] | None: ...
def new_bpe(
    tokens: _Packed, byte_ids: bytes, over_characters: bool, merges: bytes, whole_word_ids: bytes, /
) -> Model: ...
def new_wordpiece(tokens: _Packed, prefix: str, unknown: int, most_characters: int, /) -> Model: ...
def new_unigram(tokens: _Packed, scores: bytes, unknown: int, byte_ids: bytes, /) -> Model: ...
def new_queue(model: Model, /) -> Queue: ...
def encode_words(queue: Queue, words: _Packed, /) -> tuple[bytes, bytes]: ...  # ids, shapes
def new_numbers(count: int, /) -> Numbers: ...
def encode(
    queues: list[Queue],  # one for each thread
    pretokenizer: Pretokenizer,
    texts: tuple[Any, ...],  # each a str, or a tuple of words
    options: _RowOptions,
    numbers: Numbers | None,  # the ints for lists of ids; None gives bytearrays of ids and offsets
    columns: int,
    /,
) -> tuple[Any, bytes, list[int], bool, int, int, bytes]: ...  # see encoder.Rows
def short_encoder(
    idle: list[Queue],
    pretokenizer: Pretokenizer,
    options: _RowOptions,
    numbers: Numbers,
    most_characters: int,
    columns: tuple[tuple[str, int, int], ...],
    padding: tuple[Any, Any, int, int, bool] | None,
    /,
) -> Callable[[Any], dict[str, Any] | None]: ...  # see Encoder.short_encoder
def fill_matrix(
    matrix: Any,
    column: int,
    ids_or_offsets: Any,
    shapes: bytes,
    windows: bytes,
    options: _RowOptions,
    width: int,
    fill: int,
    left: bool,
    /,
) -> None: ...
def token_at(offsets: list[tuple[int, int]], first: int, end: int, character: int, /) -> int | None: ...
def decode(
    tables: tuple[_Packed, _Packed, bytes, int], rows: tuple[Any, ...], skips: bool, /
) -> list[str]: ...
def new_counter() -> Counter: ...
def count(counter: Counter, pretokenizer: Pretokenizer, texts: tuple[str, ...], /) -> None: ...
def add_counts(counter: Counter, other: Counter, /) -> None: ...
def counted(counter: Counter, /) -> tuple[bytes, bytes, bytes]: ...  # words, bounds, counts
def new_trainer(spellings: _Packed, symbols: bytes, bounds: bytes, counts: bytes, /) -> Trainer: ...
def propose(trainer: Trainer, /) -> tuple[int, int, int] | None: ...  # left, right, count
def accept_proposal(trainer: Trainer, /) -> None: ...

_Meter: TypeAlias = tuple[Queue, Pretokenizer, bool]  # see chunk/cutter.py

def count_tokens(meter: _Meter, texts: tuple[str, ...], /) -> list[int | None]: ...
def chunk(
    meter: _Meter | None,
    count_tokens: Callable[[str], int],
    token_starts: Callable[[str], bytes],
    tables: tuple[bytes, bytes],
    text: str,
    sizes: tuple[str, int, int, int, int],
    /,
) -> list[tuple[str, int, int, int]]: ...
def pool_flat(
    table: tuple[Any, ...], ids: Any, bounds: Any, vectors: Any, /
) -> None: ...  # see pool/pooling.py
def encode_and_pool(
    table: tuple[Any, ...],
    queue: Queue,
    pretokenizer: Pretokenizer,
    texts: tuple[str, ...],
    limit: int,
    keep_last: bool,
    vectors: Any,
    /,
) -> bytes: ...  # the rows that it refuses
