"""Templates whose turns open with plain words, such as `Assistant:`, which no encoding can protect."""

import re

from hf_ext.chat.content import with_readable_content
from hf_ext.chat.controls import Controls
from hf_ext.chat.messages.data import PROBE
from hf_ext.chat.rendering import Template

_ROLES = ("system", "user", "assistant", "user")


def check_turn_words(template: Template, controls: Controls, held: str) -> None:
    """Refuses text in which a line opens as one of the template's turns does."""
    if (openers := template.learned(_openers, controls)) and (found := openers.search(held)):
        raise ValueError(
            f"the chat holds {found[1]!r} at the start of a line, which would open a turn: the template's "
            "turns are plain words, not tokens. Take it out, use a template such as chatml, or if you trust "
            "the chat, pass sanitize_control_tokens=False"
        )


def _openers(template: Template, controls: Controls) -> re.Pattern[str] | None:
    for roles in (_ROLES, _ROLES[1:]):
        chat = with_readable_content(template, [{"role": role, "content": PROBE} for role in roles])
        if len(gaps := template.attempt(chat).split(PROBE)[:-1]) >= 3:
            break
    else:
        return None
    if controls.pattern.search(gaps[-2]):  # a token stands between a question and its reply
        return None
    lines = {controls.pattern.split(gap)[-1].strip().rpartition("\n")[2].strip() for gap in gaps}
    words = sorted(line for line in lines if re.search(r"[^\W\d]", line))
    return re.compile(rf"\n[ \t]*({'|'.join(map(re.escape, words))})") if words else None
