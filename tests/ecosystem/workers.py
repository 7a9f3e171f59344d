"""What the tests send to other processes. It imports little, as each of them imports it again."""

from pathlib import Path


def fail_once(note: Path, documents, rank, world_size):
    """A datatrove step that stops task 1 part way, the first time."""
    for number, document in enumerate(documents):
        if (rank, number) == (1, 30) and not note.exists():
            note.touch()
            raise ConnectionError("the node went away")
        yield document
