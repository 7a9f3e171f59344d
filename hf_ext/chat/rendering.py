"""Rendering a chat template in transformers' sandbox, with errors that name the message or the line."""

import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from inspect import isroutine
from itertools import accumulate
from traceback import walk_tb
from typing import Any, TypeVar

from jinja2 import TemplateError, TemplateSyntaxError, nodes
from transformers.utils.chat_template_utils import get_json_schema, render_jinja_template

from hf_ext.adapters.transformers import compiled_template, render_as_given
from hf_ext.chat.marks import Span, free_marks
from hf_ext.chat.messages.data import Message, named
from hf_ext.chat.messages.tools import plain_schemas

_GENERATION = re.compile(r"(\{%[-+]?\s*)generation(\s*[-+]?%\})")
_END_GENERATION = re.compile(r"(\{%[-+]?\s*)endgeneration(\s*[-+]?%\})")
_MARKING_MACRO = "{% macro mark_reply() %}{{ reply_mark + caller() + reply_mark }}{% endmacro %}\n"


Fact = TypeVar("Fact")


class ChatTemplateError(TemplateError, ValueError):
    """Also a jinja2 error, which is what callers of transformers catch."""


@dataclass(frozen=True, slots=True)
class Template:
    """A template with all that it is given besides the messages."""

    source: str
    name: str
    special_tokens: dict[str, Any]
    variables: dict[str, Any]

    def __call__(self, messages: list[Message], prompt: bool, continued: bool | str = False) -> str:
        try:
            return render_jinja_template(
                [messages],
                chat_template=self.source,
                continue_final_message=continued,
                add_generation_prompt=prompt,
                **self.special_tokens | self.variables,
            )[0][0]
        except TemplateSyntaxError as error:
            raise ChatTemplateError(f"{self.name}, line {error.lineno}: {error.message}") from error
        except Exception as error:
            # A template is code, so it can raise anything. Jinja puts its lines into the traceback.
            frames = walk_tb(error.__traceback__)
            lines = [line for frame, line in frames if frame.f_code.co_filename == "<template>"]
            if not lines:
                raise
            raise ChatTemplateError(f"{self.name}, line {lines[-1]}: {error}") from error

    def as_given(
        self, messages: list[Message], prompt: bool, variables: dict[str, Any], compiled: Any = None
    ) -> str:
        """With these variables, and with subclasses of str left as they are. Empty if the template fails."""
        given = {"tools": None, "documents": None} | self.special_tokens | variables
        try:
            compiled = compiled or compiled_template(self.source)
            return render_as_given(compiled, messages, given | {"add_generation_prompt": prompt})
        except Exception:  # a template is code, so it can raise anything
            return ""

    def attempt(self, messages: list[Message], prompt: bool = False) -> str:
        """For probing what the template does. Empty if it fails."""
        return self.as_given(messages, prompt, self.variables)

    def learned(self, probe: Callable[..., Fact], *arguments: Any) -> Fact:
        """`probe(self, *arguments)`, worked out once for this source and these names of variables."""
        given = tuple(name for name, value in self.variables.items() if value is not None)
        known, key = _facts_of(self.source), (probe, arguments, given)
        if key not in known:
            known[key] = probe(self, *arguments)
        return known[key]

    def with_variables(self, change: Callable[[Any], Any]) -> "Template":
        """A function is the program's own, and stays."""
        changed = {
            name: value if value is None or isroutine(value) else change(value)
            for name, value in self.variables.items()
        }
        return Template(self.source, self.name, self.special_tokens, changed)

    def generation_spans(self, messages: list[Message], prompt: bool, text: str) -> list[Span]:
        """What the template's {% generation %} blocks hold, if it has any.

        They are made to write marks, because transformers misplaces a block that is inside a macro.
        """
        source, blocks = _GENERATION.subn(r"\1call mark_reply()\2", self.source)
        if not blocks:
            return []
        mark = next(free_marks(text))
        source = _MARKING_MACRO + _END_GENERATION.sub(r"\1endcall\2", source)
        marking = replace(self, source=source, variables=self.variables | {"reply_mark": mark})
        pieces = marking(messages, prompt).split(mark)
        ends = list(accumulate(map(len, pieces)))
        return list(map(Span, ends[::2], ends[1::2])) if "".join(pieces) == text else []

    def blame(self, messages: list[Message], error: ChatTemplateError) -> ChatTemplateError:
        """The error, with the first message at which the template fails in that way."""

        def fails(chat: list[Message]) -> bool:
            try:
                self(chat, False)
            except ChatTemplateError as other:
                return str(other) == str(error)
            return False

        index = bisect_left(range(len(messages)), True, key=lambda last: fails(messages[: last + 1]))
        if index == len(messages) or fails([{"role": "user", "content": "Hi"}]):
            return error
        return ChatTemplateError(f"{named(index, messages[index])}: {error}")


@lru_cache(16)
def _facts_of(source: str) -> dict[Any, Any]:
    return {}


@lru_cache(16)
def literals(source: str) -> frozenset[str]:
    """The strings in a template's code."""
    constants = compiled_template(source).environment.parse(source).find_all(nodes.Const)
    return frozenset(constant.value for constant in constants if isinstance(constant.value, str))


@lru_cache(16)
def keywords(source: str) -> frozenset[str]:
    """The strings that a template looks for within others, such as "/no_think"."""
    tests = compiled_template(source).environment.parse(source).find_all(nodes.Compare)
    sought = (test.expr for test in tests if test.ops[0].op in ("in", "notin"))
    words = (it.value for it in sought if isinstance(it, nodes.Const) and isinstance(it.value, str))
    return frozenset(word for word in words if not word.isidentifier())  # those are keys of a dict


def without_generation_blocks(source: str) -> str:
    """A template that writes the same text."""
    return _END_GENERATION.sub(r"\1endif\2", _GENERATION.sub(r"\1if true\2", source))


def tool_schemas(tools: Any) -> Any:
    if isinstance(tools, list | tuple):
        tools = [get_json_schema(tool) if isroutine(tool) else tool for tool in tools]
    return plain_schemas(tools, "tools")
