"""What each part of the page shows for its inputs, as HTML. Bad input gives its message in that place."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, ParamSpec

from hf_ext.corpus.documents import check_text
from hf_ext.playground import lesson
from hf_ext.playground.shelf import BAD_INPUT, NeedsDownload, Shelf
from hf_ext.playground.transcript import messages_of
from hf_ext.reports.explain.chat import explain_chat
from hf_ext.reports.explain.result import Explanation
from hf_ext.reports.explain.text import check_length, explain_text
from hf_ext.reports.pages import environment
from hf_ext.reports.subject import Subject
from hf_ext.reports.table.similar import nearest_tokens

_NEIGHBOURS = 10
Inputs = ParamSpec("Inputs")


def draw(view: str, *values: Any) -> str:
    """Calls that macro of playground/views.html."""
    macro = getattr(environment().get_template("playground/views.html").module, view)
    return f'<div class="hf-ext">{macro(*values)}</div>'


def _showing_errors(view: Callable[Inputs, str]) -> Callable[Inputs, str]:
    @wraps(view)
    def shown(*inputs: Inputs.args, **named: Inputs.kwargs) -> str:
        try:
            return view(*inputs, **named)
        except BAD_INPUT as error:
            return draw("error", str(error) or type(error).__name__)

    return shown


class Views:
    """Each takes the `corpus` too, because one of the names stands for the BPE that is trained on it."""

    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf

    def _subject(self, name: str, corpus: str) -> Subject:
        return lesson.trained(corpus) if name == lesson.NAME else self._shelf.entry(name).subject()

    def _explained(self, name: str, corpus: str, text: str, why: bool) -> Explanation:
        subject = self._subject(name, corpus)
        check_length(len(check_text(text, "the text")))
        return explain_text(subject.name, subject.engine, text, add_special_tokens=True, why=why)

    def open(self, name: str | None) -> None:
        """Tries again a name that failed. The views show why, if it still does."""
        if name and name != lesson.NAME:
            with suppress(*BAD_INPUT):
                self._shelf.entry(name).subject(retry=True)

    @_showing_errors
    def tokens(self, name: str | None, corpus: str, text: str) -> str:
        if not name:
            return draw("hint", "Choose a tokenizer, or type a Hub name or a folder and press Enter.")
        if not text:
            self._subject(name, corpus)
            return draw("hint", "Type a text.")
        return draw("tokens", self._explained(name, corpus, text, why=False))

    @_showing_errors
    def token(self, name: str, corpus: str, text: str, place: int, id_: int) -> str:
        report = self._explained(name, corpus, text, why=True)
        if report.ids[place : place + 1] != [id_]:
            return draw("hint", "The text has changed. Choose a token again.")
        return draw("token", report, place)

    @_showing_errors
    def neighbours(self, name: str, id_: int, download: bool = False) -> str:
        if name == lesson.NAME:
            return draw("hint", "No model was trained with this BPE, so its tokens have no vectors.")
        entry = self._shelf.entry(name)
        try:
            rows = entry.rows(download)
        except NeedsDownload:
            return draw("offer", name)
        return draw("nearest", nearest_tokens(entry.subject().engine, rows, [id_], _NEIGHBOURS))

    @_showing_errors
    def chat(self, name: str | None, corpus: str, typed: str) -> str:
        if not name:
            return draw("hint", "Choose a tokenizer that has a chat template.")
        subject = lesson.trained(corpus) if name == lesson.NAME else self._shelf.entry(name).for_chats
        return draw("chat", explain_chat(subject, messages_of(typed), why=False))

    @_showing_errors
    def step(self, corpus: str, alphabet: str, count: int) -> str:
        return draw("step", lesson.after(corpus, alphabet, max(int(count or 0), 0)))
