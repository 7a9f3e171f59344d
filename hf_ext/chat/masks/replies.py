"""Assistant masks for templates without {% generation %}.

A reply runs from the end of the generation prompt through its stop token. Both are learned from the
template, by rendering marks in place of messages. Whatever does not then fit is refused.
"""

import re
import warnings
from collections.abc import Container, Sequence
from itertools import accumulate

from hf_ext.chat.controls import Controls
from hf_ext.chat.marks import Span, free_marks
from hf_ext.chat.masks.extents import find_extents
from hf_ext.chat.messages.data import CUSTOMARY_ROLES, Message, Render, named, replaced, strings
from hf_ext.chat.turns import preamble
from hf_ext.forks import lazy

# Prompts are compared in whole tags and words: <think> and <tool_call> have nothing in common.
_ATOMS = re.compile(r"<[^<>\s]+>|\[[^\[\]\s]+\]|\w+|.", re.DOTALL)
_NAMES_OF_A_REPLY = ("assistant", "agent", "ai", "bot", "chatbot", "chatgpt", "gpt", "model")


class _Unclear(Exception):
    """Says why a reply cannot be placed."""


def check_replies(messages: list[Message], source: str) -> None:
    """Reports a message that may be a reply under another name, which a mask would leave out."""
    has_reply = any(message.get("role") == "assistant" for message in messages)
    for index, message in enumerate(messages):
        role = str(message.get("role", "user"))
        if role in ("user", "assistant", *CUSTOMARY_ROLES):
            continue
        known = f'"{role}"' in source or f"'{role}'" in source
        if known and "endgeneration" in source:
            continue  # the template's own blocks decide
        if not has_reply or role.strip().casefold() in _NAMES_OF_A_REPLY:
            raise ValueError(f'cannot mask {named(index, message)}: replies must have the role "assistant"')
        if not known:
            warnings.warn(
                f'the mask leaves out the role {role!r:.40}; replies have the role "assistant"', stacklevel=2
            )


def reply_spans(
    render: Render, messages: list[Message], text: str, prompt: bool, controls: Controls, eos: str | None
) -> list[Span]:
    """The characters of each assistant message in `text`, which is `render(messages, prompt)`."""
    replies = [index for index, message in enumerate(messages) if message.get("role") == "assistant"]
    finder = _Finder(render, messages, text, prompt, controls, eos)
    spans: list[Span] = []
    for index in replies:
        try:
            spans.append(finder.span(index, spans[-1].end if spans else 0))
        except (_Unclear, ValueError) as reason:
            raise ValueError(
                f"cannot mask {named(index, messages[index])}: {reason}. "
                "Put {% generation %} and {% endgeneration %} around replies in the template"
            ) from None
    return spans


def through_eos(span: Span, text: str, eos: str | None) -> Span:
    """A {% generation %} block that stops just short of its stop token would teach a model never to end."""
    if eos and text.startswith(eos, span.end) and not text.endswith(eos, span.start, span.end):
        return Span(span.start, span.end + len(eos))
    return span


def token_mask(
    spans: Sequence[Span], ids: Sequence[int], offsets: Sequence[Sequence[int]], added_ids: Container[int]
) -> list[int]:
    """1 for each token that overlaps a span, but for an added token that only swallowed its whitespace."""
    mask = [0] * len(ids)
    pending = iter(spans)
    span = next(pending, None)
    for position, (start, end) in enumerate(offsets):
        while span and start >= span.end:
            span = next(pending, None)
        if span is None:
            break
        if end > span.start and (start >= span.start or end >= span.end or ids[position] not in added_ids):
            mask[position] = 1
    return mask


def _shared(first: str, second: str) -> str:
    pairs = zip(_ATOMS.finditer(first), _ATOMS.finditer(second), strict=False)
    return first[: next((a.start() for a, b in pairs if a[0] != b[0]), min(len(first), len(second)))]


