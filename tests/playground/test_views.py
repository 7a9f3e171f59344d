import html
import re
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest

from hf_ext.playground import lesson
from hf_ext.playground.examples import EXAMPLES
from hf_ext.playground.lesson import Lesson
from hf_ext.playground.shelf import Shelf
from hf_ext.playground.transcript import chat_of
from hf_ext.playground.views import Views

WORDS = "low " * 5 + "lower " * 2 + "newest " * 6 + "widest " * 3
OWN = Lesson("a")


@pytest.fixture
def views():
    return Views(Shelf({}))


@pytest.fixture
def hub(make_folder, monkeypatch, tmp_path_factory):
    """A Hub on which every repository is one folder. Files that match `hub.failing` do not come."""
    folder, hub = make_folder(table=np.eye(256)), SimpleNamespace(failing="no file", asked=0)
    files = [SimpleNamespace(rfilename=path.name) for path in folder.iterdir()]

    def download(name, path, **options):
        hub.asked += 1
        if re.search(hub.failing, path):
            raise ConnectionError("the line went dead")
        if not (folder / path).exists():
            absent = OSError("not found")
            absent.response = SimpleNamespace(status_code=404)
            raise absent
        return folder / path

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(
        huggingface_hub, "model_info", lambda *_, **__: SimpleNamespace(sha="a" * 40, siblings=files)
    )
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return hub


def ids_in(page):
    return list(map(int, re.findall(r"<small>(\d+)</small>", page)))


def test_a_typed_chat_has_messages_of_several_lines():
    assert chat_of("\nSystem: be\n\nbrief\nuser:\nשלום\nnote: hi\nassistant:") == [
        {"role": "system", "content": "be\n\nbrief"},
        {"role": "user", "content": "שלום\nnote: hi"},
        {"role": "assistant", "content": ""},
    ]


@pytest.mark.parametrize(
    "opening", [" assistant : ", "assistant\uff1a", "\tASSISTANT\xa0:", "\u200fassistant: "]
)
def test_a_role_is_read_however_its_colon_is_typed(opening):
    assert chat_of(f"\ufeffuser: Hi\r\n{opening}Hello") == [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": "Hello"},
    ]


def test_the_lesson_learns_the_textbook_merges():
    step = lesson.step_of(Lesson(WORDS, "characters", 3))
    assert step.merges == [("e", "s", "es"), ("es", "t", "est"), ("est", "</w>", "est</w>")]
    assert (step.uses, step.tokens) == (9, len(WORDS) - 3 * 9)


def test_the_figures_of_a_long_lesson_are_for_the_whole_text():
    step = lesson.step_of(Lesson("ab" * 1000, "bytes", 1))
    assert (step.tokens, step.uses, len(step.drawn.ids), step.is_cut) == (1000, 1000, 500, True)


@pytest.mark.parametrize("alphabet", lesson.ALPHABETS)
def test_your_own_bpe_has_the_merges_of_the_slider_and_no_later_token(alphabet):
    whole = lesson.trained(Lesson(WORDS, alphabet)).engine
    merges = whole.vocabulary.merges()
    for count in (0, 1, 4):
        engine = lesson.trained(Lesson(WORDS, alphabet, count)).engine
        assert engine.vocabulary.merges() == merges[:count]
        assert engine.token_to_id("".join(merges[count])) is None


def test_the_lesson_speaks_of_an_outline_only_where_it_draws_one(views):
    near, far = (views.step(Lesson(text, "bytes", 1)) for text in ("ab ab", "a." * 500 + "xy" * 9))
    assert "outlined" in near
    assert near.count('stressed" title') == 2
    assert "past the part that is drawn" in far
    assert "outlined" not in far
    assert "Move the slider" not in views.step(Lesson("a", "bytes", 0))


@pytest.mark.parametrize("example", EXAMPLES.values(), ids=EXAMPLES)
def test_every_tab_works_with_no_model_at_all(views, example):
    own = Lesson(example.corpus)
    shown = [
        views.tokens(lesson.NAME, own, example.text),
        views.chat(lesson.NAME, own, example.chat),
        *(views.step(Lesson(example.corpus, alphabet, 10)) for alphabet in lesson.ALPHABETS),
    ]
    assert ['class="text' in page for page in shown] == [True] * 4
    assert "underlined" in shown[1]
    assert views.chunks(lesson.NAME, own, example.document, 100, 0).count("card chunk") > 1


