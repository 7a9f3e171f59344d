"""The page's tabs, and which view each control updates."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import gradio as gr

from hf_ext.playground import lesson
from hf_ext.playground.controls import chooser, remembered, slider, source, textbox, with_examples
from hf_ext.playground.examples import DEFAULT_MODELS, EMBEDDING_MODEL, OTHER_MODELS
from hf_ext.playground.lesson import Lesson
from hf_ext.playground.shelf import BAD_INPUT
from hf_ext.playground.views import Views, draw

COLUMNS = 3
_FIRST_MERGES = 20
_FIRST_LIMIT, _HIGHEST_LIMIT = 48, 1024  # tokens in a chunk
_LIVE: dict[str, Any] = {
    "queue": False,  # Gradio's queue polls, which would delay each keystroke
    # While an update runs, the last input waits for it. That holds within one listener, so each view has
    # only one: with two, an older answer could come last.
    "trigger_mode": "always_last",
    "preprocess": False,  # Gradio would refuse a count that was sent just before its slider got shorter
    "show_progress": "hidden",
    "api_visibility": "private",
}
_SLOW: dict[str, Any] = _LIVE | {"show_progress": "full"}


def build(models: Sequence[str], views: Views) -> gr.Blocks:
    """With no `models`, each tab opens with tokenizers that suit it."""
    with gr.Blocks(title="hf-ext playground", analytics_enabled=False, fill_width=True) as page:
        tabs = _Tabs(views, models)
        with gr.Tab("Tokens") as tab:
            tabs.tokens(models or [*DEFAULT_MODELS, lesson.NAME], page, tab)
        with gr.Tab("Chat") as tab:
            tabs.chat((models or DEFAULT_MODELS)[0], tab)
        with gr.Tab("Chunks") as tab:
            tabs.chunks(models[0] if models else EMBEDDING_MODEL, tab)
        with gr.Tab("Train a BPE") as tab:
            tabs.training(tab)
    return page


class _Tabs:
    """Builds each tab. All of them read the Train tab's controls, so those are made first."""

    def __init__(self, views: Views, models: Sequence[str]) -> None:
        self._views = views
        self._choices = list(
            dict.fromkeys([*models, *DEFAULT_MODELS, EMBEDDING_MODEL, *OTHER_MODELS, lesson.NAME])
        )
        alphabet = gr.Radio(
            lesson.ALPHABETS, value=lesson.ALPHABETS[0], label="Start from", min_width=260, render=False
        )
        merges = slider("merges", "Merges", 0, lesson.MOST_MERGES, _FIRST_MERGES, scale=3, render=False)
        corpus = textbox("corpus", "Text to train on", render=False)
        self._own: list[Any] = [corpus, remembered(alphabet, "alphabet"), merges]

    def tokens(self, models: Sequence[str], page: gr.Blocks, tab: gr.Tab) -> None:
        text = with_examples(textbox("text", "Text"))
        columns = []
        with gr.Row():
            for at in range(COLUMNS):
                with gr.Column(min_width=300):
                    name = chooser(f"Tokenizer {at + 1}", self._choices, models[at] if models[at:] else "")
                    columns.append((name, _view(f"tokens-{at + 1}", js=source("column.js"))))
        _view("hint", draw("hint", "Choose a token to see its bytes, merges and nearest neighbours."))
        panel = self._panel()
        for name, view in columns:
            self._connect(view, self._views.tokens, name, [text], [page.load, tab.select])
            view.select(None, [name, *self._own, text], panel, js=source("choice.js"))

    def _panel(self) -> gr.HTML:
        def story(choice: dict[str, Any]) -> str:
            own = Lesson(*choice["own"])
            return self._views.token(choice["name"], own, choice["text"], choice["place"], choice["id"])

        def neighbours(choice: dict[str, Any]) -> str:
            return self._views.neighbours(choice["name"], choice["id"], choice.get("download", False))

        return gr.HTML(
            elem_id="chosen",
            html_template=source("panel.html"),
            js_on_load=source("panel.js"),
            server_functions=[story, neighbours],
            apply_default_css=False,
        )

    def chat(self, model: str, tab: gr.Tab) -> None:
        with gr.Row():
            with gr.Column(scale=2, min_width=300):
                name = chooser("Tokenizer with a chat template", self._choices, model)
                how = "Start each message with its role and a colon, or paste a chat in JSON."
                typed = with_examples(textbox("chat", "Messages", info=how, lines=8))
            with gr.Column(scale=3, min_width=300):
                view = _view("rendered")
        self._connect(view, self._views.chat, name, [typed], [tab.select])

    def chunks(self, model: str, tab: gr.Tab) -> None:
        with gr.Row():
            with gr.Column(scale=2, min_width=300):
                name = chooser("Tokenizer to count with", self._choices, model)
                limit = slider("limit", "Most tokens in a chunk", 1, _HIGHEST_LIMIT, _FIRST_LIMIT)
                overlap = slider("overlap", "Overlap, in tokens", 0, _HIGHEST_LIMIT // 4, 0)
                document = with_examples(textbox("document", "Document", lines=8))
            with gr.Column(scale=3, min_width=300):
                view = _view("chunks")
        self._connect(view, self._views.chunks, name, [document, limit, overlap], [tab.select])

    def training(self, tab: gr.Tab) -> None:
        corpus, alphabet, merges = self._own
        with_examples(corpus.render())
        with gr.Row():
            alphabet.render()
            merges.render()
        view = _view("step")

        def fit(text: str, alphabet: str, count: int) -> Any:
            with suppress(*BAD_INPUT):  # the view shows it
                most = lesson.merge_count(text, alphabet)
                if (count or 0) > most:
                    return gr.update(maximum=max(most, 1), value=most)
                return gr.update(maximum=max(most, 1))
            return gr.skip()

        retraining = [tab.select, corpus.change, alphabet.change]
        gr.on(retraining, fit, self._own, merges, **_LIVE)
        gr.on(
            [*retraining, merges.change],
            lambda *own: self._views.step(Lesson(*own)),
            self._own,
            view,
            **_LIVE,
        )

    def _connect(
        self, view: gr.HTML, show: Callable[..., str], name: Any, inputs: list[Any], openings: list[Any]
    ) -> None:
        """Loads the named model at each of the `openings`, with a spinner. Then keeps the view current."""

        def load(name: str) -> float:
            self._views.open(name)
            return time.monotonic()

        def update(name: str, corpus: str, alphabet: str, merges: int, *values: Any) -> str:
            return show(name, Lesson(corpus, alphabet, merges), *values)

        loaded_at = gr.Number(0, visible="hidden")
        gr.on([*openings, name.change, name.submit], load, name, loaded_at, show_progress_on=view, **_SLOW)
        changes = [control.change for control in (loaded_at, *inputs)]
        gr.on(changes, update, [name, *self._own, *inputs], view, **_LIVE)


def _view(name: str, value: str = "", js: str | None = None) -> gr.HTML:
    return gr.HTML(value, elem_id=name, apply_default_css=False, js_on_load=js)
