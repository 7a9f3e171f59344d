"""Proving in one rendering that every control token of a chat is the template's own.

The template is compiled with a mark in place of the first character of each token that it spells out. A token
that then appears without its mark came from the caller, or was put together. Only such chats need origins.py.
"""

import re
from functools import lru_cache, partial
from typing import Any

from jinja2 import nodes
from jinja2.runtime import LoopContext

from hf_ext.adapters.transformers import compiled_template
from hf_ext.chat.controls import Controls
from hf_ext.chat.marks import as_json, free_marks
from hf_ext.chat.messages.data import Message
from hf_ext.chat.rendering import Template

_LOOP_COUNTERS = frozenset(("first", "last", "index", "index0", "revindex", "revindex0", "length"))


class MarkedTemplate:
    def __init__(self, controls: Controls, source: str) -> None:
        self._pattern = controls.pattern
        firsts = sorted({token[0] for token in controls.tokens})
        self._marks = dict(zip(firsts, free_marks(source), strict=False))
        self._names = {token: self._marks[token[0]] + token[1:] for token in controls.tokens}
        environment = compiled_template(source).environment.overlay()
        environment.getattr = partial(_attribute, environment.getattr)
        tree = environment.parse(source)
        for node in tree.find_all((nodes.Const, nodes.TemplateData)):
            field = "value" if isinstance(node, nodes.Const) else "data"
            if isinstance(text := getattr(node, field), str):
                setattr(node, field, self._marked(text))
        self._compiled = environment.from_string(tree)
        self._compiled.globals = dict(self._compiled.globals)  # a ChainMap is slow to copy for each chat
        # A mark that does not start a whole token was escaped or cut off by the template.
        self._damaged = [
            re.compile(f"{mark}(?!{'|'.join(re.escape(t[1:]) for t in controls.tokens if t[0] == first)})")
            for first, mark in self._marks.items()
        ]
        self._escapes = [as_json(mark) for mark in self._marks.values()]
        self._special = lru_cache(64)(self._marked)

    def _marked(self, text: str) -> str:
        return self._pattern.sub(lambda token: self._names[token[0]], text)

    def render(self, template: Template, messages: list[Message], prompt: bool, held: str) -> str | None:
        """The chat's text, or None if there is any doubt. `held` is all the caller's text, with no token."""
        if any(mark in held for mark in self._marks.values()):
            return None
        special = {role: self._special(str(token)) for role, token in template.special_tokens.items()}
        text = template.as_given(messages, prompt, special | template.variables, self._compiled)
        if not text or self._pattern.search(text):
            return None
        if any(damage.search(text) for damage in self._damaged) or any(map(text.__contains__, self._escapes)):
            return None
        for first, mark in self._marks.items():
            text = text.replace(mark, first)
        return text


def _attribute(sandboxed: Any, owner: Any, name: str) -> Any:
    """The sandbox always allows `loop.first` and the like, but its checks take half of a rendering's time."""
    if type(owner) is LoopContext and name in _LOOP_COUNTERS:
        return getattr(owner, name)
    return sandboxed(owner, name)


marked_template = lru_cache(16)(MarkedTemplate)
