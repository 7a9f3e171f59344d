"""The chat templates that ship with the package, by name."""

import json
import re
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

_CHATML = ("<|im_start|>", "<|im_end|>")
_TOOL_TAGS = ("<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>")
_TOKENS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "chatml": (_CHATML, ()),
    "chatml-tools": (_CHATML, _TOOL_TAGS),
    "plain": ((), ()),
}
TEMPLATE_NAMES = tuple(_TOKENS)
_CHATML_SYSTEM_TURN = re.compile(r"<\|im_start\|>system\n(.*?)<\|im_end\|>\n<\|im_start\|>user\n", re.DOTALL)


@dataclass(frozen=True)
class NamedTemplate:
    source: str
    special_tokens: tuple[str, ...]
    tags: tuple[str, ...]  # added tokens that are not special, so a decoded reply still shows its tool calls
    stop_token: str | None  # None if replies end in the tokenizer's own eos_token
    response_template: dict[str, Any] | None = None  # what `parse_response` needs to read a reply


def named_template(name: str, system: str | None = None) -> NamedTemplate:
    """`named_template("chatml").source`. `system` opens the conversations that have no system turn."""
    if name not in TEMPLATE_NAMES:
        raise ValueError(
            f"there is no chat template named {name!r:.60}; choose from {', '.join(TEMPLATE_NAMES)}"
        )
    source = (files("hf_ext.templates") / "chat" / f"{name}.jinja").read_text("utf-8")
    if system:
        # A JSON string is also a Jinja string, so nothing in it is read as template code.
        source = f"{{%- set default_system = {json.dumps(system, ensure_ascii=False)} %}}\n{source}"
    special, tags = _TOKENS[name]
    return NamedTemplate(source, special, tags, special[-1] if special else None, _response_template(name))


def _response_template(name: str) -> dict[str, Any] | None:
    if name == "plain":  # it has no calls to parse, and its stop token differs from one tokenizer to the next
        return None
    fields: dict[str, Any] = {
        "content": {"close": _CHATML[1], "content": "text", "content_args": {"strip": False}}
    }
    if name == "chatml-tools":
        fields["tool_calls"] = {
            "open_pattern": r"\n?<tool_call>",
            "close": "</tool_call>",
            "repeats": True,
            "content": "json",
            "transform": {"type": "function", "function": "{content}"},
        }
    defaults = {"role": "assistant", "content": ""}
    return {"defaults": defaults, "start_anchor": "<|im_start|>assistant\n", "fields": fields}


def default_system(text: str) -> str | None:
    """What the system turn says, if `text` is a ChatML chat that opens with one."""
    return turn[1] if (turn := _CHATML_SYSTEM_TURN.match(text)) else None
