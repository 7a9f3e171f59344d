"""Finding the files of a corpus, and reading each as blocks of text."""

import gzip
import io
import lzma
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

STDIN = "-"
LFS_POINTER = "version https://git-lfs"
OPENERS: dict[str, Callable[[IO[bytes]], Any]] = {".gz": gzip.open, ".xz": lzma.open}
_BLOCK = 1 << 18
_SNIFFED = 8000  # characters; a stray NUL further on, as in a crawl, is text


def files_in(path: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    """A file itself, or all that a folder holds but what is hidden. Links are followed, though not in circles."""
    if str(path) != STDIN and not os.path.exists(path):
        broken = f"a link to {os.readlink(path)}, which is not there" if os.path.islink(path) else None
        raise FileNotFoundError(f"{str(path)[:200]}: {broken or 'no such file or folder'}")
    if not path.is_dir():
        return [path]
    if (real := path.resolve()) in above:
        return []
    visible = sorted(inner for inner in path.iterdir() if not inner.name.startswith("."))
    return [file for inner in visible for file in files_in(inner, (*above, real))]


def label_of(file: Path) -> str:
    return "standard input" if str(file) == STDIN else str(file)


def read_blocks(file: Path) -> Iterator[tuple[str, int]]:
    """Text with no BOM and with \\n for line ends, and how many stored bytes each block took."""
    with ExitStack() as stack:
        raw = sys.stdin.buffer if str(file) == STDIN else stack.enter_context(file.open("rb"))
        opener = OPENERS.get(file.suffix.lower())
        text = io.TextIOWrapper(
            stack.enter_context(opener(raw)) if opener else raw, "utf-8-sig", "surrogateescape"
        )
        stack.callback(text.detach)
        line, position = 1, 0
        while True:
            try:
                block = text.read(_BLOCK)
            except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
                raise OSError(f"{label_of(file)}: cannot be read ({error})") from None
            if not block:
                return
            if not position:
                _check_is_text(block[:_SNIFFED], file)
            if (at := first_surrogate(block)) is not None:
                line += block.count("\n", 0, at)
                raise ValueError(
                    f"{label_of(file)}, line {line}: not UTF-8 text (byte 0x{ord(block[at]) & 0xFF:02x}); "
                    "save the file as UTF-8"
                )
            line += block.count("\n")
            size = raw.tell() - position if raw.seekable() else len(block)
            position += size
            yield block, size


def _check_is_text(start: str, file: Path) -> None:
    if start.startswith(LFS_POINTER):
        raise ValueError(
            f"{label_of(file)}: not a text corpus, but a Git LFS pointer to one; run `git lfs pull`"
        )
    if "\0" in start:
        raise ValueError(
            f"{label_of(file)}: not a text corpus, as it holds NUL bytes. If it is an archive such as a .tar, "
            "unpack it; if it is UTF-16, save it as UTF-8"
        )


def first_surrogate(text: str) -> int | None:
    try:
        if not text.isascii():
            text.encode()
    except UnicodeEncodeError as error:
        return error.start
    return None
