import pytest

from hf_ext import ChatCollator, set_chat_template
from tests.chats import FORGERY, TOOLS, assistant, user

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
