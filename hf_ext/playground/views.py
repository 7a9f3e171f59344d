"""What each part of the page shows for its inputs, as HTML. Bad input gives its message in that place."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, ParamSpec

from hf_ext.corpus.documents import check_text
from hf_ext.playground import lesson
from hf_ext.playground.chunks import chunked
from hf_ext.playground.lesson import Lesson
from hf_ext.playground.shelf import BAD_INPUT, NeedsDownload, Shelf
from hf_ext.playground.transcript import chat_of
from hf_ext.reports.explain.chat import explain_chat
from hf_ext.reports.explain.result import Explanation
from hf_ext.reports.explain.text import check_length, explain_text
from hf_ext.reports.pages import environment
from hf_ext.reports.subject import Subject
from hf_ext.reports.table.similar import nearest_tokens
from hf_ext.reports.wording import token_labels

_NEIGHBOURS = 10
_CHOOSE = "Choose a tokenizer, or type a Hub name or a folder and press Enter."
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
    """Each takes the Train tab's settings as `own`, because one of the names stands for that tab's BPE."""

    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf

    def _subject(self, name: str, own: Lesson) -> Subject:
        return lesson.trained(own) if _is_own(name) else self._shelf.entry(name).subject()

    def _with_tokenizer(self, name: str, own: Lesson) -> Subject:
        return lesson.trained(own) if _is_own(name) else self._shelf.entry(name).with_tokenizer

    def _explained(self, name: str, own: Lesson, text: str, why: bool) -> Explanation:
        subject = self._subject(name, own)
        check_length(len(check_text(text, "the text")))
        return explain_text(subject.name, subject.engine, text, add_special_tokens=True, why=why)

    def open(self, name: str) -> None:
        """Loads a model, or tries again one that failed. The views show why, if it still does."""
        if name.strip() and not _is_own(name):
            with suppress(*BAD_INPUT):
                self._shelf.entry(name).subject(retry=True)

    @_showing_errors
    def tokens(self, name: str, own: Lesson, text: str) -> str:
        if not name.strip():
            return draw("hint", _CHOOSE)
        engine = self._subject(name, own).engine
        if not text:
            return draw("hint", "Type a text.")
        report = self._explained(name, own, text, why=False)
        if _is_own(name):
            return draw("tokens", report, own.alphabet, len(engine.vocabulary.merges()))
        return draw("tokens", report)

    @_showing_errors
    def token(self, name: str, own: Lesson, text: str, place: int, id_: int) -> str:
        report = self._explained(name, own, text, why=True)
        if report.ids[place : place + 1] != [id_]:
            return draw("hint", "The text has changed. Choose a token again.")
        return draw("token", report, place)

    @_showing_errors
    def neighbours(self, name: str, id_: int, download: bool = False) -> str:
        if _is_own(name):
            return draw("hint", "No model was trained with this BPE, so its tokens have no vectors.")
        entry = self._shelf.entry(name)
        engine = entry.subject().engine
        if engine.id_to_token(id_) is None:
            return draw("hint", "The tokenizer has changed. Choose a token again.")
        try:
            rows = entry.rows(download)
        except NeedsDownload:
            return draw("offer", entry.name)
        except OSError as error:
            if not download:
                raise
            return draw("offer", entry.name, str(error))
        [label] = token_labels(engine, [id_])
        return draw("nearest", entry.name, label, nearest_tokens(engine, rows, [id_], _NEIGHBOURS))

    @_showing_errors
    def chat(self, name: str, own: Lesson, typed: str) -> str:
        if not name.strip():
            return draw("hint", "Choose a tokenizer that has a chat template.")
        return draw("chat", explain_chat(self._with_tokenizer(name, own), chat_of(typed), why=False))

    @_showing_errors
    def chunks(self, name: str, own: Lesson, document: str, limit: int | None, overlap: int | None) -> str:
        if not name.strip():
            return draw("hint", _CHOOSE)
        subject = self._with_tokenizer(name, own)
        if not document.strip() or limit is None:
            return draw("hint", "Paste a document, and set the most tokens that a chunk may have.")
        return draw("chunks", chunked(subject, document, limit, overlap or 0))

    @_showing_errors
    def step(self, own: Lesson) -> str:
        return draw("step", lesson.step_of(own))


def _is_own(name: str) -> bool:
    return name.strip() == lesson.NAME