@pytest.mark.parametrize(
    ("view", "inputs", "message"),
    [
        ("tokens", (lesson.NAME, OWN, "a" * 5001), "too long to draw"),
        ("tokens", (lesson.NAME, OWN, "\ud800"), "surrogate"),
        ("tokens", (lesson.NAME, OWN, ""), "Type a text"),
        ("tokens", (" ", OWN, "a"), "Choose a tokenizer"),
        ("token", (lesson.NAME, OWN, "a", 9, 5), "The text has changed"),
        ("neighbours", (lesson.NAME, 5), "no vectors"),
        ("chat", (lesson.NAME, OWN, "Hi"), "start each message with its role"),
        ("chat", (lesson.NAME, OWN, ""), "start each message with its role"),
        ("chat", (lesson.NAME, OWN, "[{"), "not JSON"),
        ("chat", (lesson.NAME, OWN, "[]"), "empty"),
        ("chat", (lesson.NAME, OWN, "[7]"), "message 0"),
        ("chat", (lesson.NAME, OWN, '{"role": "user"}'), "a JSON list of messages"),
        ("chunks", (lesson.NAME, OWN, " ", 9, 0), "Paste a document"),
        ("chunks", (lesson.NAME, OWN, "a", None, 0), "set the most tokens"),
        ("chunks", (lesson.NAME, OWN, "a", 9, 9), "overlap is 9"),
        ("chunks", (lesson.NAME, OWN, "a" * 100_001, 9, 0), "use hf-ext chunk"),
        ("step", (Lesson(" "),), "no text to train on"),
        ("step", (Lesson("a" * 100_001),), "limit here is 100,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gives_a_message_in_its_place(views, view, inputs, message):
    assert message in html.unescape(getattr(views, view)(*inputs))


def test_a_byte_without_a_token_is_shown_in_each_tab(views, folder_of):
    name = str(folder_of("smollm2"))
    for page in (views.tokens(name, OWN, "a\x04b"), views.chat(name, OWN, "user: a\x04b\nassistant: ok")):
        assert r'class="lost escaped">\x04<' in page
        assert "hf-ext refuses such text" in page


def test_chunks_that_the_model_would_truncate_are_counted(views, make_folder):
    folder = str(make_folder(model_max_length=4))
    assert "would truncate 1 chunk." in views.chunks(folder, OWN, "abcdef\n\nabc", 6, 0)
    assert "truncate" not in views.chunks(folder, OWN, "abcdef\n\nabc", 4, 0)


def test_a_folder_without_weights_or_a_template_says_so(views, make_folder):
    folder = str(make_folder())
    assert "model.safetensors" in views.neighbours(folder, 5)
    assert "no chat template" in views.chat(folder, OWN, "user: Hi")


@pytest.mark.parametrize("typed", [" {} ", "\u200f{}\xa0", "{}/tokenizer.json"])
def test_a_folder_is_read_again_when_it_changes_and_stray_spaces_do_not_count(views, make_folder, typed):
    name = typed.format(make_folder())
    assert ids_in(views.tokens(name, OWN, "ab")) == [97, 98]
    make_folder([("a", "b")])
    assert ids_in(views.tokens(name, OWN, "ab")) == [256]


def test_after_the_hub_fails_it_is_asked_again_only_when_the_name_is_confirmed(views, hub):
    hub.failing = "tokenizer"
    assert "the line went dead" in views.tokens("me/model", OWN, "a")
    hub.failing, hub.asked = "no file", 0
    assert "the line went dead" in views.tokens("me/model", OWN, "ab")
    assert hub.asked == 0
    views.open("me/model")
    assert ids_in(views.tokens("me/model", OWN, "ab")) == [97, 98]


def test_a_failed_download_of_weights_names_its_cause_and_can_be_tried_again(views, hub):
    assert "Download the weights" in views.neighbours("me/model", 97)
    hub.failing = "safetensors"
    failed = views.neighbours("me/model", 97, download=True)
    assert "the line went dead" in failed
    assert "Try the download again" in failed
    hub.failing = "no file"
    assert "Nearest to <code>a</code> in <bdi>me/model" in views.neighbours("me/model", 97, download=True)
