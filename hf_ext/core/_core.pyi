# The C core. Arrays are bytes: ids and offsets of uint32, bounds and counts of 64 bits.
from typing import Any, NewType, TypeAlias

Pretokenizer = NewType("Pretokenizer", object)
Model = NewType("Model", object)
Queue = NewType("Queue", object)
Numbers = NewType("Numbers", object)
Counter = NewType("Counter", object)
Trainer = NewType("Trainer", object)

_Packed: TypeAlias = tuple[bytes, bytes]  # strings end to end, and their bounds
_RowOptions: TypeAlias = tuple[bytes, int, int, bool, bool, bytes, bool]  # see encoder.RowOptions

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
    texts: tuple[str, ...],
    options: _RowOptions,
    numbers: Numbers | None,  # the ints for lists of ids; None gives one bytearray
    columns: int,
    /,
) -> tuple[Any, bytes, list[int], bool, int, int]: ...  # see encoder.Rows
def fill_matrix(
    matrix: Any,
    column: int,
    ids: Any,
    shapes: bytes,
    options: _RowOptions,
    width: int,
    fill: int,
    left: bool,
    /,
) -> None: ...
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
