"""What a tokenizer puts around a text: a space before it, and special tokens on either side."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from hf_ext.spec.spelling import SPACE_MARK
from hf_ext.spec.stages import Spec, steps, with_steps

Side: TypeAlias = Literal["before", "after"]
Piece: TypeAlias = dict[str, Any]  # of a TemplateProcessing

# How files converted from SentencePiece put a space before a text, and take it off again.
_PREPEND = {"type": "Prepend", "prepend": SPACE_MARK}
_MARK_SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": SPACE_MARK}
_UNMARK_SPACES = {"type": "Replace", "pattern": {"String": SPACE_MARK}, "content": " "}
_STRIP = {"type": "Strip", "content": " ", "start": 1, "stop": 0}


def with_prefix_space(spec: Spec, wanted: bool) -> Spec:
    """Steps that drop the spaces between words have no such setting, and stay as they are."""

    def changed(step: dict[str, Any]) -> dict[str, Any]:
        if "prepend_scheme" in step:
            # Where a text is not cut into words, "always" would also put a space after each added token.
            scheme = "always" if step.get("split", True) else "first"
            return step | {"prepend_scheme": scheme if wanted else "never"}
        return step | {"add_prefix_space": wanted} if "add_prefix_space" in step else step

    if adds_prefix_space(spec) == wanted:
        return spec
    for stage in ("pre_tokenizer", "post_processor", "decoder"):
        spec = with_steps(spec, stage, [changed(step) for step in steps(spec, stage)])
    normalizer = [step for step in steps(spec, "normalizer") if step != _PREPEND]
    if wanted and _MARK_SPACES in normalizer and not adds_prefix_space(spec):
        normalizer.insert(normalizer.index(_MARK_SPACES), _PREPEND)
    spec = with_steps(spec, "normalizer", normalizer)
    decoder = [step for step in steps(spec, "decoder") if step != _STRIP]
    if adds_prefix_space(spec) and _UNMARK_SPACES in decoder and {"type": "Fuse"} in decoder:
        decoder.append(_STRIP)
    return with_steps(spec, "decoder", decoder)


def adds_prefix_space(spec: Spec) -> bool:
    return _PREPEND in steps(spec, "normalizer") or any(
        step.get("add_prefix_space") or step.get("prepend_scheme", "never") != "never"
        for step in steps(spec, "pre_tokenizer")
    )


def with_wrapping_renumbered(spec: Spec, renamed: Mapping[str, str], id_of: Callable[[str], int]) -> Spec:
    """For a new vocabulary, in which some of the special tokens may have new names."""

    def entry(token: str) -> list[Any]:
        return [name := renamed.get(token, token), id_of(name)]

    def changed(step: dict[str, Any]) -> dict[str, Any]:
        if "special_tokens" not in step:
            return step | {role: entry(step[role][0]) for role in ("cls", "sep") if role in step}
        special = {}
        for old in step["special_tokens"].values():
            name, pairs = renamed.get(old["id"], old["id"]), list(map(entry, old["tokens"]))
            special[name] = {"id": name, "ids": [id_ for _, id_ in pairs], "tokens": [t for t, _ in pairs]}
        layouts = {layout: list(map(piece_of, step[layout])) for layout in ("single", "pair")}
        return step | layouts | {"special_tokens": special}

    def piece_of(piece: Piece) -> Piece:
        old = piece.get("SpecialToken")
        return _special(renamed.get(old["id"], old["id"]), old["type_id"]) if old else piece

    return with_steps(spec, "post_processor", list(map(changed, steps(spec, "post_processor"))))


def with_wrapping(spec: Spec, first: tuple[str, int], last: tuple[str, int]) -> Spec:
    """Puts these (token, id), and nothing else, around each text and each half of a pair."""
    halves = [_Text([_special(first[0])], _text(name), [_special(last[0])]) for name in "AAB"]
    return Wrapping([], halves, _entry(*first) | _entry(*last)).written_to(spec)


@dataclass
class _Text:
    before: list[Piece]
    text: Piece
    after: list[Piece]

    def pieces(self) -> list[Piece]:
        return [*self.before, self.text, *self.after]


@dataclass
class Wrapping:
    """A post-processor, to edit. What an edit does not name stays: other tokens, type ids and trimming."""

    other_steps: list[dict[str, Any]]
    texts: list[_Text]  # a single text, then the halves of a pair
    special: dict[str, Any]

    @classmethod
    def of(cls, spec: Spec) -> "Wrapping":
        others, template = as_template(spec)
        at, *more = _places(template["single"])
        places = _places(pair := template["pair"])
        if more or len(places) != 2:
            raise ValueError("the post-processor repeats a text, so its special tokens cannot be changed")
        single = _Text(template["single"][:at], template["single"][at], template["single"][at + 1 :])
        first, second = places
        # Between the halves, the second may open as a single text does. The rest closes the first.
        cut = second - len(single.before)
        if cut - first - 1 < len(single.after) or _names(pair[cut:second]) != _names(single.before):
            cut = second
        halves = [
            _Text(pair[:first], pair[first], pair[first + 1 : cut]),
            _Text(pair[cut:second], pair[second], pair[second + 1 :]),
        ]
        return cls(others, [single, *halves], dict(template["special_tokens"]))

    def add(self, side: Side, token: str, id_: int, each_half: bool = True) -> None:
        """As the outermost token of that side."""
        self.special |= _entry(token, id_)
        for text in self.texts if each_half else self.texts[:2]:
            piece = _special(token, text.text["Sequence"]["type_id"])
            getattr(text, side).insert(0 if side == "before" else len(text.after), piece)

    def remove(self, side: Side, id_: int) -> None:
        at = 0 if side == "before" else -1
        for pieces in (getattr(text, side) for text in self.texts):
            if pieces and self._ids(pieces[at]) == [id_]:
                del pieces[at]

    def replace(self, side: Side, old_id: int, token: str, id_: int) -> None:
        self.special |= _entry(token, id_)
        for pieces in (getattr(text, side) for text in self.texts):
            pieces[:] = [
                _special(token, piece["SpecialToken"]["type_id"]) if self._ids(piece) == [old_id] else piece
                for piece in pieces
            ]

    def written_to(self, spec: Spec) -> Spec:
        single, first, second = (text.pieces() for text in self.texts)
        used = _names(single + first + second)
        template = {
            "type": "TemplateProcessing",
            "single": single,
            "pair": first + second,
            "special_tokens": {name: entry for name, entry in self.special.items() if name in used},
        }
        return with_steps(spec, "post_processor", [*self.other_steps, template])

    def _ids(self, piece: Piece) -> list[int]:
        return self.special[piece["SpecialToken"]["id"]]["ids"]


def as_template(spec: Spec) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """A post-processor as its ByteLevel steps, which trim offsets, and the template that does the rest."""
    others = [step for step in steps(spec, "post_processor") if step["type"] == "ByteLevel"]
    match [step for step in steps(spec, "post_processor") if step["type"] != "ByteLevel"]:
        case []:
            return others, {"single": [_text("A")], "pair": [_text("A"), _text("B", 1)], "special_tokens": {}}
        case [{"type": "TemplateProcessing"} as template]:
            return others, template
        case [{"cls": [cls, _], "sep": [sep, _]} as step]:
            single = [_special(cls), _text("A"), _special(sep)]
            if step["type"] == "BertProcessing":
                second = [_text("B", 1), _special(sep, 1)]
            else:
                second = [_special(sep), _text("B"), _special(sep)]
                trimming = {key: step[key] for key in ("add_prefix_space", "trim_offsets")}
                others.append({"type": "ByteLevel", **trimming, "use_regex": True})
            special = _entry(*step["cls"]) | _entry(*step["sep"])
            return others, {"single": single, "pair": single + second, "special_tokens": special}
    raise ValueError("the post-processor wraps a text several times, so its special tokens cannot be changed")


def _text(name: str, type_id: int = 0) -> Piece:
    return {"Sequence": {"id": name, "type_id": type_id}}


def _special(token: str, type_id: int = 0) -> Piece:
    return {"SpecialToken": {"id": token, "type_id": type_id}}


def _entry(token: str, id_: int) -> dict[str, Any]:
    return {token: {"id": token, "ids": [id_], "tokens": [token]}}


def _places(pieces: list[Piece]) -> list[int]:
    return [at for at, piece in enumerate(pieces) if "Sequence" in piece]


def _names(pieces: list[Piece]) -> list[str]:
    return [piece["SpecialToken"]["id"] for piece in pieces if "SpecialToken" in piece]
