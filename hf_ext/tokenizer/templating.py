"""The part of a tokenizer that holds its chat templates, and sets the package's own by name."""

import re
from typing import Any

from tokenizers import AddedToken

from hf_ext.chat.templates import TEMPLATE_NAMES, named_template
from hf_ext.tokenizer.calls import CallMethods
from hf_ext.tokenizer.rendering import Template

_CHATML_SYSTEM_TURN = re.compile(r"<\|im_start\|>system\n(.*?)<\|im_end\|>\n<\|im_start\|>user\n", re.DOTALL)


def _saved_setting(name: str, default: Any) -> Any:
    """Kept among the constructor's arguments, which every release of transformers 5 saves and loads."""

    def write(tokenizer: Any, value: Any) -> None:
        tokenizer.init_kwargs.pop(name, None)
        if value is not default:
            tokenizer.init_kwargs[name] = value

    return property(lambda tokenizer: tokenizer.init_kwargs.get(name, default), write)


class TemplateMethods(CallMethods):
    chat_template: Any
    eos_token: Any
    sanitize_control_tokens = _saved_setting("sanitize_control_tokens", False)
    chat_control_tokens = _saved_setting("chat_control_tokens", None)

    def get_chat_template(self, chat_template: str | None = None, tools: list[Any] | None = None) -> str:
        """The source of a template. A name is one of this tokenizer's, or else one of the package's."""
        if chat_template is None and self.chat_template is None:
            raise ValueError(
                "this tokenizer has no chat template; give it one with "
                f"hf_ext.set_chat_template(tokenizer, name), where name is one of {', '.join(TEMPLATE_NAMES)}"
            )
        source = super().get_chat_template(chat_template, tools)
        if not isinstance(source, str):
            raise TypeError(f"a chat template is a str, got {type(source).__name__}")
        if "{" in source:
            return source
        own = list(self.chat_template) if isinstance(self.chat_template, dict) else []
        if source not in TEMPLATE_NAMES:
            raise ValueError(
                f"{source!r:.60} is neither a Jinja template nor one of {', '.join([*own, *TEMPLATE_NAMES])}"
            )
        template = named_template(source, self._default_system())
        missing = [
            token for token in template.special_tokens + template.tags if token not in self._engine.added
        ]
        if missing or chat_template is None:
            problem = (
                f"needs the tokens {' '.join(missing)}" if missing else "is not set by assigning its name"
            )
            raise ValueError(f"{source} {problem}; call hf_ext.set_chat_template(tokenizer, {source!r})")
        return template.source

    def _template_name(self, source: str) -> str:
        templates = self.chat_template if isinstance(self.chat_template, dict) else {"": self.chat_template}
        for name, own in templates.items():
            if own is source:
                owner = f" of {self.name_or_path}" if self.name_or_path else ""
                return f"the chat template{name and f' {name!r}'}{owner}"
        return "the given chat template"

    def _default_system(self) -> str | None:
        """What the present template, if it is ChatML, says in a conversation that has no system turn."""
        source = (
            self.chat_template.get("default") if isinstance(self.chat_template, dict) else self.chat_template
        )
        try:
            text = Template(source or "", "", self.special_tokens_map, {})(
                [{"role": "user", "content": ""}], False
            )
        except ValueError:
            return None
        return turn[1] if (turn := _CHATML_SYSTEM_TURN.match(text)) else None

    def _use_template(self, name: str, system: str | None) -> None:
        """Sets one of the package's templates, with its tokens. Its stop token becomes `eos_token`."""
        template = named_template(name, self._default_system() if system is None else system)
        if not (template.stop_token or self.eos_token):
            raise ValueError(f"the template {name} ends replies with eos_token, and this tokenizer has none")
        if template.stop_token:
            wraps = self.add_eos_token
            extra = [*self.extra_special_tokens, *filter(None, [self.eos_token]), *template.special_tokens]
            self.add_special_tokens({"extra_special_tokens": list(dict.fromkeys(extra))})
            self.add_eos_token = False
            self.eos_token = template.stop_token
            self.add_eos_token = wraps
        self.add_tokens(
            [AddedToken(tag, normalized=False) for tag in template.tags if tag not in self._engine.added]
        )
        several = isinstance(self.chat_template, dict)
        self.chat_template = self.chat_template | {"default": template.source} if several else template.source
