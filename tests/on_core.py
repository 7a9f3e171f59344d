"""Telling who answered. Without this, a silent fall back would compare the library with itself."""

from contextlib import contextmanager
from unittest.mock import patch

from hf_ext.engine.library import Library


@contextmanager
def library_rows():
    """A list of the inputs, and of the rows of ids, that our tokenizers hand to the library meanwhile."""
    rows, encode, decode = [], Library.encode, Library.decode

    def noting_encode(self, inputs, *more):
        rows.extend(inputs)
        return encode(self, inputs, *more)

    def noting_decode(self, ids, *more):
        rows.append(ids)
        return decode(self, ids, *more)

    with patch.object(Library, "encode", noting_encode), patch.object(Library, "decode", noting_decode):
        yield rows


@contextmanager
def on_core(but=0):
    """Fails if the library gets more than this many rows."""
    with library_rows() as rows:
        yield
    assert len(rows) <= but, f"the library answered {len(rows)} rows, such as {rows[0]!a:.200}"
