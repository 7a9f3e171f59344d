# The C core. Arrays are bytes: ids and offsets of uint32, bounds, lengths and counts of 64 bits.
from typing import Any, NewType, TypeAlias

Pretokenizer = NewType("Pretokenizer", object)
Model = NewType("Model", object)
Encoder = NewType("Encoder", object)
Numbers = NewType("Numbers", object)
Counter = NewType("Counter", object)
Trainer = NewType("Trainer", object)

_Packed: TypeAlias = tuple[bytes, bytes]  # strings end to end, and their bounds

def instruction_sets() -> tuple[str, ...]: ...
def new_pretokenizer(
    classes: bytes, pattern: int, instructions: str, nfc_facts: bytes, added: _Packed, ids_and_flags: bytes, /
) -> Pretokenizer: ...
def split(pretokenizer: Pretokenizer, text: str, /) -> list[str]: ...
def new_model(tokens: _Packed, byte_ids: bytes, merges: bytes, whole_word_ids: bytes, /) -> Model: ...
def new_encoder(model: Model, /) -> Encoder: ...  # the caller keeps the model alive
def new_numbers(count: int, /) -> Numbers: ...
def encode(
    encoders: list[Encoder],  # one for each thread
    pretokenizer: Pretokenizer,
    texts: tuple[str, ...],
    numbers: Numbers | None,  # the ints for lists of ids; None gives one bytearray
    limit: int,  # -1 for none
    keep_last: bool,
    with_offsets: bool,
    with_ones: bool,
    split_special_tokens: bool,
    prefix: bytes,
    suffix: bytes,
    /,
) -> tuple[Any, Any, Any, bytes, bool]: ...  # see encoder.Rows
def merge_words(encoder: Encoder, words: _Packed, /) -> tuple[bytes, bytes]: ...  # ids, bounds
def pad(ids: Any, lengths: bytes, width: int, pad_id: int, left: bool, matrix: Any, mask: Any, /) -> None: ...
def decode(tokens: _Packed, ids: list[int], /) -> str: ...
def new_counter() -> Counter: ...
def count(counter: Counter, pretokenizer: Pretokenizer, texts: tuple[str, ...], /) -> None: ...
def add_counts(counter: Counter, other: Counter, /) -> None: ...
def counted(counter: Counter, /) -> tuple[bytes, bytes, bytes]: ...  # words, bounds, counts
def new_trainer(spellings: _Packed, symbols: bytes, bounds: bytes, counts: bytes, /) -> Trainer: ...
def propose(trainer: Trainer, /) -> tuple[int, int, int] | None: ...  # left, right, count
def accept_proposal(trainer: Trainer, /) -> None: ...
