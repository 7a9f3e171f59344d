"""The page's input controls, each of which keeps its value through a reload."""

import json
from collections.abc import Sequence
from typing import Any, TypeVar

import gradio as gr
from gradio.components import Component
from gradio.context import Context

from hf_ext.playground.examples import EXAMPLES
from hf_ext.reports.pages import environment

Control = TypeVar("Control", bound=Component)


def source(name: str, **values: Any) -> str:
    """A file of templates/pages/playground."""
    return environment().get_template(f"playground/{name}").render(**values)


def remembered(control: Control, key: str) -> Control:
    """The browser stores each new value under `key`, and puts it back when the page loads."""
    page: Any = Context.root_block
    quoted = json.dumps(key)
    page.load(None, control, control, js=f"(value) => memory.read({quoted}, value)")
    control.change(None, control, js=f"(value) => {{ memory.write({quoted}, value); }}")  # type: ignore[attr-defined]
    return control


def textbox(part: str, label: str, lines: int = 3, **options: Any) -> gr.Textbox:
    """It opens with that `part` of the English example."""
    value = getattr(EXAMPLES["English"], part)
    box = gr.Textbox(value, label=label, lines=lines, max_lines=12, elem_id=part, interactive=True, **options)
    return remembered(box, part)


def slider(key: str, label: str, lowest: int, highest: int, value: int, **options: Any) -> gr.Slider:
    control = gr.Slider(lowest, highest, value, step=1, label=label, elem_id=key, interactive=True, **options)
    return remembered(control, key)


def with_examples(box: gr.Textbox) -> gr.Textbox:
    """Adds a button for each language's example, and one that brings back the text that they replaced."""
    part = str(box.elem_id)
    examples = [getattr(example, part) for example in EXAMPLES.values()]
    key, known = json.dumps(part), json.dumps(examples)
    with gr.Row(elem_classes="examples"):
        for at, language in enumerate(EXAMPLES):
            replace = f"(text) => memory.replace({key}, text, {json.dumps(examples[at])}, {known})"
            _button(language).click(None, box, box, js=replace)
        _button("Back to my text").click(None, box, box, js=f"(text) => memory.restore({key}, text, {known})")
    return box


def _button(label: str) -> gr.Button:
    return gr.Button(label, size="sm", scale=0, min_width=70)


def chooser(label: str, choices: Sequence[str], value: str) -> gr.HTML:
    """A model's name. It fires `change` for a new one, and `submit` when the same is confirmed again."""
    control = gr.HTML(
        value,
        html_template=source("chooser.html", label=label),
        js_on_load=source("chooser.js"),
        apply_default_css=False,
        choices=list(choices),
    )
    # With the first value in the key, a server that is restarted with other models opens with those.
    return remembered(control, f"{label} {value}")
