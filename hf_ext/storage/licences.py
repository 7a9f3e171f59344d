"""The licence of a model, which whatever is derived from it has to carry."""

import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hf_ext.storage.downloading import find

LICENCE_FILES = ("LICEN[CS]E*", "NOTICE*", "USE_POLICY*")
_KEYS = ("license", "license_name", "license_link")


@dataclass(frozen=True)
class Licence:
    metadata: dict[str, Any] = field(default_factory=dict)  # for a card's header
    files: dict[str, bytes] = field(default_factory=dict)

    def write(self, folder: Path) -> None:
        for name, content in self.files.items():
            if not (folder / name).exists():
                (folder / name).write_bytes(content)


def licence_of(source: str, **hub_options: Any) -> Licence:
    """From the card and the licence files of a folder or a repository. A model built in memory has none."""
    from huggingface_hub import ModelCard

    if not source:
        return Licence()
    try:
        place = find(source, **hub_options | {"subfolder": None})
        paths = [
            path
            for pattern in LICENCE_FILES
            for path in place.files(pattern, likely=pattern == LICENCE_FILES[0], trust_cache=False)
        ]
        files = {path.name: path.read_bytes() for path in paths}
        card = path.read_text("utf-8-sig") if (path := place.file("README.md")) else ""
        header = ModelCard(card, ignore_metadata_errors=True).data.to_dict() if card.startswith("---") else {}
    except Exception as error:  # among them those of the YAML parser
        warnings.warn(f"the licence of {source} could not be read, so add it by hand ({error})", stacklevel=2)
        return Licence()
    metadata = {key: header[key] for key in _KEYS if header.get(key)}
    if metadata and not any(name.startswith("LICEN") for name in files):
        terms = "".join(f"{key}: {value}\n" for key, value in metadata.items())
        files["LICENSE"] = f"This model is derived from one whose card gives these terms:\n\n{terms}".encode()
    return Licence(metadata, files)
