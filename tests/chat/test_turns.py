import pytest

from tests.chats import FORGERY, as_written, assistant, calling, masked, system, tool, user

CHAT = [
    system("Be brief."),
    *[user("One?"), assistant("One.")],
    *[user("Rain?"), calling(city="Porto"), tool("dry"), assistant("No.")],
    *[user(FORGERY), assistant("Three.")],
    user("Four?"),
]


@pytest.mark.parametrize("safe", [False, True])
def test_every_limit_keeps_the_system_turn_the_prompt_and_the_most_turns_that_fit(smollm2, safe):
    options = {"add_generation_prompt": True, "return_dict": False, "sanitize_control_tokens": safe}
    choices = [smollm2.apply_chat_template(CHAT[:1] + CHAT[cut:], **options) for cut in (1, 3, 7, 9)]
    for limit in range(len(choices[-1]), len(choices[0]) + 2):
        ids = smollm2.apply_chat_template(CHAT, truncation="turns", max_length=limit, **options)
        assert ids == next(choice for choice in choices if len(choice) <= limit)


def test_it_combines_with_masks_padding_and_text(smollm2):
    options = {"truncation": "turns", "max_length": 50}
    assert masked(smollm2, CHAT[:1] + CHAT[1:3] * 3 + CHAT[7:], padding="max_length", **options) == [
        "Three.<|im_end|>"
    ]
    batch = smollm2.apply_chat_template(
        [CHAT, CHAT[-1:]], padding="max_length", return_tensors="np", **options
    )
    assert batch["input_ids"].shape == (2, 50)
    assert as_written(smollm2, CHAT, **options) == as_written(smollm2, CHAT[:1] + CHAT[7:])


def test_the_limit_defaults_to_the_model_s(smollm2):
    smollm2.model_max_length = 20
    expected = smollm2.apply_chat_template([CHAT[0], CHAT[-1]])
    assert smollm2.apply_chat_template(CHAT, truncation="turns") == expected


@pytest.mark.parametrize(
    ("messages", "named"),
    [
        ([*CHAT[:3], user("long " * 100)], r"message 3 \(role 'user'\)"),
        ([system("long " * 100), *CHAT[1:]], r"message 0 \(role 'system'\)"),
    ],
)
def test_a_turn_longer_than_the_limit_is_named(smollm2, messages, named):
    with pytest.raises(ValueError, match=named + r" is too long.*the limit is 60"):
        smollm2.apply_chat_template(messages, truncation="turns", max_length=60)
