"""Finding the replies in a rendered chat, for the assistant mask.

A reply runs from the end of the generation prompt through its stop token. Where the template has no
{% generation %} blocks, both are learned from it, and whatever does not then fit is refused.
"""

import re
import warnings
from bisect import bisect_right
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, takewhile

from hf_ext.chat.content import with_readable_content
from hf_ext.chat.controls import Controls
from hf_ext.chat.marks import Span, free_marks, shared_length
from hf_ext.chat.masks.extents import find_extents
from hf_ext.chat.masks.frames import Frame, shared_start
from hf_ext.chat.masks.results import find_results, items_of, own_steps, step_for, without
from hf_ext.chat.masks.weights import unlearned_replies
from hf_ext.chat.messages.data import CUSTOMARY_ROLES, Message, named, replaced, strings
from hf_ext.chat.rendering import Template
from hf_ext.chat.turns import preamble
from hf_ext.forks import lazy

_NAMES_OF_A_REPLY = ("assistant", "agent", "ai", "bot", "chatbot", "chatgpt", "gpt", "model")
BLOCKS_ADVICE = ". Put {% generation %} and {% endgeneration %} around replies in the template"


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
    template: Template, messages: list[Message], text: str, prompt: bool, controls: Controls
) -> list[Span]:
    """The characters to learn in `text`, which is `template(messages, prompt)`."""
    finder = _Finder(template, messages, text, prompt, controls.pattern)
    blocks = template.generation_spans(messages, prompt, text)
    return finder.within_blocks(blocks) if blocks else finder.without_blocks()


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


