"""The metadata of a GGUF file, as plain data."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Header:
    """A field is named after the method that writes it: "block_count" for `GGUFWriter.add_block_count`.

    `notes` tell the user where llama.cpp is known to behave differently from the original.
    """

    fields: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def __or__(self, other: "Header") -> "Header":
        return Header(self.fields | other.fields, self.notes + other.notes)
