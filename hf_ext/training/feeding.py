"""Feeding a corpus to a trainer, with progress bars on stderr if asked."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from typing import Any

from rich.console import Console
from rich.progress import Progress

from hf_ext.corpus.documents import Source, check_text, read_documents
from hf_ext.training.merging import Corpus


@contextmanager
def feeding(
    source: Source | Mapping[str, int], field: str | None, show_progress: bool
) -> Iterator[tuple[Corpus, Callable[[int, int], None]]]:
    """Gives the corpus, and a function to call with the tokens learned so far and their total."""
    console = Console(stderr=True, quiet=not show_progress)
    with Progress(console=console, disable=not show_progress, redirect_stdout=False) as bars:
        reading, learning = bars.add_task("Reading", total=None), bars.add_task("Learning", total=None)

        def on_read(done: int, total: int | None) -> None:
            bars.update(reading, completed=done, total=total)

        def on_token(done: int, total: int) -> None:
            bars.update(learning, completed=done, total=total)

        yield _word_counts(source) or read_documents(source, field, on_read=on_read), on_token
        for bar in (reading, learning):
            bars.update(bar, completed=1, total=1)


def _word_counts(source: Any) -> dict[str, int] | None:
    if not isinstance(source, Mapping) or not all(isinstance(count, Integral) for count in source.values()):
        return None
    for word, count in source.items():
        check_text(word, "a word of the counts")
        if count < 0:
            raise ValueError(f"the count of {word!r} is {count}; counts cannot be negative")
    if sum(len(word) * int(count) for word, count in source.items()) >= 2**62:
        raise ValueError("the counts add up to more than 64 bits can hold")
    if not any(source.values()):
        raise ValueError("the corpus is empty")
    return {word: int(count) for word, count in source.items() if count}