class _Finder:
    def __init__(
        self, template: Template, messages: list[Message], text: str, prompt: bool, controls: re.Pattern[str]
    ) -> None:
        self.template, self.messages, self.text, self.prompt = template, messages, text, prompt
        self.controls = controls
        self.eos = (template.special_tokens | template.variables).get("eos_token")
        self.replies = [at for at, message in enumerate(messages) if message.get("role") == "assistant"]
        self.unlearned = unlearned_replies(messages)
        self.endings: dict[tuple[str, bool], str] = {}
        self.call_stops: set[str] = set()

    def without_blocks(self) -> list[Span]:
        spans, floor = [], 0
        for index in self.replies:
            with self.naming(index, BLOCKS_ADVICE):
                span, results = self.span(index, floor)
            floor = span.end
            spans += [] if index in self.unlearned else without(span, results)
        return spans

    def within_blocks(self, blocks: list[Span]) -> list[Span]:
        """The template's {% generation %} blocks, less tool results and the replies that are not learned."""
        spans = list(map(self.through_eos, blocks))
        for index in self.replies:
            steps = list(own_steps(self.messages[index]))
            if not steps and index not in self.unlearned:
                continue
            with self.naming(index):
                own, room = self.place(index, 0)
                holes = find_results(self.render, steps, self.text, Span(own.start, room.end))
                if index in self.unlearned:
                    holes = self.blocks_of(own, room, spans)
            spans = [piece for span in spans for piece in without(span, holes)]
        return spans

    def through_eos(self, span: Span) -> Span:
        """A block that stops just short of its stop token would teach a model never to end."""
        if self.eos and self.text.startswith(self.eos, span.end) and not self.text.endswith(self.eos, *span):
            return Span(span.start, span.end + len(self.eos))
        return span

    def blocks_of(self, own: Span, room: Span, blocks: list[Span]) -> list[Span]:
        """Those between the words of the messages before and after a reply."""
        mine = [block for block in blocks if room.start <= block.start and block.end <= room.end]
        if any(block.start < own.end and own.start < block.end for block in {*blocks} - {*mine}):
            raise ValueError(
                "it is not to be learned, but shares a {% generation %} block with another message"
            )
        return mine

    @contextmanager
    def naming(self, index: int, advice: str = "") -> Iterator[None]:
        try:
            yield
        except ValueError as reason:
            raise ValueError(f"cannot mask {named(index, self.messages[index])}: {reason}{advice}") from None

    def render(self, messages: list[Message], prompt: bool) -> str:
        return self.template(with_readable_content(self.template, messages), prompt)

    @lazy
    def mark(self) -> str:
        # The template may leave out of this text a message that it writes in another.
        return next(free_marks(self.text + "".join(strings(self.messages))))

    @lazy
    def frame(self) -> Frame:
        return Frame(self.render, preamble(self.messages), self.mark, self.controls, self.eos)

    @lazy
    def extents(self) -> list[Span | None]:
        return find_extents(self.render, self.messages, self.text, self.prompt, self.mark)

    def inner_results(self, index: int) -> list[int]:
        """The tool messages after a reply that the template writes before the reply's last word."""
        own, later = self.extents[index], range(index + 1, len(self.messages))
        results = takewhile(lambda at: self.messages[at].get("role") == "tool", later)
        return [at for at in results if own and (it := self.extents[at]) and own.start <= it.start < own.end]

    @lazy
    def rooms(self) -> dict[int, Span]:
        """For each message that is written: from the end of those before it to the start of the next."""
        inner = {at for index in self.replies for at in self.inner_results(index)}
        placed = sorted((extent, at) for at, extent in enumerate(self.extents) if extent and at not in inner)
        floors = accumulate((extent.end for extent, _ in placed), max, initial=0)
        ceilings = [*(extent.start for extent, _ in placed[1:]), len(self.text)]
        return {index: Span(*room) for (_, index), *room in zip(placed, floors, ceilings, strict=False)}

    def place(self, index: int, floor: int) -> tuple[Span, Span]:
        """The reply's own words, and the room around them."""
        if (own := self.extents[index]) is None:
            raise ValueError("the template does not write it")
        room = Span(max(floor, self.rooms[index].start), self.rooms[index].end)
        if room.start > own.start or room.end < own.end:
            raise ValueError("the template mixes it with other messages")
        return own, room

    def span(self, index: int, floor: int) -> tuple[Span, list[Span]]:
        """All of the reply, which starts at `floor` or later, and the tool results within it."""
        message, (own, room) = self.messages[index], self.place(index, floor)
        steps = list(own_steps(message))
        if inner := self.inner_results(index):
            steps.append(step_for(message, [self.messages[at] for at in inner]))
        results = find_results(self.render, steps, self.text, Span(own.start, room.end))
        start = self.start(index, room.start, own.start, follows_reply=0 < floor == room.start)
        if results and results[-1].end >= own.end:
            end = results[-1].end
        else:
            end = self.end(index, own.end, room.end, _ends_in_calls(message) and not results)
        held = "".join(strings([message, *(self.messages[at] for at in inner)]))
        if self.eos and self.text.count(self.eos, start, own.end) > held.count(self.eos):
            raise ValueError("the template writes it as several turns")
        return Span(start, end), results

    def ending(self, index: int, prompt: bool) -> str:
        """What the template writes after the words of a message like this one, if it is the last."""
        role = self.messages[index].get("role", "")
        if (role, prompt) == ("user", True):
            return self.frame.opening
        if (role, prompt) not in self.endings:
            prefix = replaced(self.messages[: index + 1], index, content=self.mark)
            self.endings[role, prompt] = self.render(prefix, prompt).rpartition(self.mark)[2]
        return self.endings[role, prompt]

    def start(self, index: int, floor: int, first: int, follows_reply: bool) -> int:
        """Where the reply begins, between `floor` and its `first` word."""
        header, gap = self.frame.header, self.text[floor:first]
        previous = self.extents[index - 1] if index else None
        # The earlier message may or may not have kept its last whitespace.
        written, follows_message = gap.lstrip(), bool(previous and previous.end == floor)
        if follows_message:
            opening = self.ending(index - 1, True).lstrip()
            shared = shared_start(opening, written)
            rest = written[len(shared) :]
            if (shared or not opening) and (
                header.strip() in shared or (shared == opening and header not in rest)
            ):
                return first - len(rest)
        if header and header in gap:
            return floor + gap.rindex(header) + len(header)
        # There is no header, so the model goes on within its turn.
        if follows_message and self.messages[index - 1].get("role") == "tool":
            closing = self.ending(index - 1, False).lstrip()
            if written.startswith(closing) and closing + header == opening:
                return first - len(written) + len(closing)
        if follows_reply and (between := self.frame.between_replies) is not None:
            return floor + shared_length(between, gap)
        if _ends_in_calls(self.messages[index]):
            raise ValueError("nothing shows where its tool calls begin")
        return first

    def end(self, index: int, last: int, ceiling: int, is_call: bool) -> int:
        """The end of the stop token, between the reply's `last` word and `ceiling`."""
        found = [
            at + len(stop) for stop in self.frame.stops if (at := self.text.find(stop, last, ceiling)) >= 0
        ]
        if found:
            return min(found)
        if self.frame.is_open_ended and index == len(self.messages) - 1 and not self.prompt:
            return max(last, len(self.text.rstrip()))
        if is_call and (end := self.end_of_calls(index, last, ceiling)):
            return end
        raise ValueError("no stop token follows it")

    def end_of_calls(self, index: int, last: int, ceiling: int) -> int | None:
        """Calls may have a stop token of their own: the last one of a chat that ends in them."""
        following = list(self.controls.finditer(self.text, last, ceiling))
        known = [token.end() for token in following if token[0] in self.call_stops]
        if len(known) == 1:
            return known[0]
        alone = self.render([{"role": "user", "content": "Hi"}, self.messages[index]], False)
        if not (tokens := list(self.controls.finditer(alone))):
            return None
        backwards = alone[: tokens[-1].end()][::-1]
        ends = [token.end() for token in following if token[0] == tokens[-1][0]]
        end = max(ends, key=lambda at: shared_length(self.text[last:at][::-1], backwards), default=None)
        if end is None:
            return None
        # In an open-ended template, a token right after the calls ends them, as GLM's <|observation|> does.
        after = following[bisect_right(following, end, key=re.Match.end) :][:1]
        if self.frame.is_open_ended and after and not self.text[end : after[0].start()].strip():
            end = after[0].end()
        self.call_stops.update(token[0] for token in following if token.end() == end)
        return end


def _ends_in_calls(message: Message) -> bool:
    last = items_of(message)[-1:]
    return "tool_calls" in message or any(
        isinstance(it, dict) and "call" in str(it.get("type")) for it in last
    )
