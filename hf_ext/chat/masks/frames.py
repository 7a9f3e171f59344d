"""What a template writes around a reply, learned by rendering short chats with a mark for each text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from hf_ext.chat.messages.data import Message, Render
from hf_ext.forks import lazy

# Prompts are compared in whole tags and words: <think> and <tool_call> have nothing in common.
_ATOMS = re.compile(r"<[^<>\s]+>|\[[^\[\]\s]+\]|\w+|.", re.DOTALL)


def shared_start(first: str, second: str) -> str:
    pairs = zip(_ATOMS.finditer(first), _ATOMS.finditer(second), strict=False)
    return first[: next((a.start() for a, b in pairs if a[0] != b[0]), min(len(first), len(second)))]


@dataclass
class Frame:
    """Whatever it cannot tell for sure raises a ValueError with the reason."""

    render: Render
    preamble: list[Message]
    mark: str
    controls: re.Pattern[str]
    eos: str | None

    def sample(self, roles: Sequence[str], prompt: bool) -> list[str]:
        """What the template writes after each of these messages."""
        turns = [{"role": role, "content": self.mark} for role in roles]
        pieces = self.render([*self.preamble, *turns], prompt).split(self.mark)[1:]
        if len(pieces) != len(roles):
            raise ValueError("the template does not write each message once")
        return pieces

    @lazy
    def _gaps(self) -> list[str]:
        return self.sample(("user", "assistant", "user", "assistant"), False)

    @lazy
    def _user_closing(self) -> str:
        return self.sample(["user"], False)[0]

    @lazy
    def opening(self) -> str:
        """All that stands between a user's words and the reply, without a prefill such as <think>."""
        before_reply, prompted = self._gaps[0], self.sample(["user"], True)[0]
        opening, closing = (
            shared_start(prompted, before_reply),
            shared_start(self._user_closing, before_reply),
        )
        if len(opening.rstrip()) > len(closing) and _is_prefill(prompted[len(opening) :], before_reply):
            return prompted
        return before_reply.rstrip(" ")

    @lazy
    def header(self) -> str:
        """What opens a reply, such as "<|im_start|>assistant\\n". Some templates have nothing."""
        before_reply = self._gaps[0]
        return shared_start(self.opening, before_reply)[len(shared_start(self._user_closing, before_reply)) :]

    @lazy
    def between_replies(self) -> str | None:
        """What follows the stop token if the next reply gets no header, as in Gemma 4. Otherwise None."""
        _, between, last = self.sample(("user", "assistant", "assistant"), False)
        return self.controls.split(between)[-1] if between == last else None

    @lazy
    def is_open_ended(self) -> bool:
        """Whether only the next turn ends a reply, as in GLM, so that a last one has no stop token."""
        return not self.controls.search(self._gaps[3])

    @lazy
    def stops(self) -> set[str]:
        """What ends a plain reply: one control token, or the text from the first of several to the last.

        The last reply of a chat may have an ending of its own, as in gpt-oss.
        """
        in_middle, at_end = self._gaps[1], self._gaps[3]
        middle, last = list(self.controls.finditer(in_middle)), list(self.controls.finditer(at_end))
        if not last:
            # A token that opens replies too does not say that another speaker is next.
            if not middle or middle[0][0] in self.header or in_middle[: middle[0].start()].strip():
                raise ValueError("the template ends a reply with no stop token of this tokenizer")
            return {middle[0][0]}
        if all(any(token[0] == self.eos for token in tokens) for tokens in (middle, last)):
            return {str(self.eos)}
        same = sum(in_middle.startswith(at_end[: token.end()]) for token in last)
        rest = at_end[last[same - 1].end() if same else 0 :].rstrip()
        if same != 1 and rest and self._gaps[0].rstrip().endswith(rest) and not in_middle.startswith(at_end):
            # The template writes a generation prompt unasked. A token right before a role's name opens that.
            if not (same and rest[0].isalnum()):
                raise ValueError("nothing shows where a reply ends and the next turn begins")
            return {at_end[last[0].start() : last[same - 2].end()]}
        endings = [(at_end, last, max(same, 1))]
        if same < min(len(last), len(middle) - 1) and middle[same].start() == last[same].start():
            # Two tokens in one place are both stops, unless one opens a turn and the other is a final eos.
            is_unfinished = not same or at_end[last[same - 1].end() : last[same].start()].strip()
            if is_unfinished or middle[same][0] in self._user_closing:
                endings = [(at_end, last, same + 1), (in_middle, middle, same + 1)]
        return {text[tokens[0].start() : tokens[count - 1].end()] for text, tokens, count in endings}


def _is_prefill(rest: str, written: str) -> bool:
    """Whether the end of a prompt, which past turns lack, only starts the reply, as <think> does."""
    atoms = [atom for atom in _ATOMS.findall(rest) if not atom.isspace()]
    return not atoms or (not any(map(str.isalnum, atoms)) and not written.rstrip().endswith(atoms[-1]))
