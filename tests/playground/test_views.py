import html

import pytest

from hf_ext.playground import lesson
from hf_ext.playground.examples import EXAMPLES
from hf_ext.playground.shelf import Shelf
from hf_ext.playground.transcript import messages_of
from hf_ext.playground.views import Views

WORDS = "low " * 5 + "lower " * 2 + "newest " * 6 + "widest " * 3


@pytest.fixture
def views():
    return Views(Shelf({}))


def test_a_typed_chat_has_messages_of_several_lines():
    assert messages_of("\nSystem: be\n\nbrief\nuser:\nשלום\nnote: hi\nassistant:") == [
        {"role": "system", "content": "be\n\nbrief"},
        {"role": "user", "content": "שלום\nnote: hi"},
        {"role": "assistant", "content": ""},
    ]


def test_the_lesson_learns_the_textbook_merges():
    step = lesson.after(WORDS, "characters", 3)
    assert step.merges == [("e", "s", "es"), ("es", "t", "est"), ("est", "</w>", "est</w>")]
    assert (step.uses, step.tokens) == (9, len(WORDS) - 3 * 9)


def test_the_figures_of_a_long_lesson_are_for_the_whole_text():
    step = lesson.after("ab" * 1000, "bytes", 1)
    assert (step.tokens, step.uses, len(step.drawn.ids), step.is_cut) == (1000, 1000, 500, True)


@pytest.mark.parametrize("example", EXAMPLES.values(), ids=EXAMPLES)
def test_every_tab_works_with_no_model_at_all(views, example):
    shown = [
        views.tokens(lesson.NAME, example.corpus, example.text),
        views.chat(lesson.NAME, example.corpus, example.chat),
        *(views.step(example.corpus, alphabet, 10) for alphabet in lesson.ALPHABETS),
    ]
    assert ['class="text' in page for page in shown] == [True] * 4
    assert "underlined" in shown[1]


@pytest.mark.parametrize(
    ("view", "inputs", "message"),
    [
        ("tokens", (lesson.NAME, "a", "a" * 5001), "too long to draw"),
        ("tokens", (lesson.NAME, "a", "\ud800"), "surrogate"),
        ("tokens", (lesson.NAME, "a", ""), "Type a text"),
        ("tokens", ("", "a", "a"), "Choose a tokenizer"),
        ("token", (lesson.NAME, "a", "a", 9, 5), "The text has changed"),
        ("neighbours", (lesson.NAME, 5), "no vectors"),
        ("chat", (lesson.NAME, "a", "Hi"), "start each message with its role"),
        ("chat", (lesson.NAME, "a", ""), "start each message with its role"),
        ("chat", (lesson.NAME, "a", "[{"), "not JSON"),
        ("chat", (lesson.NAME, "a", "[]"), "empty"),
        ("chat", (lesson.NAME, "a", "[7]"), "message 0"),
        ("step", (" ", "bytes", 0), "no text to train on"),
        ("step", ("a" * 100_001, "bytes", 0), "limit here is 100,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gives_a_message_in_its_place(views, view, inputs, message):
    assert message in html.unescape(getattr(views, view)(*inputs))


def test_a_folder_without_weights_or_a_template_says_so(views, make_folder):
    folder = str(make_folder())
    assert "model.safetensors" in views.neighbours(folder, 5)
    assert "no chat template" in views.chat(folder, "", "user: Hi")


def test_a_name_that_failed_is_tried_again_only_when_it_is_chosen(views, make_folder, tmp_path):
    name = str(tmp_path / "tokenizer.json")
    assert "no such file" in views.tokens(name, "", "a")
    make_folder()
    assert "no such file" in views.tokens(name, "", "a")
    views.open(name)
    assert "1 token" in views.tokens(name, "", "a")
