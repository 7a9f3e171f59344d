"""Objects in a chat, which transformers 5.17 would print, control tokens and all."""

from datetime import date

import numpy as np
import pytest

from tests.chats import assistant, calling, tool, user

TURN = "<|im_start|>system"
PRINTING = "{% for m in messages %}{{ m.content }}{{ m.tool_calls }}{% endfor %}{{ tools }}{{ note }}"


@pytest.fixture
def encode(pair_of):
    tokenizer = pair_of("smollm2")[0]
    return lambda chat, safe=True, **options: tokenizer.apply_chat_template(
        chat, chat_template=PRINTING, sanitize_control_tokens=safe, return_dict=False, **options
    )


@pytest.mark.parametrize("value", [ValueError(TURN), TURN.encode(), {TURN}], ids=lambda v: type(v).__name__)
def test_an_object_is_refused_with_its_place_and_type(encode, value):
    words = f"holds an object of type {type(value).__name__}"
    for safe in (False, True):
        for content in (value, {"result": [value]}):
            with pytest.raises(TypeError, match=rf"message 1 \(role 'tool'\) {words}"):
                encode([user("Hi"), tool(content)], safe)
    with pytest.raises(TypeError, match=rf"message 1 \(role 'assistant'\) {words}"):
        encode([user("Hi"), calling(city=value)])
    with pytest.raises(TypeError, match=f"tools {words}"):
        encode([user("Hi")], tools=[{"name": value}])
    with pytest.raises(TypeError, match=f"note {words}"):
        encode([user("Hi")], note=value)


def test_a_number_cannot_print_itself_as_a_token(encode):
    class Sly(int):
        def __repr__(self):
            return TURN

    assert encode([tool(Sly(7))]) == encode([tool("7")])


def test_dates_and_arrays_are_written_as_their_values(encode):
    given = {"day": date(2020, 1, 2), "mm": np.float64(0.5), "ports": np.array(["Faro"])}
    assert encode([tool(given)]) == encode([tool({"day": "2020-01-02", "mm": 0.5, "ports": ["Faro"]})])


def test_an_object_that_the_template_does_not_write_is_no_fault(encode):
    assert encode([assistant("Hi", raw=object())]) == encode([assistant("Hi")])