class _Finder:
    def __init__(
        self,
        render: Render,
        messages: list[Message],
        text: str,
        prompt: bool,
        controls: Controls,
        eos: str | None,
    ) -> None:
        self.render, self.messages, self.text, self.prompt = render, messages, text, prompt
        self.controls, self.eos = controls.pattern, eos
        # The template may leave out of this text a message that it writes in another.
        self.mark = next(
            free_marks(text + "".join(part for message in messages for part in strings(message)))
        )
        self.openings: dict[str, str] = {}
        self.call_stops: set[str] = set()

    def span(self, index: int, floor: int) -> Span:
        own = self.extents[index]
        if own is None:
            raise _Unclear("the template does not write it")
        floor, ceiling = max(floor, self.rooms[index].start), self.rooms[index].end
        if floor > own.start or ceiling < own.end:
            raise _Unclear("the template mixes it with other messages")
        span = Span(self.start(index, floor, own.start), self.end(index, own.end, ceiling))
        held = "".join(strings(self.messages[index]))
        if self.eos and self.text.count(self.eos, span.start, own.end) > held.count(self.eos):
            raise _Unclear("the template writes it as several turns")
        return span

    @lazy
    def extents(self) -> list[Span | None]:
        return find_extents(self.render, self.messages, self.text, self.prompt, self.mark)

    @lazy
    def rooms(self) -> dict[int, Span]:
        """For each message that is written: from the end of those before it to the start of the next."""
        placed = sorted((extent, index) for index, extent in enumerate(self.extents) if extent)
        floors = accumulate((extent.end for extent, _ in placed), max, initial=0)
        ceilings = [*(extent.start for extent, _ in placed[1:]), len(self.text)]
        return {index: Span(*room) for (_, index), *room in zip(placed, floors, ceilings, strict=False)}

    def sample(self, roles: Sequence[str], prompt: bool) -> list[str]:
        """What the template writes after each of these messages."""
        turns = [{"role": role, "content": self.mark} for role in roles]
        pieces = self.render([*preamble(self.messages), *turns], prompt).split(self.mark)[1:]
        if len(pieces) != len(roles):
            raise _Unclear("the template does not write each message once")
        return pieces

    @lazy
    def gaps(self) -> list[str]:
        return self.sample(("user", "assistant", "user", "assistant"), False)

    @lazy
    def header(self) -> str:
        """What opens a reply, such as "<|im_start|>assistant\\n". Some templates have nothing."""
        before_reply, closing = self.gaps[0], self.sample(["user"], False)[0]
        prompted = self.openings["user"] = self.sample(["user"], True)[0]
        opening = _shared(prompted, before_reply)
        closing = _shared(closing, before_reply)
        if len(opening.rstrip()) <= len(closing) or not self.is_prefill(
            prompted[len(opening) :], before_reply
        ):
            opening = self.openings["user"] = before_reply.rstrip(" ")
        return opening[len(closing) :]

    @staticmethod
    def is_prefill(rest: str, written: str) -> bool:
        """Whether the end of a prompt, which past turns lack, only starts the reply, as <think> does."""
        atoms = [atom for atom in _ATOMS.findall(rest) if not atom.isspace()]
        return not atoms or (not any(map(str.isalnum, atoms)) and not written.rstrip().endswith(atoms[-1]))

    def opening(self, index: int) -> str:
        """What a prompt has after the words of message `index`."""
        role = self.messages[index].get("role", "")
        if role not in self.openings:
            prefix = replaced(self.messages[: index + 1], index, content=self.mark)
            self.openings[role] = self.render(prefix, True).rpartition(self.mark)[2]
        return self.openings[role]

    def start(self, index: int, floor: int, first: int) -> int:
        header, gap = self.header, self.text[floor:first]
        previous = self.extents[index - 1] if index else None
        if previous and previous.end == floor:
            # The earlier message may or may not have kept its last whitespace.
            opening, written = self.opening(index - 1).lstrip(), gap.lstrip()
            shared = _shared(opening, written)
            rest = written[len(shared) :]
            if (shared or not opening) and (
                header.strip() in shared or (shared == opening and header not in rest)
            ):
                return first - len(rest)
        if header and header in gap:
            return floor + gap.rindex(header) + len(header)
        if self.messages[index].get("tool_calls"):
            raise _Unclear("nothing shows where its tool calls begin")
        return first

    @lazy
    def stops(self) -> set[str]:
        """The tokens that end a plain reply. The last reply of a chat may have its own."""
        middle, last = (self.controls.findall(self.gaps[at]) for at in (1, 3))
        if not last:
            raise _Unclear("the template ends a reply with no stop token of this tokenizer")
        if self.eos and self.eos in middle and self.eos in last:
            return {self.eos}
        # A lone token between a reply and the next message opens that message.
        in_its_place = len(middle) > 1 and self.gaps[1].find(middle[0]) == self.gaps[3].find(last[0])
        return {last[0], middle[0]} if in_its_place else {last[0]}

    def end(self, index: int, last: int, ceiling: int) -> int:
        following = list(self.controls.finditer(self.text, last, ceiling))
        stops = self.stops
        if self.messages[index].get("tool_calls") and not any(token[0] in stops for token in following):
            if not any(token[0] in self.call_stops for token in following):
                self.call_stops.update(
                    self.controls.findall(self.render(self.messages[: index + 1], False))[-1:]
                )
            stops = self.call_stops
        for token in following:
            if token[0] in stops:
                return token.end()
        raise _Unclear("no stop token follows it")
