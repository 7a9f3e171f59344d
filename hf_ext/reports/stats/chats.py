"""A chat in a corpus, with its length under each tokenizer's chat template."""

from dataclasses import dataclass
from typing import Any

from hf_ext.chat.examples import encode_example
from hf_ext.corpus.chats import MESSAGES, RAW, Chat
from hf_ext.corpus.rows import contents
from hf_ext.forks import lazy
from hf_ext.reports.chats import template_options
from hf_ext.reports.subject import Subject


@dataclass(frozen=True)
class MeasuredChat:
    texts: list[str]  # what the messages say
    lengths: list[int | None]  # one for each tokenizer; None if it has no chat template

    def __len__(self) -> int:
        return sum(map(len, self.texts))


class ChatRuler:
    """Measures chats for one tokenizer. A corpus without chats never pays for importing transformers."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject

    @lazy
    def _tokenizer(self) -> Any:
        return self._subject.tokenizer()

    def length(self, chat: Chat) -> int | None:
        if chat.get(RAW):  # training joins the prompt and the completion without a template
            return len(encode_example(self._tokenizer, chat)[0])
        if not self._subject.settings.get("chat_template"):
            return None
        lenient = {"verbose": False, "missing_bytes": "ignore"}  # the report counts both faults
        try:
            encoded = self._tokenizer.apply_chat_template(
                chat[MESSAGES], tokenizer_kwargs=lenient, **template_options(chat)
            )
        except ValueError as error:
            raise ValueError(f"{self._subject.name}: {error}") from None
        return len(encoded["input_ids"])


def measured(chat: Chat, rulers: list[ChatRuler]) -> list[MeasuredChat]:
    return [MeasuredChat(contents(chat), [ruler.length(chat) for ruler in rulers])]
