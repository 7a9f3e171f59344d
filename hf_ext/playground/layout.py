"""The page's controls, and which view each of them updates."""

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import gradio as gr

from hf_ext.playground import lesson
from hf_ext.playground.examples import DEFAULT_MODELS, EXAMPLES, OTHER_MODELS
from hf_ext.playground.shelf import BAD_INPUT
from hf_ext.playground.views import Views, draw
from hf_ext.reports.pages import environment

COLUMNS = 3
_FIRST = EXAMPLES["English"]
# Past Gradio's queue, which looks for work only now and then. While an update runs, the last input waits.
# That holds within one listener, so a view has only one: with two, an older answer could come last.
_LIVE: dict[str, Any] = {
    "queue": False,
    "trigger_mode": "always_last",
    "show_progress": "hidden",
    "api_visibility": "private",
}
_SLOW: dict[str, Any] = _LIVE | {"show_progress": "full"}


def build(models: Sequence[str], views: Views) -> gr.Blocks:
    choices = list(dict.fromkeys([*models, *DEFAULT_MODELS, *OTHER_MODELS, lesson.NAME]))
    with gr.Blocks(title="hf-ext playground", analytics_enabled=False, fill_width=True) as page:
        corpus = _textbox("corpus", "Text to train on", render=False)
        with gr.Tab("Tokens") as tab:
            _tokens(views, models, choices, corpus, page, tab)
        with gr.Tab("Chat") as tab:
            _chat(views, models[0], choices, corpus, tab)
        with gr.Tab("Train a BPE") as tab:
            _training(views, corpus, tab)
    return page


def _tokens(
    views: Views, models: Sequence[str], choices: list[str], corpus: gr.Textbox, page: gr.Blocks, tab: gr.Tab
) -> None:
    text = _with_examples(_textbox("text", "Text"), "text")
    columns = []
    with gr.Row():
        for at in range(COLUMNS):
            with gr.Column(min_width=300):
                name = _chooser(f"Tokenizer {at + 1}", choices, models[at] if at < len(models) else None)
                columns.append((name, _view(f"tokens-{at + 1}")))
    with gr.Row(elem_id="chosen"):
        with gr.Column(scale=2, min_width=300):
            story = _view("story", draw("hint", "Choose a token to see its bytes, merges and neighbours."))
        with gr.Column(min_width=300):
            neighbours = _view("neighbours")
    chosen = gr.State()

    def choose(name: str, corpus: str, text: str, event: gr.EventData) -> tuple[str, str, tuple[str, int]]:
        return views.token(name, corpus, text, event.place, event.id), "", (name, event.id)

    for name, view in columns:
        inputs = [name, corpus, text]
        opened = _opening(views, [page.load, name.change], name, view)
        gr.on([opened, text.change, tab.select], views.tokens, inputs, view, **_LIVE)
        view.select(choose, inputs, [story, neighbours, chosen], **_LIVE).then(
            lambda token: views.neighbours(*token), chosen, neighbours, **_SLOW
        )
    neighbours.submit(lambda token: views.neighbours(token[0], token[1], True), chosen, neighbours, **_SLOW)


def _chat(views: Views, model: str, choices: list[str], corpus: gr.Textbox, tab: gr.Tab) -> None:
    with gr.Row():
        with gr.Column(scale=2, min_width=300):
            name = _chooser("Tokenizer with a chat template", choices, model)
            how = "Start each message with its role and a colon, or paste a JSON list of messages."
            typed = _with_examples(_textbox("chat", "Messages", info=how, lines=8), "chat")
        with gr.Column(scale=3, min_width=300):
            view = _view("rendered")
    opened = _opening(views, [tab.select, name.change], name, view)
    gr.on([opened, typed.change], views.chat, [name, corpus, typed], view, **_LIVE)


def _training(views: Views, corpus: gr.Textbox, tab: gr.Tab) -> None:
    _with_examples(corpus.render(), "corpus")
    with gr.Row():
        alphabet = gr.Radio(lesson.ALPHABETS, value=lesson.ALPHABETS[0], label="Start from", min_width=260)
        slider = gr.Slider(0, lesson.MOST_MERGES, 0, step=1, label="Merges", elem_id="merges", scale=3)
    view = _view("step")

    def fit(text: str, alphabet: str, count: int) -> Any:
        with suppress(*BAD_INPUT):  # the view shows it
            most = lesson.merge_count(text, alphabet)
            if (count or 0) > most:
                return gr.update(maximum=max(most, 1), value=most)
            return gr.update(maximum=max(most, 1))
        return gr.skip()

    # Unprocessed, because Gradio refuses a count that was sent just before the slider got shorter.
    raw = _LIVE | {"preprocess": False}
    inputs, retraining = [corpus, alphabet, slider], [tab.select, corpus.change, alphabet.change]
    gr.on(retraining, fit, inputs, slider, **raw)
    gr.on([*retraining, slider.change], views.step, inputs, view, **raw)


def _opening(views: Views, triggers: list[Any], name: gr.Dropdown, view: gr.HTML) -> Any:
    """A download may take a while, so the view shows that it waits. The result is a trigger for its end."""

    def opened_at(name: str | None) -> float:
        views.open(name)
        return time.monotonic()

    moment = gr.Number(0, visible="hidden")
    gr.on(triggers, opened_at, name, moment, show_progress_on=view, **_SLOW)
    return moment.change


def _textbox(part: str, label: str, lines: int = 3, **options: Any) -> gr.Textbox:
    value = getattr(_FIRST, part)
    return gr.Textbox(
        value, label=label, lines=lines, max_lines=12, elem_id=part, interactive=True, **options
    )


def _with_examples(box: gr.Textbox, part: str) -> gr.Textbox:
    with gr.Row(elem_classes="examples"):
        for language, example in EXAMPLES.items():
            button = gr.Button(language, size="sm", scale=0, min_width=70)
            button.click(partial(getattr, example, part), None, box, **_LIVE)
    return box


def _chooser(label: str, choices: list[str], value: str | None) -> gr.Dropdown:
    return gr.Dropdown(choices, value=value, label=label, allow_custom_value=True, interactive=True)


def _view(name: str, value: str = "") -> gr.HTML:
    clicks = environment().get_template("playground/clicks.js").render()
    return gr.HTML(value, elem_id=name, apply_default_css=False, js_on_load=clicks)
