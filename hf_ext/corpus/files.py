"""One file of a corpus, wherever it is: opening it, and reading it as text."""

import bz2
import gzip
import io
import lzma
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import PurePath
from typing import IO, Any

LFS_POINTER = "version https://git-lfs"
_LONGEST_POINTER = 1024
_BLOCK = 1 << 18
_SNIFFED = 8000  # characters
_CHARACTERS_TO_A_NUL = 1000  # a stray one, as in a crawl, is text


def _open_zstd(raw: IO[bytes]) -> Any:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    # Large dumps are packed with `zstd --long=31`, which the default limit refuses.
    return zstd.open(raw, options={zstd.DecompressionParameter.window_log_max: 31})


OPENERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".gzip": gzip.open,
    ".xz": lzma.open,
    ".bz2": bz2.open,
    ".zst": _open_zstd,
    ".zstd": _open_zstd,
}
JSON, SPREADSHEETS = (".jsonl", ".ndjson", ".json"), (".csv", ".tsv")
PARQUET, ARROW = (".parquet", ".pq"), (".arrow", ".feather")
ROWS = (*JSON, *SPREADSHEETS, *PARQUET, *ARROW)
# pandas and Spark name the codec inside a Parquet file after its ending, as in x.parquet.gzip.
_PACKINGS, _PARQUET_START = (*OPENERS, ".snappy", ".brotli", ".lz4"), b"PAR1"
# Pictures, sound, video, fonts and compiled code, which lie among people's notes and sources.
NO_TEXT = (
    *(".png", ".jpg", ".jpeg", ".gif", ".webp", ".avif", ".heic", ".bmp", ".tif", ".tiff", ".ico", ".svg"),
    *(".mp3", ".wav", ".m4a", ".ogg", ".opus", ".flac", ".mp4", ".mov", ".mkv", ".webm", ".avi"),
    *(".ttf", ".otf", ".woff", ".woff2", ".pyc", ".class", ".o", ".so", ".dylib", ".dll", ".exe"),
)
# What to do about files that hold text in a form that we do not read.
_UNREAD = {
    **dict.fromkeys(
        (".pdf", ".rtf", ".doc", ".docx", ".odt", ".epub", ".ppt", ".pptx", ".odp"), "save it as UTF-8 text"
    ),
    **dict.fromkeys((".xls", ".xlsx", ".xlsm", ".ods"), "save it as CSV in UTF-8"),
    **dict.fromkeys((".zip", ".tar", ".tgz", ".7z", ".rar"), "unpack it"),
}


@dataclass(frozen=True)
class File:
    label: str
    size: int | None  # None for a pipe
    open_raw: Callable[[], AbstractContextManager[IO[bytes]]]
    on_read: Callable[[int], None] = lambda position: None  # gets how far into the stored bytes it is

    @property
    def ending(self) -> str:
        """The one that tells its form: ".csv" for "A.CSV.gz"."""
        path = PurePath(self.label.lower())
        return (path.with_suffix("") if path.suffix in _PACKINGS else path).suffix

    def check_ending(self) -> None:
        if self.ending in _UNREAD:
            raise ValueError(
                f"{self.label}: a {self.ending} file is not a text corpus; {_UNREAD[self.ending]}"
            )

    @contextmanager
    def opened(self) -> Iterator[tuple[IO[bytes], Callable[[], None]]]:
        """Its bytes, decompressed, and a function that reports progress. A failure names the file."""
        with ExitStack() as stack:
            with self._naming_failures():
                raw = stack.enter_context(self.open_raw())
                start = b""
                suffix = PurePath(self.label.lower()).suffix
                may_be_unpacked = self.ending in PARQUET and suffix in OPENERS
                if self.size is not None and (self.size < _LONGEST_POINTER or may_be_unpacked):
                    start = raw.read(_LONGEST_POINTER)
                    raw.seek(0)
            self._refuse_pointer(start.decode("latin-1"))
            opener = None if start.startswith(_PARQUET_START) else OPENERS.get(suffix)
            with self._naming_failures():
                stream = stack.enter_context(opener(raw)) if opener else raw
                yield stream, lambda: self.on_read(raw.tell()) if raw.seekable() else None

    def blocks(self) -> Iterator[str]:
        """Text with no BOM and with \\n for line ends. A byte that is not UTF-8 becomes a surrogate."""
        blocks = self._blocks()
        first = next(blocks, "")
        self._refuse_pointer(first)
        start = first[:_SNIFFED]
        if start.count("\0") > 1 + len(start) // _CHARACTERS_TO_A_NUL:
            line = start.count("\n", 0, start.index("\0")) + 1
            raise ValueError(
                f"{self.label}, line {line}: not UTF-8 text but NUL bytes, so this is not a text corpus. "
                "Save UTF-16 as UTF-8, and give any other file the ending of its form, such as .gz or "
                ".parquet"
            )
        yield first
        yield from blocks

    def _blocks(self) -> Iterator[str]:
        with self.opened() as (stream, report):
            text = io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape")
            try:
                while block := text.read(_BLOCK):
                    report()
                    yield block
            finally:
                if not text.closed:
                    text.detach()  # or it would close standard input

    def _refuse_pointer(self, start: str) -> None:
        if start.startswith(LFS_POINTER):
            raise ValueError(
                f"{self.label}: not a text corpus, but a Git LFS pointer to one; run `git lfs pull`"
            )

    @contextmanager
    def _naming_failures(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:  # each decompressor, table reader and HTTP client has its own classes
            kind = PermissionError if isinstance(error, PermissionError) else OSError
            raise kind(f"{self.label}: cannot be read ({reason_of(error)})") from error


def reason_of(error: Exception) -> str:
    return " ".join((getattr(error, "strerror", None) or str(error) or type(error).__name__).split())[:300]


def standard_input() -> File:
    return File("standard input", None, lambda: nullcontext(sys.stdin.buffer))


def lines_of(blocks: Iterable[str]) -> Iterator[str]:
    """Without their line ends."""
    pieces: list[str] = []
    for block in blocks:
        *ends, start = block.split("\n")
        if ends:
            ends[0], pieces = "".join([*pieces, ends[0]]), []
        yield from ends
        pieces.append(start)
    if last := "".join(pieces):
        yield last


def not_utf8(text: str, label: str, line: int) -> UnicodeError | None:
    """The error for a part of a file that starts at this line, if it has a bad byte."""
    if (at := first_surrogate(text)) is None:
        return None
    line += text.count("\n", 0, at)
    return UnicodeError(
        f"{label}, line {line}: not UTF-8 text (byte 0x{ord(text[at]) & 0xFF:02x}); save the file as UTF-8"
    )


def first_surrogate(text: str) -> int | None:
    try:
        if not text.isascii():
            text.encode()
    except UnicodeEncodeError as error:
        return error.start
    return None
