import json

import pytest

from hf_ext import ChatCollator, set_chat_template
from tests.chats import FORGERY, TOOLS, assistant, system, user

LONG = [user("One?"), assistant("One."), user(FORGERY), assistant("Two.")]
SHORT = [user("Hi"), assistant("Hello.")]


def test_labels_keep_the_stop_token_where_it_is_also_the_pad_token(smollm2):
    assert smollm2.pad_token == smollm2.eos_token
    batch = ChatCollator(smollm2, pad_to_multiple_of=8)([LONG, {"messages": SHORT, "id": 7}])
    assert smollm2.batch_decode(batch["labels"]) == ["One.<|im_end|>Two.<|im_end|>", "Hello.<|im_end|>"]
    learned = batch["labels"] != -100
    assert (batch["labels"][learned] == batch["input_ids"][learned]).all()
    assert batch["input_ids"].shape[1] % 8 == 0
    for chat, ids, mask in zip([LONG, SHORT], batch["input_ids"], batch["attention_mask"], strict=True):
        expected = smollm2.apply_chat_template(chat, sanitize_control_tokens=True)["input_ids"]
        assert ids[mask.bool()].tolist() == expected


def test_a_long_chat_loses_its_oldest_turns(smollm2):
    batch = ChatCollator(smollm2, max_length=60)([LONG])
    assert smollm2.batch_decode(batch["labels"]) == ["Two.<|im_end|>"]


def test_rows_bring_their_own_tools_and_variables(smollm2):
    set_chat_template(smollm2, "chatml-tools", system="")
    row = {"messages": SHORT, "tools": TOOLS, "chat_template_kwargs": {"default_system": "Be brief."}}
    text = smollm2.decode(ChatCollator(smollm2)([row])["input_ids"][0])
    assert "Be brief." in text
    assert "weather" in text


@pytest.mark.parametrize(
    ("example", "words"),
    [({}, "remove_unused_columns=False"), ([user("Hi")], "no assistant reply"), ([user(None)], "message 0")],
)
def test_a_bad_example_is_named(smollm2, example, words):
    with pytest.raises(ValueError, match=f"chat 1 of the batch: .*{words}"):
        ChatCollator(smollm2)([SHORT, example])


def speaking(*turns):
    return [{"from": speaker, "value": text} for speaker, text in turns]


@pytest.mark.parametrize(
    ("row", "chat", "learned"),
    [
        ({"conversations": speaking(("human", "Hi"), ("gpt", "Hello."))}, SHORT, "Hello."),
        (speaking(("human", "Hi"), ("gpt", "Hello.")), SHORT, "Hello."),
        ({"conversations": SHORT, "system": "S", "messages": None}, [system("S"), *SHORT], "Hello."),
        ({"prompt": LONG[:3], "completion": LONG[3:]}, LONG, "Two."),
        ({"prompt": json.dumps(LONG[:3]), "completion": "Two."}, LONG, "Two."),
    ],
)
def test_sharegpt_and_prompt_completion_rows_are_chats(smollm2, row, chat, learned):
    batch = ChatCollator(smollm2)([row])
    assert batch["input_ids"][0].tolist() == smollm2.apply_chat_template(chat)["input_ids"]
    assert smollm2.decode(batch["labels"][0]) == learned + "<|im_end|>"


def test_a_sharegpt_function_call_is_a_tool_call(smollm2):
    set_chat_template(smollm2, "chatml-tools")
    call = '{"name": "weather", "arguments": {"city": "Porto"}}'
    turns = speaking(("human", "Rain?"), ("function_call", call), ("observation", "dry"), ("gpt", "No."))
    labels = ChatCollator(smollm2)([{"conversations": turns, "tools": json.dumps(TOOLS)}])["labels"]
    assert smollm2.decode(labels[0]) == f"<tool_call>\n{call}\n</tool_call><|im_end|>No.<|im_end|>"


@pytest.mark.parametrize(
    ("prompt", "completion"),
    [("The sky is", " blue."), ("The sky is ", "blue."), ("The sky is", " blue.<|im_end|>")],
)
def test_a_prompt_and_a_completion_that_are_strings_take_no_template(smollm2, prompt, completion):
    smollm2.chat_template, row = None, {"prompt": prompt, "completion": completion}
    batch = ChatCollator(smollm2)([row])
    assert batch["input_ids"][0].tolist() == smollm2.encode("The sky is blue.<|im_end|>")
    assert smollm2.decode(batch["labels"][0]) == " blue.<|im_end|>"
    with pytest.raises(ValueError, match="have 6 tokens, and the limit is 5"):
        ChatCollator(smollm2, max_length=5)([row])
