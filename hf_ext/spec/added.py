"""Added tokens, and the ids that they get."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeAlias

from hf_ext.adapters.tokenizers import build_part
from hf_ext.spec.stages import Spec
from hf_ext.spec.vocabulary import Vocabulary

# An entry of "added_tokens".
Added: TypeAlias = dict[str, Any]


def added_token(content: str, special: bool = False, **flags: bool) -> Added:
    plain = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": not special}
    return (
        {"content": content}
        | {flag: flags.get(flag, value) for flag, value in plain.items()}
        | {"special": special}
    )


@dataclass(frozen=True)
class AddedTokens:
    """The added tokens of one vocabulary, by content. `plus` makes a new set."""

    vocabulary: Vocabulary
    by_content: dict[str, Added] = field(default_factory=dict)
    outside: int = 0  # how many are not in the vocabulary too
    # Of a token that is listed twice, the library still decodes the form that the first entry normalized.
    superseded: tuple[Added, ...] = ()

    def plus(self, tokens: Iterable[Added]) -> "AddedTokens":
        """As the library reads them: ids count on from the vocabulary, and a special token stays special."""
        by_content, outside, superseded = dict(self.by_content), self.outside, self.superseded
        for token in tokens:
            if not (content := token["content"]):
                continue
            if earlier := by_content.get(content):
                kept = {"id": earlier["id"], "special": earlier["special"] or token["special"]}
                if earlier["normalized"] and not token["normalized"] and content not in self.by_content:
                    superseded += (earlier,)
            elif content in self.vocabulary.ids:
                kept = {"id": self.vocabulary.ids[content]}
            else:
                kept, outside = {"id": len(self.vocabulary.tokens) + outside}, outside + 1
            by_content[content] = {"id": kept["id"]} | token | kept
        return AddedTokens(self.vocabulary, by_content, outside, superseded)

    def entries(self) -> list[Added]:
        """The list for the file."""
        earlier = {token["content"]: token for token in self.superseded}
        pairs = ((earlier.get(content), token) for content, token in self.by_content.items())
        return [entry for pair in pairs for entry in pair if entry]


def matched_texts(spec: Spec, tokens: Iterable[Added]) -> dict[str, str]:
    """By content: the text that each token matches, which is also what the decoder gets."""
    tokens = list(tokens)
    normalizes = spec.get("normalizer") and any(token["normalized"] for token in tokens)
    normalizer = _normalizer(json.dumps(spec["normalizer"])) if normalizes else None
    return {
        token["content"]: normalizer.normalize_str(token["content"])
        if normalizer and token["normalized"]
        else token["content"]
        for token in tokens
    }


@lru_cache(8)
def _normalizer(source: str) -> Any:
    """Building a Precompiled one takes longer than adding a token."""
    return build_part(normalizer=json.loads(source)).normalizer
