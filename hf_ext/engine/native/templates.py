"""A file's post-processor as the core's templates, and its trimming of offsets."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from hf_ext.core.base.packed import uint32s
from hf_ext.core.encode.encoder import TEXT_PLACES
from hf_ext.core.text.unicode import members
from hf_ext.engine.native import Unsupported
from hf_ext.spec.stages import Spec, steps
from hf_ext.spec.wrapping import as_template


class Template(NamedTuple):
    parts: bytes  # as in RowOptions
    special_count: int


class Templates:
    def __init__(self, spec: Spec) -> None:
        try:
            others, template = as_template(spec)
        except ValueError:
            raise Unsupported("its post-processor wraps a text several times") from None
        self.trimmings = [step for step in others if step["trim_offsets"]]
        kinds = [step["type"] for step in steps(spec, "post_processor")]
        # With a step after the one that adds special tokens, the library gives those sequence ids too.
        self.numbers_texts = set(kinds[:-1]) <= {"ByteLevel"}
        # In the library, the later windows of a pair's second text have type id 1, whatever the template
        # says. Only RoBERTa's post-processor resets it, and only when it adds special tokens.
        self.resets_overflow_types = "RobertaProcessing" in kinds
        # By whether the rows are pairs, and whether they get special tokens.
        self.by_call = {
            (pairs, special): _template(
                template["pair" if pairs else "single"], template["special_tokens"], pairs, special
            )
            for pairs in (False, True)
            for special in (False, True)
        }


def _template(
    pieces: list[dict[str, Any]], tokens: dict[str, Any], pairs: bool, special: bool
) -> Template | None:
    """None unless it has each text once."""
    parts: list[tuple[int, int]] = []
    for piece in pieces:
        if text := piece.get("Sequence"):
            parts.append((TEXT_PLACES[text["id"] == "B"], text["type_id"]))
        elif special:
            token = piece["SpecialToken"]
            if token["id"] not in tokens or max(tokens[token["id"]]["ids"], default=0) >= TEXT_PLACES[0]:
                return None
            parts += [(id_, token["type_id"]) for id_ in tokens[token["id"]]["ids"]]
    if any(type_id >= 2**31 for _, type_id in parts):
        return None
    places = TEXT_PLACES[: 1 + pairs]
    if tuple(sorted(id_ for id_, _ in parts if id_ in TEXT_PLACES)) != places:
        return None
    return Template(uint32s(number for part in parts for number in part), len(parts) - len(places))


def margins_of(tokens: Sequence[str]) -> bytes:
    """How many spaces each token starts and ends with. The library counts `Ġ` as one in any vocabulary."""
    spaces = "Ġ" + "".join(map(chr, members("space")))
    return uint32s(
        len(token) - len(rest) for token in tokens for rest in (token.lstrip(spaces), token.rstrip(spaces))
    )
