"""The licence of a model, which whatever is derived from it has to carry."""

import os
from dataclasses import dataclass, field
from typing import Any

from hf_ext.storage.downloading import Place, find

LICENCE_FILES = ("LICEN[CS]E*", "NOTICE*", "USE_POLICY*")
_KEYS = ("license", "license_name", "license_link")


@dataclass(frozen=True)
class Licence:
    metadata: dict[str, Any] = field(default_factory=dict)  # for a card's header
    files: dict[str, bytes] = field(default_factory=dict)


def licence_of(place: Place) -> Licence:
    """From the card and the licence files. Where the Hub cannot give them, it points to the source's page."""
    from huggingface_hub import ModelCard

    try:
        top = find(place.name, **place.options | {"subfolder": None})
        files = {
            path.name: path.read_bytes()
            for pattern in LICENCE_FILES
            for path in top.files(pattern, likely=pattern == LICENCE_FILES[0], trust_cache=False)
        }
        card = top.file("README.md")
    except OSError:
        if os.path.exists(place.name):
            raise
        link = f"https://huggingface.co/{place.name}"
        terms = f"This model is derived from {place.name}, whose terms apply to it: {link}\n"
        return Licence(
            {"license": "other", "license_name": "as-source", "license_link": link},
            {"LICENSE": terms.encode()},
        )
    try:
        text = card.read_text("utf-8-sig") if card else ""
        header = ModelCard(text, ignore_metadata_errors=True).data.to_dict() if text.startswith("---") else {}
    except Exception as error:  # the YAML parser has a family of its own
        raise ValueError(f"{card}: its header, which names the licence, cannot be read ({error})") from None
    metadata = {key: header[key] for key in _KEYS if header.get(key)}
    if metadata and not any(name.startswith("LICEN") for name in files):
        terms = "".join(f"{key}: {value}\n" for key, value in metadata.items())
        files["LICENSE"] = f"This model is derived from one whose card gives these terms:\n\n{terms}".encode()
    return Licence(metadata, files)
