"""What an embedding model expects before a query and before a document."""

from collections.abc import Mapping

from hf_ext.storage.cards import CARD_FILE
from hf_ext.storage.downloading import Place

_NAMES = {"query": ("query",), "document": ("document", "passage", "corpus")}
_E5_PROMPTS = {"query": "query: ", "document": "passage: "}


def prompts_by_role(named: Mapping[str, str], default: str | None, place: Place | None) -> dict[str, str]:
    """From its `named` prompts. The E5 models have none, and quote theirs in the card at `place`."""
    stated = {
        role: next(filter(None, map(named.get, (*names, default or ""))), "")
        for role, names in _NAMES.items()
    }
    if not any(stated.values()) and place and (card := place.file(CARD_FILE)):
        text = card.read_text("utf-8", "replace")
        if all(f'"{prompt}"' in text for prompt in _E5_PROMPTS.values()):
            return dict(_E5_PROMPTS)
    return stated
